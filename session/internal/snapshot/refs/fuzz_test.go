package refs

import (
	"strings"
	"testing"
)

func FuzzRefs(f *testing.F) {
	f.Add("# pack-refs\n" + strings.Repeat("a", 40) + " refs/heads/\x1bx\n^" + strings.Repeat("b", 40) + "\n")
	f.Add("ref: refs/heads/\n\x1b")
	f.Fuzz(func(t *testing.T, text string) {
		packed, _ := ParsePacked(text)
		if len(packed)+len(ParseLog(text)) > 2*(strings.Count(text, "\n")+1) || len(ParseLoose(text)) > len(text)+1 {
			t.Fatalf("more was read than %q holds", text)
		}
	})
}
