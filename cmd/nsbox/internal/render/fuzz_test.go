package render

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/nsbox/nsbox/session/escape"
)

func FuzzNamesAreSafeOnATerminal(f *testing.F) {
	f.Add(strings.Repeat("a", 40))
	f.Add("refs/heads/\n\x1b\u009b\xff")
	f.Fuzz(func(t *testing.T, text string) {
		if shown := quote(text) + shortRef(text) + escape.Content(text); !utf8.ValidString(shown) || strings.ContainsAny(shown, "\x00\a\b\n\r\x1b\x7f\u009b\u202e") {
			t.Fatalf("unsafe on a terminal: %q", shown)
		}
	})
}
