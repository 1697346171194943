//go:build linux

package git

import (
	"strings"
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

func (w world) awaitRevert(config string) {
	w.T.Helper()
	rig.Eventually(w.T, "the revert", func() bool { return !strings.Contains(w.Read(config), "fsmonitor") })
}

// paste runs the last hint of a result.
func (w world) paste(r rig.Result, after string) {
	w.T.Helper()
	r.Says(after)
	line, _, _ := strings.Cut(r.Stderr[strings.LastIndex(r.Stderr, after)+len(after):], "\n")
	w.host(line).OK()
}

func TestRenamedWhileRunning(t *testing.T) {
	t.Parallel()
	for rename, now := range map[string]string{"mv ~/work/app ~/work/old": "~/work/old", "mv ~/work ~/old": "~/old/app"} {
		t.Run(now, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, `repo .; git config alias.old status`, ".")
			box := w.start(``, `monitor .git/config`)
			w.host(rename + `; repo ~/work/app; cd ~/work/app; git config alias.new status`).OK()
			box.proceed(now)
			box.End().Says("reverted", w.Path(now+"/.git/config"))
			w.host(`git new`).OK()
			if w.Dir = w.Path(now); w.runsPlant() {
				t.Error("the plant ran")
			}
			w.host(`git old`).OK()
		})
	}
}

func TestLockThatTheBoxLeaves(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `repo .`, ".")
	box := w.start(``, `cp .git/config c; monitor c; touch .git/config.lock; mv c .git/config`)
	box.proceed(".")
	w.awaitRevert(".git/config")
	box.End().Says("changed core.fsmonitor")
}

func TestHarmlessWritesBesideReverts(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `repo .`, ".")
	done := w.box(`n=0; for i in $(seq 150); do git config core.pager evil || true
if git config branch.b$i.description x; then n=$((n+1)); fi; done; echo $n`).OK().Says("changed core.pager")
	w.host(`grep -c description .git/config; test ! -e .git/config.lock`).Prints(strings.TrimSpace(done.Stdout))
}

func TestOwnKeysMoveAndGo(t *testing.T) {
	t.Parallel()
	rig.EachGit(t, func(t *testing.T, git rig.Git) {
		w := newWorld(t, ``, ".")
		w.UseGit(git)
		w.host(`repo .; git remote add old ../r; git config remote.old.proxy p; git config branch.main.mine x
git branch gone; git config branch.gone.mine y; git config alias.st status; git config core.hooksPath checks`).OK()
		w.box(`git remote rename old new; git branch -m trunk; git branch -qD gone; git config --unset alias.st
git config submodule.recurse true; git config blame.ignoreRevsFile .revs; git config git-town-branch.a.parent trunk
git config branch.trunk.github-pr-base-branch o#r#main; git remote add web https://me%40x.org@example.com/a`).OK().Quiet()
		w.host(`git remote; git config --get-regexp 'mine|proxy|alias'`).Prints("new\nweb\nremote.new.proxy p\nbranch.trunk.mine x")
		w.box(`cp .git/config c; git config -f c remote.web.proxy other; git config -f c --unset core.hooksPath; mv c .git/config`).Says("changed core.hookspath, remote.web.proxy")
	})
}

func TestSubmodulePathConfig(t *testing.T) {
	t.Parallel()
	w := newWorld(t, ``, ".")
	w.UseGit(rig.Git{Newest: true})
	w.host(`repo ../top; (cd ../top; submodule); git clone -q ~/work/top .
git config core.repositoryFormatVersion 1; git config extensions.submodulePathConfig true`).OK()
	const install = rig.Base + "/git"
	w.box(`GIT_EXEC_PATH=`+install+`/libexec/git-core git submodule -q update --init`, "--ro", "../lib", "--ro", install).OK().Quiet()
	w.host(`git config submodule.sub.gitdir; git checkout -q --recurse-submodules -b next; git submodule update`).OK().Says("modules/sub")
	w.box(`git config submodule.sub.gitdir elsewhere`).Says("changed submodule.sub.gitdir")
}

func TestLFSWithoutItsHooks(t *testing.T) {
	t.Parallel()
	rig.Need(t, "git-lfs")
	w := newWorld(t, `git lfs install --skip-repo; repo .; git init -q --bare ../r.git; git remote add origin file://$HOME/work/r.git; rm -f .git/hooks/p*[^e]`, ".")
	const push = `git lfs track '*.bin'; echo $RANDOM >a.bin; git add .; commit; git push -q origin main`
	w.paste(w.box(push, "--rw", "../r.git").OK().Says("Git LFS could not install"), "hint: ")
	w.host(`find ../r.git/lfs/objects -type f | wc -l`).Prints("1")
	w.box(`echo more >b.bin; git add .; commit`).OK().Omits("could not install")
}

func TestWorktreeOutsideTheProject(t *testing.T) {
	t.Parallel()
	newWorld(t, `repo .`, ".").box(`git worktree add -q ../x`).Fails("Read-only")
	for path, fate := range map[string]string{"~/x": "its files are in", "/tmp/nsbox-test-tree/x": "went with the box"} {
		w := newWorld(t, `repo .`, ".")
		w.paste(w.box(`git worktree add -q `+path+`; cd `+path+`; commit work`).OK().Says(fate), "free its branch: ")
		w.host(`git checkout -q x; git log -1 --format=%s`).Prints("work")
	}
}

func TestStartsWhileWorktreesComeAndGo(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `repo .`, ".")
	w.host(`(until test -e ~/stop; do git worktree add -q --detach ../w && git worktree remove ../w || true; done) 2>/dev/null &
trap 'touch ~/stop; wait' EXIT
for i in $(seq 40); do nsbox run -- true; done`).OK().Omits("git guard")
}

func TestLinkedStateFolder(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `repo .; mkdir -p ~/.local/state/nsbox ~/elsewhere; ln -s ~/elsewhere ~/.local/state/nsbox/git`, ".")
	w.box(`monitor .git/config`).OK().Says("reverted")
}
