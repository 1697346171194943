//go:build linux

package git

import (
	"testing"
)

func TestPruneSparesAWorktreeAddedMeanwhile(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `repo .`, ".")
	box, unguarded := w.Background(), w.Background("--git", "rw")
	for range 2 { // the second has the name of the first
		w.host(`git worktree add -q --detach ../late; cd ../late; commit only-here`).OK()
		box.Exec(`git worktree prune 2>/dev/null; git gc -q`).OK().Quiet()
		w.host(`git -C ../late log -1 --format=%s; git worktree remove ../late`).Prints("only-here")
	}
	w.host(`git worktree add -q --detach ../late`).OK()
	unguarded.Exec(`git worktree prune`).OK()
	w.host(`git -C ../late status`).Fails("not a git repository")
	box.End().OK().Quiet()
}

func TestAGrantedWorktreeTakesCommits(t *testing.T) {
	t.Parallel()
	w := newWorld(t, linked+`git config extensions.worktreeConfig true; git -C ../linked config --worktree alias.mine status`, ".")
	w.NeedFuse()
	box := w.Background()
	w.host(`git worktree add -q ../late`).OK()
	for _, name := range []string{"linked", "late"} {
		w.Nsbox("allow", "--rw", "../"+name).OK()
		config := ".git/worktrees/" + name + "/config.worktree"
		box.Exec(prelude + `(cd ../` + name + `; commit inside); monitor ` + config).OK()
		w.host(`! grep -s fsmonitor ` + config).OK()
	}
	box.End().OK()
	w.host(`git -C ../linked config alias.mine; git log -1 --format=%s linked; git log -1 --format=%s late`).Prints("status\ninside\ninside")
}

func TestALaterBoxRemovesAWorktreeThatABoxMade(t *testing.T) {
	t.Parallel()
	w := withView(t, debian, `repo .; git worktree add -q users`)
	w.box(`git worktree add -q boxs; cd boxs; commit`).OK().Quiet()
	w.box(`git worktree remove boxs; git -C users commit -q --allow-empty -m inside`).OK().Quiet()
	w.host(`ls .git/worktrees; git -C users log -1 --format=%s`).Prints("users\ninside")
}
