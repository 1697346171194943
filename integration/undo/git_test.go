//go:build linux

package undo

import (
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// withEachGit runs a test in a repository, with each git and each way to store refs.
func withEachGit(t *testing.T, setup string, test func(w world)) {
	t.Parallel()
	rig.EachGit(t, func(t *testing.T, git rig.Git) {
		w := newWorld(t, ``)
		w.UseGit(git)
		w.Sh(repository + "\n" + setup).OK()
		test(w)
		w.Sh(`git -C ~/work/app fsck --strict`).OK()
	})
}

func TestCommitsDuringTheSnapshot(t *testing.T) {
	withEachGit(t, `mkdir .git/p; head -c 30M /dev/urandom >.git/p/slow`, func(w world) {
		// The large file holds the walk up between the objects and the refs, in the order of their names.
		w.Sh(`touch ../busy
			(while test -e ../busy; do echo $((++i)) >c; git commit -qam $i; ((i % 4)) || git gc -q; done) &
			trap 'rm -f ../busy' EXIT
			for _ in 1 2 3; do touch .git/p/slow; nsbox run --snapshot --git rw true; done
			rm ../busy; wait`).OK()
		for _, id := range []string{"3", "2", "1"} {
			w.Sh(`rm -rf .git; nsbox undo --yes --session ` + id + `; git fsck --strict; git log`).OK().Says("first")
		}
	})
}

func TestSnapshotThatLacksObjects(t *testing.T) {
	withEachGit(t, ``, func(w world) {
		// An older nsbox could record a ref and an index without their objects.
		w.Sh(`git commit -qam second; git rev-parse HEAD >../id
			for id in $(git rev-parse HEAD HEAD:src/a); do mv .git/objects/${id::2}/${id:2} ../$id; done`).OK()
		first := `$(git log -g --format=%H main | tail -1)`
		w.agent(`rm c`).OK()
		w.Sh(`id=$(cat ../id); cp ../$id .git/objects/${id::2}/${id:2}; git update-ref refs/heads/main ` + first + `; git read-tree HEAD
			git reflog expire --expire=all --all; git commit -qm third --allow-empty; git commit -qm 4 --allow-empty; git reset -q HEAD~; git prune`).OK()
		w.Nsbox("undo", "--yes").OK().Says(`"refs/heads/main" did not go back`, `"the index" did not go back`)
		w.Sh(`cat c; git log -1 --format=%s`).Prints("c\nthird")
	})
}

func TestOtherWorktreesKeepAllTheirWork(t *testing.T) {
	for name, side := range map[string]string{"beside": "../side", "inside": ".worktrees/feat"} {
		t.Run(name, func(t *testing.T) {
			setup := `echo .worktrees >>.git/info/exclude; git worktree add -q ` + side + ` -b side; git branch old; git stash -qm kept; git stash apply -q`
			withEachGit(t, setup, func(w world) {
				w.agent(`git stash drop -q; git stash -qm agents; git branch -qD old; echo bad >c; git commit -qam bad; git checkout -qb junk; git tag junk`).OK()
				bad := w.Sh(`git rev-parse HEAD`).OK().Stdout
				w.Sh(`cd ` + side + `; git checkout -qb left; git commit -qm left --allow-empty; git checkout -q side
					git rm -q c; git commit -qm mine; git tag -am release v1; echo 1 >>src/a; git stash -qm theirs
					echo staged >s; git add s; echo unsaved >u; git gc -q`).OK()
				w.Nsbox("undo", "--yes").OK().Says("other worktrees keep their work")
				w.Sh(`cat c; git symbolic-ref HEAD; git for-each-ref --format='%(refname:short) %(subject)' refs/heads refs/tags; git stash list --format=%gs
					git cat-file -t ` + bad + `cd ` + side + `; git status --short`).
					Prints("c\nrefs/heads/main\nleft left\nmain first\nold first\nside mine\nv1 release\nOn side: theirs\nOn main: kept\ncommit\nA  s\n?? u")
				w.Sh(`nsbox undo --yes >&2; git log -1 --format=%s; git stash list --format=%gs`).Prints("bad\nOn side: theirs\nOn main: agents")
			})
		})
	}
}

func TestDeletedInnerWorktreeComesBack(t *testing.T) {
	withEachGit(t, `git worktree add -q .worktrees/feat; git worktree add -q .worktrees/two; touch .worktrees/{feat,two}/unsaved`, func(w world) {
		w.agent(`git worktree remove -f .worktrees/feat; git branch -qD feat; rm .worktrees/two/unsaved`, "--git", "rw").OK()
		w.Nsbox("undo", "--yes").OK()
		w.Sh(`git -C .worktrees/feat status -sb; git -C .worktrees/two status -s`).Prints("## feat\n?? unsaved\n?? unsaved")
	})
}

func TestFolderDressedAsAWorktreeShieldsNothing(t *testing.T) {
	withEachGit(t, ``, func(w world) {
		w.agent(`rm -r src; git checkout -qb away; git worktree add -q src main; echo bad >src/a; git -C src commit -qm bad --allow-empty`).OK()
		w.Nsbox("undo", "--yes").OK()
		w.Sh(`cat src/a; git log --format=%s main; git worktree list | wc -l`).Prints("a\nunsaved\nfirst\n1")
	})
}

func TestDiffShowsRefs(t *testing.T) {
	withEachGit(t, `git branch gone`, func(w world) {
		w.agent(`git commit -qam second; git branch -qD gone`).OK()
		w.Nsbox("diff").OK().Says("refs/heads/main: ", "refs/heads/gone: ", "-> (none)")
		w.Nsbox("undo", "--yes").OK().Says("moved 2 refs")
		w.Nsbox("diff", "--session", "1").OK().Says("nothing has changed")
		w.Sh(`git log --walk-reflogs --format=%s main`).Prints("first\nsecond\nfirst")
	})
}

func TestBrokenRefsGoBack(t *testing.T) {
	for name, script := range map[string]string{
		"garbage":         `for f in .git/HEAD .git/packed-refs .git/refs/heads/main .git/reftable/*.ref; do test ! -f $f || echo junk >$f; done`,
		"objects removed": `git commit -qam bad; git branch new; rm -rf .git/objects/*`,
		"history pruned":  `git checkout -q --orphan x; git commit -qm x; git branch -qD main; git stash clear; git reflog expire --expire=all --all; git gc -q --prune=now`,
		"false object":    `mkdir -p .git/objects/00; echo junk >.git/objects/00/$(printf %038d 1)`,
		"name as folder":  `git branch -m main main/sub; git pack-refs --all`,
	} {
		t.Run(name, func(t *testing.T) {
			withEachGit(t, `git stash -q; git stash apply -q`, func(w world) {
				const look = `git symbolic-ref HEAD; git for-each-ref; git stash list; git status -s`
				before := w.Sh(look).OK().Stdout
				w.agent(script).OK()
				w.Nsbox("undo", "--yes").OK()
				if after := w.Sh(look).OK().Stdout; after != before {
					w.T.Fatalf("git has\n%s\nwant\n%s", after, before)
				}
			})
		})
	}
}

func TestUndoRunsNothingOfTheRepository(t *testing.T) {
	t.Parallel()
	w := newWorld(t, repository)
	ran := w.Path("~/ran")
	w.Write(".git/hooks/reference-transaction", "#!/bin/sh\ntouch "+ran+" "+w.Path(".git/ran")+"\n")
	w.Write("bin/git", "#!/bin/sh\ntouch "+ran+"\n")
	w.agent(`git -c core.hooksPath=/dev/null commit -qam bad`).OK()
	w.Sh(`PATH=$PWD/bin:$PATH nsbox undo --yes >&2; git log --format=%s`).Prints("first")
	if w.Exists(ran) || w.Exists(".git/ran") {
		t.Fatal("the hook or the project's git ran")
	}
	w.Sh(`git branch control; test -e ~/ran`).OK()
}
