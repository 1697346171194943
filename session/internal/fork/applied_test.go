package fork

import (
	"fmt"
	"testing"
)

// A file's name is the fork's choice, and must not pass for another line.
func FuzzLedger(f *testing.F) {
	f.Add("a b\n\xff\"\ndone 7\n", "apply 9\npath - \"x")
	f.Fuzz(func(t *testing.T, path, damaged string) {
		parseLedger(damaged)
		l := parseLedger(fmt.Sprintf(applyLine+pathLine+commitLine, 2, untouched, path, "1234", path))
		if got := l.paths[path]; len(l.paths) != 1 || len(got) != 1 || got[0].done || got[0].kept != 2 || l.commits[path] != "1234" {
			t.Errorf("%q is read back as %+v", path, l)
		}
	})
}
