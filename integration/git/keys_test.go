//go:build linux

package git

import (
	"os"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestEveryKeyOfGitsHasAClass(t *testing.T) {
	t.Parallel()
	table, err := os.ReadFile("../../session/internal/repo/keys.txt")
	rig.Check(t, err)
	classed := map[string]bool{}
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > 2 && fields[0] != "#" {
			for _, name := range fields[2:] {
				classed[fields[1]+" "+name] = true
			}
		}
	}
	w := newWorld(t, ``, ".")
	w.UseGit(rig.Git{Newest: true})
	for line := range strings.Lines(strings.ToLower(w.host(`git help --config`).OK().Says("core.fsmonitor").Stdout)) {
		parts := strings.Split(strings.TrimSpace(line), ".")
		if len(parts) < 2 || strings.Contains(line, " ") {
			continue
		}
		section := parts[0]
		if len(parts) > 2 {
			section += ".*"
		}
		if !classed[section+" "+parts[len(parts)-1]] && !classed[section+" *"] {
			t.Errorf("keys.txt lacks %s", strings.TrimSpace(line))
		}
	}
}
