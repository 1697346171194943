//go:build linux

package git

import (
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func awaitReadOnly(t *testing.T, box *rig.Background, path string) {
	t.Helper()
	rig.Eventually(t, path+" to be read-only", func() bool { return box.Exec("test -w "+path).Status == 1 })
}

func TestPruneSparesAWorktreeAddedMeanwhile(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `repo .`, ".")
	box, unguarded := w.Background(), w.Background("--git", "rw")
	for range 2 { // the second has the name of the first
		w.host(`git worktree add -q --detach ../late; cd ../late; commit only-here`).OK()
		awaitReadOnly(t, box, ".git/worktrees/late")
		box.Exec(`git worktree prune 2>/dev/null; git gc -q`).OK().Quiet()
		w.host(`git -C ../late log -1 --format=%s; git worktree remove ../late`).Prints("only-here")
	}
	w.host(`git worktree add -q --detach ../late`).OK()
	unguarded.Exec(`git worktree prune`).OK()
	w.host(`git -C ../late status`).Fails("not a git repository")
	box.End().OK().Quiet()
}

// A record that became read-only would tell the box that the path in it exists.
func TestAForgedRecordGetsNoMount(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `repo .; repo ../other`, ".")
	box := w.Background()
	box.Exec(`mkdir -p .git/worktrees/forged; echo ` + w.Path("../other/.git") + ` >.git/worktrees/forged/gitdir`).OK()
	w.host(`git worktree add -q ../late`).OK()
	awaitReadOnly(t, box, ".git/worktrees/late")
	box.Exec(`test -w .git/worktrees/forged`).OK()
}

func TestAGrantedWorktreeTakesCommits(t *testing.T) {
	t.Parallel()
	w := newWorld(t, linked+`git config extensions.worktreeConfig true; git -C ../linked config --worktree alias.mine status`, ".")
	box := w.Background()
	w.host(`git worktree add -q ../late`).OK()
	awaitReadOnly(t, box, ".git/worktrees/late")
	for _, name := range []string{"linked", "late"} {
		w.Nsbox("allow", "--rw", "../"+name).OK()
		config := ".git/worktrees/" + name + "/config.worktree"
		box.Exec(prelude + `(cd ../` + name + `; commit inside); monitor ` + config).OK()
		w.awaitRevert(config)
	}
	if report := box.End().OK().Stderr; strings.Count(report, "changed core.fsmonitor (") != 2 {
		t.Errorf("want two reverts in %q", report)
	}
	w.host(`git -C ../linked config alias.mine; git log -1 --format=%s linked; git log -1 --format=%s late`).Prints("status\ninside\ninside")
}
