package render

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/nsbox/nsbox/session/escape"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
)

func FuzzRefs(f *testing.F) {
	f.Add("# pack-refs\n" + strings.Repeat("a", 40) + " refs/heads/\x1bx\n^" + strings.Repeat("b", 40) + "\n")
	f.Add("ref: refs/heads/\n\x1b")
	f.Fuzz(func(t *testing.T, text string) {
		shown := shortRef(refs.ParseLoose(text))
		packed, _ := refs.ParsePacked(text)
		for _, entry := range refs.ParseLog(text) {
			shown += shortRef(entry.ID)
		}
		for name, id := range packed {
			shown += quote(name) + shortRef(id)
		}
		if shown += escape.Content(text); !utf8.ValidString(shown) || strings.ContainsAny(shown, "\x00\a\b\n\r\x1b\x7f\u009b\u202e") {
			t.Fatalf("unsafe on a terminal: %q", shown)
		}
	})
}
