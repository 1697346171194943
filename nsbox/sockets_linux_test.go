package nsbox

import (
	"slices"
	"strings"
	"testing"
)

func FuzzBoundNames(f *testing.F) {
	for _, name := range []string{"/run/bus", "my app/a.sock", " odd ", "@abstract", ""} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		const header, columns = "Num       RefCount Protocol Flags    Type St Inode Path\n", "0000: 00000002 00000000 00010000 0001 01   123"
		got := boundNames(header + columns + "\n" + columns + " " + name + "\n" + columns + " " + name + "\n")
		var want []string
		if name != "" && name[0] != '@' {
			want = []string{name}
		}
		if !strings.Contains(name, "\n") && !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
