//go:build linux

// Package daily tests everyday work in a box, on hosts as people have them.
package daily

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// A box runs scripts for one user, in one mode.
type box struct {
	*rig.World
	options []string
}

func (b box) run(script string, more ...string) rig.Result {
	b.T.Helper()
	return b.Box(script, append(more, b.options...)...)
}

// inBothModes runs a test with all programs, and with only the base set and these.
func inBothModes(t *testing.T, programs string, test func(*testing.T, box)) {
	listed := []string{"--bin", "sh"}
	for name := range strings.FieldsSeq(programs) {
		listed = append(listed, "--bin", name)
	}
	t.Run("all", func(t *testing.T) { test(t, box{rig.New(t), nil}) })
	t.Run("allowlist", func(t *testing.T) { test(t, box{rig.New(t), listed}) })
}

// withGit gives the user a name, and the project a commit.
func withGit(w *rig.World) {
	rig.Need(w.T, "git")
	w.Write("~/.gitconfig", "[user]\nname = n\nemail = n@example.com\n[init]\ndefaultBranch = main\n")
	w.Write("file", "one\n")
	w.Sh("git init -q; git add file; git commit -qm first").OK()
}

// addTool puts the folder of one of the test's own programs on the user's PATH.
func addTool(w *rig.World, name string) {
	rig.Need(w.T, name)
	path, _ := exec.LookPath(name)
	w.AddPath(filepath.Dir(path))
	if w.Sh("command -v "+name).Status != 0 {
		rig.Missing(w.T, name+" in a folder that all users can read")
	}
}

// unreadable checks that the user can read each file, and the box none.
func (b box) unreadable(files ...string) {
	b.T.Helper()
	script := "for f in " + strings.Join(files, " ") + "; do if cat $f >/dev/null; then echo $f; fi; done"
	if readable := b.Sh(script).OK().Stdout; strings.Count(readable, "\n") != len(files) {
		b.T.Fatalf("outside, only these are readable: %s", readable)
	}
	b.run(script).Prints("")
}
