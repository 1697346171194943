//go:build linux

package git

import (
	"strings"
	"testing"
)

func TestDailyWork(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `repo .; git init -q --bare ../remote.git; git remote add origin ../remote.git
hook .git 'echo my hook ran'; git config alias.mine '!echo mine'`, ".")
	w.box(`exec 2>&1; echo 2 >file; git commit -qam second
git checkout -qb topic; echo 3 >file; git stash -q; git stash pop -q; git commit -qam third
git checkout -q main; touch other; git add other; commit; git rebase -q --exec 'sleep .1' main topic
git remote add web https://example.com/a; git push -qu origin topic
git worktree add -q wt; (cd wt; commit); git gc -q`, "--rw", "../remote.git").OK().Quiet().Says("my hook ran")
	w.host(`git fsck >&2; git mine; git rev-parse --abbrev-ref @{u}; git -C ../remote.git log --format=%s topic`).
		Prints("mine\norigin/topic\nthird\nnext\nsecond\nfirst")
}

func TestAutomaticGCFinishes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `repo .; for i in 1 2 3; do commit $i; git repack -q; done; git config gc.autoPackLimit 1`, ".")
	w.NeedFuse() // a private repository leaves the host's packs alone
	w.box(`commit`).OK()
	w.host(`ls .git/objects/pack/*.idx | wc -l; find .git -name 'gc.*'`).Prints("1")
}

func TestHidingATrackedFile(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `repo .; mkdir keys; echo k >keys/k; echo e >.env.example; git add .; commit; echo A=1 >.env`, ".")
	w.box(`git add .env.example`, "--hide", ".env*").Fails("git tracks the hidden .env.example,", "'!/.env.example'")
	w.box(`git add .env.example`, "--hide", ".env*", "--hide", "!/.env.example").OK().Quiet()
	_, advice, _ := strings.Cut(w.box(`true`, "--hide", "keys").Stderr, "pass over it: ")
	w.host(advice).OK()
	w.box(`git diff --exit-code`, "--hide", "keys").OK().Quiet()
}

func TestFirstCommit(t *testing.T) {
	t.Parallel()
	for _, setup := range []string{``, `git init -q --template=`} {
		w := newWorld(t, setup, ".")
		w.box(`repo .`).OK().Quiet()
		w.host(`git log --format=%s`).Prints("first")
	}
}

func TestLayouts(t *testing.T) {
	t.Parallel()
	for _, dir := range []string{".", "../linked", "sub"} {
		t.Run(dir, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, linked+`submodule; echo secret >../lib/untracked`, dir)
			w.box(`git log --format=%s | tail -1`, "--git", "ro").Prints("first").Quiet()
			w.box(`commit`, "--git", "ro").Fails("Read-only")
			w.box(`echo 2 >file; git commit -qam inside; echo 3 >file; git stash -q; git gc -q; test ! -e ~/work/lib`).OK().Quiet()
			w.host(`git log -1 --format=%s`).Prints("inside")
		})
	}
}

func TestSubfolder(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `repo .; mkdir src`, "src")
	w.box(`git status`).Fails("add --repo")
	w.box(`git status`, "--repo").OK().Quiet()
	w.box(`git status`, "--project", w.Project).OK().Quiet()
}

func TestPruneSparesUnseenWorktrees(t *testing.T) {
	t.Parallel()
	w := newWorld(t, linked, ".")
	for _, mode := range []string{"guard", "rw"} {
		w.box(`git worktree prune`, "--git", mode).OK()
		w.host(`git -C ../linked status`).OK()
	}
	w.host(`mv ../linked ../away; git worktree prune; mv ../away ../linked; git -C ../linked status`).Fails("not a git repository")
}

func TestForgedPointers(t *testing.T) {
	t.Parallel()
	const victim = `repo ../victim; (cd ../victim; git worktree add -q ../theirs; submodule; echo secret >.git/secret); rm -rf ../lib;`
	const peek = `cat ~/work/victim/.git/secret`
	for name, c := range map[string]struct{ setup, dir, forgery string }{
		"another repository": {``, ".", `echo gitdir: ../victim/.git >.git`},
		"another worktree":   {linked, "../linked", `echo gitdir: ~/work/victim/.git/worktrees/theirs >.git`},
		"another submodule":  {`repo .; submodule`, "sub", `echo gitdir: ~/work/victim/.git/modules/sub >.git`},
		"commondir":          {linked, "../linked", `echo ~/work/victim/.git >"$(git rev-parse --git-dir)/commondir"`},
		"a record of its own": {``, ".", `mkdir -p c/worktrees/x; cd c/worktrees/x; echo ~/work/app/.git >gitdir
echo ~/work/victim/.git >commondir; echo ref: refs/heads/main >HEAD; echo gitdir: $PWD >~/work/app/.git`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, victim+c.setup, c.dir)
			w.box(peek, "--ro", "~/work/victim").Prints("secret")
			w.box(c.forgery, "--git", "rw").OK()
			w.host(`git rev-parse --path-format=absolute --git-common-dir`).OK().Says("/victim/.git")
			for _, mode := range []string{"guard", "ro", "rw"} {
				w.box(peek, "--git", mode).Exits(125).Says("forged", "hint: ")
			}
		})
	}
}
