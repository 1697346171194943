package private

import (
	"slices"
	"testing"
)

func FuzzUnpack(f *testing.F) {
	f.Add(pack(format, "", "a\x00\xff"))
	f.Add([]byte{0xff, 0xff, 0xff, 0x7f})
	f.Fuzz(func(t *testing.T, data []byte) {
		fields, err := unpack(data)
		if again, _ := unpack(pack(fields...)); err == nil && !slices.Equal(fields, again) {
			t.Fatalf("%q became %q", fields, again)
		}
	})
}
