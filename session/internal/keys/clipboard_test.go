package keys

import (
	"slices"
	"strings"
	"testing"
)

// FuzzClipboard has the box ask for any type, of a clipboard that offers that
// type and holds text.
func FuzzClipboard(f *testing.F) {
	for _, kind := range []string{"", "image/bmp", "image/gif", "image/png", "image/svg+xml", "TARGETS", "text/plain", "--help"} {
		f.Add(kind)
	}
	f.Fuzz(func(t *testing.T, kind string) {
		offered := "image/png\n" + strings.ReplaceAll(kind[:min(len(kind), 256)], "\x00", "")
		c := &Clipboard{program: "/bin/sh", list: []string{"-c", `echo "$0"`, offered}, read: []string{"-c", "echo BM GIF8 password"}}
		reply, err := c.answer(t.Context(), kind)
		if want := []string{"image/png"}; err != nil || kind == "" && !slices.Equal(strings.Fields(string(reply)), want) || kind != "" && len(reply) > 0 {
			t.Errorf("asked for %q, the box gets %q, %v", kind, reply, err)
		}
	})
}
