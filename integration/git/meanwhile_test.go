//go:build linux

package git

import (
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// running is a box that waits between two scripts for what the host does meanwhile.
type running struct {
	*rig.Background
	w world
}

// start runs first in a box. The box runs then once the project has a file called go.
func (w world) start(first, then string, options ...string) running {
	w.T.Helper()
	script := prelude + first + "\n(until test -e go; do sleep .02; done; " + then + "; touch done) >&2 &"
	return running{w.BackgroundOf(rig.Binary, script, options...), w}
}

// proceed lets the box run its second script, in a project that is now at dir.
func (r running) proceed(dir string) {
	r.w.T.Helper()
	r.w.Write(dir+"/go", "")
	rig.Eventually(r.w.T, "the box's script", func() bool { return r.w.Exists(dir + "/done") })
}

func TestRenamedWhileRunning(t *testing.T) {
	t.Parallel()
	for rename, now := range map[string]string{"mv ~/work/app ~/work/old": "~/work/old", "mv ~/work ~/old": "~/old/app"} {
		t.Run(now, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, `repo .; git config alias.old status`, ".")
			box := w.start(``, `monitor .git/config; git config user.name Agent; commit inside`)
			w.host(rename + `; repo ~/work/app; cd ~/work/app; git config alias.new status`).OK()
			box.proceed(now)
			box.End().OK()
			w.host(`git new >&2; git log -1 --format=%s; git -C ` + now + ` log -1 --format=%s; git config user.name`).Prints("first\ninside\nT")
			if w.Dir = w.Path(now); w.runsPlant() {
				t.Error("the plant ran")
			}
			w.host(`git old`).OK()
		})
	}
}

func TestHarmlessWritesBesideGuardedOnes(t *testing.T) {
	t.Parallel()
	bothWays(t, `repo .`, func(w world) {
		w.box(`for i in $(seq 30); do git config core.pager evil$i; git config branch.b$i.description x; done`).OK().Says("core.pager")
		w.host(`grep -c description .git/config; ! grep evil .git/config; test ! -e .git/config.lock`).Prints("30")
	})
}

func TestTheUsersGuardedKeysStay(t *testing.T) {
	t.Parallel()
	const keys = `git remote; git config --get-regexp 'mine|proxy|alias|hookspath|recurse'`
	rig.EachGit(t, func(t *testing.T, git rig.Git) {
		w := newWorld(t, ``, ".")
		w.UseGit(git)
		w.host(`repo .; git remote add old ../r; git config remote.old.proxy p; git config branch.main.mine x
git config alias.st status; git config core.hooksPath checks`).OK()
		w.box(`git remote rename old new; git branch -m trunk; git config --unset alias.st; git config --unset core.hooksPath
git config submodule.recurse true; git remote add web https://example.com/a; { ` + keys + `; } | sort`).
			Prints("branch.trunk.mine x\nnew\nremote.new.proxy p\nsubmodule.recurse true\nweb")
		w.host(`{ ` + keys + `; } | sort`).
			Prints("alias.st status\nbranch.main.mine x\ncore.hookspath checks\nold\nremote.old.proxy p\nsubmodule.recurse true\nweb")
	})
}

func TestSubmodulePathConfig(t *testing.T) {
	t.Parallel()
	w := newWorld(t, ``, ".")
	w.NeedFuse()
	w.UseGit(rig.Git{Newest: true})
	w.host(`repo ../top; (cd ../top; submodule); git clone -q ~/work/top .
git config core.repositoryFormatVersion 1; git config extensions.submodulePathConfig true`).OK()
	const install = rig.Base + "/git"
	w.box(`GIT_EXEC_PATH=`+install+`/libexec/git-core git submodule -q update --init`, "--ro", "../lib", "--ro", install).OK()
	w.host(`git config submodule.sub.gitdir; git checkout -q --recurse-submodules -b next; git submodule update`).OK().Says("modules/sub")
	w.box(`git config submodule.sub.gitdir elsewhere`).Says("submodule.sub")
	w.host(`git config submodule.sub.gitdir`).OK().Says("modules/sub")
}

func TestWorktreeOutsideTheProject(t *testing.T) {
	t.Parallel()
	newWorld(t, `repo .`, ".").box(`git worktree add -q ../x`).Fails("Read-only")
	for _, path := range []string{"~/x", "/tmp/nsbox-test-tree/x"} {
		w := newWorld(t, `repo .`, ".")
		w.box(`git worktree add -q ` + path + `; cd ` + path + `; commit work; echo unfinished >file`).OK().Says("saved on the branch nsbox/")
		w.host(`git checkout -q x; git log -1 --format=%s; git show $(git for-each-ref --format='%(refname)' 'refs/*/nsbox/*'):file`).Prints("work\nunfinished")
	}
}

func TestStartsWhileWorktreesComeAndGo(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `repo .`, ".")
	w.host(`(until test -e ~/stop; do git worktree add -q --detach ../w && git worktree remove ../w || true; done) 2>/dev/null &
trap 'touch ~/stop; wait' EXIT
for i in $(seq ` + rig.Size("12", "40") + `); do nsbox run -- true; done`).OK().Quiet()
}

func TestLinkedStateFolder(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `repo .; mkdir -p ~/.local/state/nsbox ~/elsewhere; ln -s ~/elsewhere ~/.local/state/nsbox/git`, ".")
	w.box(`monitor .git/config`).OK().Says("core.fsmonitor")
}
