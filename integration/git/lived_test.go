//go:build linux

package git

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// inBothWays runs a test with the view and with a private repository.
func inBothWays(t *testing.T, setup string, test func(*testing.T, world)) {
	t.Parallel()
	rig.WithAndWithoutFuse(t, func(t *testing.T, user *rig.World) { test(t, furnish(user, setup, ".")) })
}

// acceptAll says yes to all that waits, and returns the subjects.
func (w world) acceptAll() string {
	w.T.Helper()
	return w.accept("")
}

// accept is acceptAll for one kind of request.
func (w world) accept(kind string) string {
	w.T.Helper()
	var list []struct{ ID, Kind, Subject, State string }
	rig.Check(w.T, json.Unmarshal([]byte(w.Nsbox("allow", "--list", "--json").OK().Stdout), &list))
	var subjects []string
	for _, r := range list {
		if r.State == "waiting" && (kind == "" || r.Kind == kind) {
			w.Nsbox("allow", "--yes", r.ID).OK()
			subjects = append(subjects, strings.TrimPrefix(r.Subject, w.Project+"/"))
		}
	}
	return strings.Join(subjects, " ")
}

func TestOwnSettingsLastAndCanBeAccepted(t *testing.T) {
	inBothWays(t, `repo .`, func(t *testing.T, w world) {
		w.box(`hook .git 'echo the hook ran'; git config filter.x.clean cat; git config filter.x.smudge cat`).OK().Says("held for your review", "filter.x", "pre-commit")
		w.host(`commit; ! git config filter.x.clean`).OK().Quiet()
		w.box(`commit 2>&1; git config filter.x.clean`).Prints("the hook ran\ncat").Quiet()
		if got := w.acceptAll(); got != "filter.x .git/hooks/pre-commit" {
			t.Errorf("accepted %q", got)
		}
		w.host(`commit 2>&1; git config filter.x.smudge`).Prints("the hook ran\ncat")

		box := w.Background()
		box.Exec(`git config core.hooksPath .husky/_`).OK()
		if got := w.acceptAll(); got != "core.hookspath" {
			t.Errorf("beside the box, accepted %q", got)
		}
		w.host(`git config core.hooksPath`).Prints(".husky/_")
		box.End().OK().Quiet()
	})
}

func TestOwnSettingsFollowAMovedProject(t *testing.T) {
	inBothWays(t, `repo .`, func(t *testing.T, w world) {
		w.box(`hook .git 'echo the hook ran'; git config filter.x.clean cat`).OK()
		w.host(`mv ~/work/app ~/work/moved; repo ~/work/app`).OK()
		w.Dir = w.Path("~/work/moved")
		w.box(`commit 2>&1; git config filter.x.clean`).Prints("the hook ran\ncat")
		w.acceptAll()
		w.host(`commit 2>&1; git config filter.x.clean`).Prints("the hook ran\ncat")

		w.Dir = w.Project // another repository has taken the old path
		w.box(`commit; ! git config filter.x.clean`).OK().Quiet()
		w.host(`commit; ! git config filter.x.clean`).OK().Quiet()
	})
}

func TestWhatSteersAPushStaysInTheBox(t *testing.T) {
	inBothWays(t, `repo .; git init -q --bare ../r.git; git remote add origin ../r.git; git push -qu origin main main:colleague; git branch -qrd origin/colleague`, func(_ *testing.T, w world) {
		w.box(`git config remote.origin.mirror true`).OK().Says("held for your review", "remote.origin")
		w.box(`git remote remove origin; git init -q --bare origin; hook origin; mv origin/hooks/pre-{commit,receive}; git remote`).Prints("")
		w.host(`commit; git push -q origin main; git push -qu origin main; git push -q; test ! -e ~/mark; git -C ../r.git branch --format='%(refname:short) %(subject)'`).Prints("colleague first\nmain next")
	})
}

func TestALinkInTheLogsLeadsNowhere(t *testing.T) {
	inBothWays(t, `repo .; touch ~/rc`, func(_ *testing.T, w world) {
		const plant = `git branch '$(id)' || true; ln -sfn ~/rc .git/logs/HEAD || true`
		const written = `git checkout -q '$(id)'; git checkout -q main; grep -c id ~/rc || true`
		w.box(plant).OK()
		w.host(written).Prints("0")
		w.box(plant, "--git", "rw").OK()
		w.host(written).Prints("2")
	})
}

