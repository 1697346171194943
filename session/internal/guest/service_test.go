package guest

import (
	"bytes"
	"testing"
)

func FuzzReadCall(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x0222"))
	f.Add([]byte("\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		call, err := ReadCall(bytes.NewReader(data), 16)
		if err == nil && (len(call) > 16 || int(data[3]) != len(call) || !bytes.HasPrefix(data[4:], call)) {
			t.Fatalf("%q was read as %q", data, call)
		}
	})
}
