//go:build linux

package containment

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestSecurityPageNamesRealTests(t *testing.T) {
	if testing.Short() {
		t.Skip("this test needs the source tree")
	}
	read := func(pattern string) (all string) {
		files, err := filepath.Glob("../../" + pattern)
		rig.Check(t, err)
		for _, file := range files {
			content, err := os.ReadFile(file)
			rig.Check(t, err)
			all += string(content)
		}
		return all
	}
	page, source := read("docs/security.md"), read("integration/*/*_test.go")+read("nsbox/internal/confine/*_test.go")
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
