//go:build linux

// Package docs holds the README, the manual and the help to what the binary does.
package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const top = "../.."

func read(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(top, name))
	rig.Check(t, err)
	return string(content)
}

// captures returns the first group of every match. There has to be one.
func captures(t *testing.T, pattern, text string) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return found
}

// blocks returns a page's code blocks in one language.
func blocks(t *testing.T, page, language string) []string {
	t.Helper()
	return captures(t, "(?s)```"+language+"\n(.*?)```", read(t, page))
}
