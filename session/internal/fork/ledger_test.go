package fork

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// A file's name is the fork's choice, and must not pass for another line.
func FuzzLedger(f *testing.F) {
	f.Add("a b\n\xff\"\ndone 7\n", "apply 9\npath - \"x")
	f.Fuzz(func(t *testing.T, path, damaged string) {
		parseLedger(damaged)
		l := parseLedger(fmt.Sprintf(applyLine+pathLine, 2, untouched, path))
		if got := l.paths[path]; len(l.paths) != 1 || len(got) != 1 || got[0].done || got[0].kept != 2 {
			t.Errorf("%q is read back as %+v", path, l)
		}
	})
}

// Nor may it pass for a commit or another edit in git's log.
func FuzzLog(f *testing.F) {
	f.Add(":100644 100644 a b M", "1234\x00\n:1 2 3 4 M\x00")
	f.Fuzz(func(t *testing.T, path, damaged string) {
		parseLog(damaged, ".")
		if !filepath.IsLocal(path) || strings.Contains(path, "\x00") {
			return
		}
		l := parseLog("c1\x00\n:100644 100755 a b M\x00"+path+"\x00c2\x00", "lib")
		want := []edit{{"c1", "100755", "a", "b"}}
		if len(l.edits) != 1 || !slices.Equal(l.edits[filepath.Join("lib", path)], want) || len(l.commits) != 2 || l.commits["c2"] != 2 {
			t.Errorf("%q is read back as %+v", path, l)
		}
	})
}