func TestTheUserWorksBesideABox(t *testing.T) {
	inBothWays(t, `repo .; git remote add origin https://me:TOKEN@example.com/a`, func(_ *testing.T, w world) {
		box := w.Background("--snapshot")
		box.Exec(prelude + `git remote get-url origin; echo 2 >file; git commit -qam box; git branch theirs`).Prints("https://example.com/a")
		const settings = `cat .git/config .git/hooks/pre-commit in/.git/hooks/pre-commit`
		mine := w.host(`for key in core.editor core.sshCommand user.signingkey alias.st filter.lfs.clean; do git config $key mine; done
hook .git true; repo in; hook in/.git true; git add --no-warn-embedded-repo in; git worktree add -q ../late; git branch mine; ` + settings).OK().Stdout
		box.Exec(`git maintenance run --task=gc`).OK().Quiet()
		box.End().OK()
		// The box could have written the new repository too.
		if got := w.acceptAll(); got != "in/.git/hooks/pre-commit" && got != "" {
			w.T.Errorf("%q was held", got)
		}
		w.host(settings + `; git -C ../late status -s`).Prints(strings.TrimSpace(mine))

		w.Nsbox("revert", "1", "--yes").OK().Says("changed outside the box")
		w.host(`git branch --format='%(refname:short)'; git log -1 --format=%s; git config alias.st; test -x .git/hooks/pre-commit`).Prints("late\nmain\nmine\nfirst\nmine")
	})
}

func TestWorkInAWorktreeThatOnlyTheBoxHad(t *testing.T) {
	inBothWays(t, `repo .`, func(_ *testing.T, w world) {
		for i, path := range []string{"/tmp/nsbox-stray/a", "~/b"} {
			said := w.box(`git worktree add -q ` + path + `; cd ` + path + `; commit work; echo unsaved >file; echo new >new`).OK().Says("saved on the branch").Stderr
			branch := asideBranch.FindString(said[strings.Index(said, "the branch"):])
			w.host(`git show ` + branch + `:file ` + branch + `:new; git checkout -q ` + "ab"[i:i+1] + `; git log -1 --format=%s; git checkout -q main`).Prints("unsaved\nnew\nwork")
		}
	})
}

func TestBorrowedObjectsAreARequest(t *testing.T) {
	inBothWays(t, `repo ../origin; git clone -q --shared ../origin .`, func(_ *testing.T, w world) {
		w.box(`git log`).Fails("bad object", "origin/.git/objects", "nsbox allow")
		w.acceptAll()
		w.box(`commit`).OK().Quiet()
		w.host(`git log --format=%s`).Prints("next\nfirst")
	})
}

func TestRepositoriesPassedWithRW(t *testing.T) {
	inBothWays(t, `repo .; repo ../other; git init -q --bare ../r.git`, func(_ *testing.T, w world) {
		w.box(`git push -q ../r.git main; cd ../other; commit; monitor .git/config; hook ../r.git`, "--rw", "../other", "--rw", "../r.git").OK()
		w.host(`cd ../other; git status -s; git log -1 --format=%s; git -C ../r.git log --format=%s main; test ! -e ~/mark -a ! -e ../r.git/hooks/pre-commit`).Prints("next\nfirst")
	})
}

func TestTheWayIsNamed(t *testing.T) {
	inBothWays(t, `repo .`, func(_ *testing.T, w world) {
		way := map[bool]string{true: "a view of the repository", false: "a private repository"}[w.HasFuse()]
		w.Nsbox("run", "--dry-run", "true").OK().Says(way)
		w.Nsbox("doctor").Says(way)
	})
}

func TestFIFOInAStrayWorktreeHoldsUpNoExit(t *testing.T) {
	inBothWays(t, `repo .`, func(_ *testing.T, w world) {
		said := w.box(`git worktree add -q /tmp/w; mkfifo /tmp/w/.git{ignore,attributes}; echo work >/tmp/w/new`).OK().Stderr
		w.host(`git show ` + asideBranch.FindString(said) + `:new`).Prints("work")
	})
}

func TestWorktreeInsideTheGitDirectory(t *testing.T) {
	inBothWays(t, `repo .`, func(_ *testing.T, w world) {
		for _, branch := range []string{"a", "b"} { // the place is free again
			said := w.box(`git worktree add -q -b ` + branch + ` .git/trees/w; echo ` + branch + ` >.git/trees/w/new`).OK().Says("saved on the branch").Stderr
			w.host(`git show ` + asideBranch.FindString(said) + `:new; git worktree list | wc -l`).Prints(branch + "\n1")
		}
	})
}
