//go:build linux

package docs

import (
	"io/fs"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestSecurityPageNamesRealTests(t *testing.T) {
	page, source := read(t, "docs/security.md"), ""
	for _, pattern := range []string{"integration/*/*_test.go", "integration/*/*/*_test.go", "nsbox/internal/confine/*_test.go"} {
		files, err := fs.Glob(os.DirFS(top), pattern)
		rig.Check(t, err)
		for _, file := range files {
			source += read(t, file)
		}
	}
	for _, name := range regexp.MustCompile(`\bTest[A-Z]\w*`).FindAllString(page, -1) {
		if !strings.Contains(source, "\nfunc "+name+"(t *testing.T)") {
			t.Errorf("there is no %s", name)
		}
	}
	table := regexp.MustCompile(`(?s)\| Promise .*?--- \|\n(.*?)\n\n`).FindStringSubmatch(page)
	if table == nil {
		t.Fatal("the page has no table of promises")
	}
	for row := range strings.Lines(table[1]) {
		if !strings.Contains(row, "| `Test") {
			t.Errorf("a promise has no test: %s", row)
		}
	}
}
