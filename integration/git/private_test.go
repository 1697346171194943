//go:build linux

package git

import (
	"regexp"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// withoutDevice is newWorld for a user who cannot open /dev/fuse.
func withoutDevice(t *testing.T, setup, dir string) world {
	t.Helper()
	user := rig.New(t)
	user.WithoutFuse()
	return furnish(user, setup, dir)
}

// eachGitWithoutDevice runs setup with each git and each way to store refs.
func eachGitWithoutDevice(t *testing.T, setup string, test func(*testing.T, world)) {
	t.Parallel()
	rig.EachGit(t, func(t *testing.T, git rig.Git) {
		w := withoutDevice(t, ``, ".")
		w.UseGit(git)
		w.host(setup).OK()
		test(t, w)
	})
}

// nextPrompt ends a turn, as an agent's hook does.
const nextPrompt = `echo {} | /.nsbox/bin/nsbox hook prompt >/dev/null; `

var asideBranch = regexp.MustCompile(`nsbox/[\w-]+`)

func TestPrivateWorkArrives(t *testing.T) {
	eachGitWithoutDevice(t, `repo .; git branch gone; echo 0 >file; git stash -qm old`, func(_ *testing.T, w world) {
		w.box(`git branch -qD gone; git checkout -qb topic; echo 2 >file; git commit -qam second; git tag -am v v1
git stash drop -q; echo 3 >file; git stash -qm new; echo 4 >staged; git add staged; git config user.name Box
git worktree add -q .claude/worktrees/w; git -C .claude/worktrees/w commit -q --allow-empty -m inner`).OK().Quiet()
		w.host(`git fsck --no-dangling; git branch --format='%(HEAD)%(refname:short) %(subject)'; git describe; git stash list --format=%s
git status -suno; git config user.name; git -C .claude/worktrees/w status -sb`).
			Prints("main first\n*topic second\n w inner\nv1\nOn topic: new\nA  staged\nBox\n## w")
		w.box(`git worktree remove .claude/worktrees/w`).OK().Quiet()
		w.host(`git worktree list | wc -l`).Prints("1")
	})
}

func TestPrivateCollisionLosesNothing(t *testing.T) {
	eachGitWithoutDevice(t, `repo .`, func(_ *testing.T, w world) {
		box := w.Background()
		box.Exec(prelude + `commit theirs; git branch other; echo 2 >file; git stash -qm theirs`).OK()
		w.host(`commit mine; echo 3 >file; git stash -qm mine`).OK()
		box.Exec(prelude + nextPrompt + `commit more`).OK()
		said := box.End().OK().Says(`"refs/heads/main" could not move`).Stderr
		w.host(`git log --format=%s -1 main; git log --format=%s -1 other; git log --format=%s -2 ` + asideBranch.FindString(said[strings.Index(said, "version is"):]) +
			`; git stash list --format=%s`).Prints("mine\ntheirs\nmore\ntheirs\nOn main: theirs\nOn main: mine")
	})
}

func TestPrivateIndexJoinsTheUsers(t *testing.T) {
	eachGitWithoutDevice(t, `repo .`, func(_ *testing.T, w world) {
		box := w.Background()
		box.Exec(`echo box >theirs; git add theirs; git commit -qm theirs; echo box >both; git add both`).OK()
		w.host(`echo user >mine; echo user >both; git add mine both`).OK()
		box.End().OK().Says("both staged both")
		w.host(`git status -s; git log -1 --format=%s; git show :both`).Prints("A  both\nA  mine\ntheirs\nuser")
	})
}

func TestPrivateWorkArrivesAtATurnAndAfterAKill(t *testing.T) {
	t.Parallel()
	w := withoutDevice(t, `repo .`, ".")
	const latest = `git log -1 --format=%s`
	box := w.Background()
	box.Exec(prelude + `commit one`).OK()
	w.host(latest).Prints("first")
	box.Exec(prelude + nextPrompt + `commit two; echo {} | /.nsbox/bin/nsbox hook tool`).OK()
	rig.Eventually(t, "the end of the turn", func() bool { return w.host(latest).Stdout == "two\n" })
	box.Exec(prelude + `commit three; touch .git/index.lock`).OK()
	rig.Check(t, box.Cmd.Process.Kill())
	_, _ = box.Cmd.Process.Wait() // it was killed
	w.host(latest).Prints("two")
	w.box(latest + `; commit four`).Prints("three").Quiet()
	w.host(latest + `; find .git -name '*.lock'`).Prints("four")
}

func TestPrivateWorkFollowsAProjectThatMovedAfterAKill(t *testing.T) {
	t.Parallel()
	for rename, now := range map[string]string{"mv ~/work/app ~/work/old": "~/work/old", "mv ~/work ~/old": "~/old/app"} {
		w := withoutDevice(t, `repo .`, ".")
		box := w.Background()
		box.Exec(prelude + `commit inside; echo new >staged; git add staged; git config alias.own status`).OK()
		rig.Check(t, box.Cmd.Process.Kill())
		_, _ = box.Cmd.Process.Wait() // it was killed
		w.host(rename + `; repo ~/work/app`).OK()
		w.box(`git log -1 --format=%s`).Prints("first").Omits("kept")
		w.Dir = w.Path(now)
		w.box(`git config alias.own`).Prints("status")
		w.host(`git log -1 --format=%s; git status -suno; git fsck --no-dangling`).Prints("inside\nA  staged")
	}
}

// The name of a submodule can lead git to any folder beneath modules.
func TestPrivateOperationBringsNoGitDirectoryHome(t *testing.T) {
	t.Parallel()
	w := withoutDevice(t, `repo .`, ".")
	w.box(`for op in NOTES_MERGE_WORKTREE rebase-merge; do mkdir -p .git/$op/hooks; (cd .git/$op; touch plain config hooks/post-checkout STRATEGY); done`).OK()
	w.host(`cd .git; find NOTES_MERGE_WORKTREE rebase-merge -type f | LC_ALL=C sort`).
		Prints("NOTES_MERGE_WORKTREE/STRATEGY\nNOTES_MERGE_WORKTREE/plain\nrebase-merge/plain")
}

func TestPrivateRepositoryIsMadeAgainOnlyAfterAChange(t *testing.T) {
	t.Parallel()
	w := withoutDevice(t, `repo .; find .git -type f -exec touch -d '1 minute ago' {} +`, ".")
	const identity = `stat -c '%i %z' .git/HEAD`
	w.box(identity).Prints(strings.TrimSpace(w.box(identity).OK().Stdout))
	w.host(`commit mine; git config alias.new status`).OK()
	w.box(`git log -1 --format=%s; git config alias.new`).Prints("mine\nstatus")
}

func TestPrivateRepositoryHasTheUsersHooksAndReflogs(t *testing.T) {
	t.Parallel()
	for _, setup := range []string{`hook .git 'echo ran'`, `hook . 'echo ran'; rm -r .git/hooks; ln -s ../hooks .git/hooks`} {
		w := withoutDevice(t, `repo .; commit second; `+setup, ".")
		w.box(`git log -1 --format=%s main@{1}; commit 2>&1`).Prints("first\nran")
	}
}

func TestPrivateRebaseGoesOnOutside(t *testing.T) {
	eachGitWithoutDevice(t, `repo .; git config core.commentChar ';'; git checkout -qb topic; echo 2 >file; git commit -qam topic
git checkout -q main; echo 3 >file; git commit -qam main`, func(t *testing.T, w world) {
		w.box(`git rebase --exec "$EVIL" main topic`).Fails("CONFLICT")
		w.host(`echo 4 >file; git add file; GIT_EDITOR=true git rebase --continue >&2; git log --format=%s topic`).Prints("topic\nmain\nfirst")
		if w.Exists("~/mark") {
			t.Error("the exec line ran")
		}
	})
}

func TestPrivateSubmodules(t *testing.T) {
	t.Parallel()
	w := withoutDevice(t, `repo ../top; (cd ../top; submodule); git clone -q ~/work/top .`, ".")
	w.box(`git init -q sub; monitor sub/.git/config`).OK().Says("is kept in")
	if w.runsPlant() {
		t.Error("the plant ran")
	}
	w.box(`git submodule -q update --init; git -C sub commit -q --allow-empty -m inner; git commit -qam outer
git submodule -q add ../lib more`, "--ro", "../lib").OK().Omits("kept", "does without")
	w.host(`git -C sub log -1 --format=%s; git -C more log -1 --format=%s; git status -s`).Prints("inner\nfirst\nM  .gitmodules\nA  more")
	w.box(`git -C sub commit -q --allow-empty -m again`).OK().Quiet()
	w.host(`git -C sub log -1 --format=%s`).Prints("again")
}

func TestPrivateGitlinkWaitsForAReview(t *testing.T) {
	t.Parallel()
	w := withoutDevice(t, `repo .`, ".")
	said := w.box(`echo 2 >file; git add file; repo in; git add --no-warn-embedded-repo in; monitor in/.git/config`).OK()
	w.host(`git status -suno; test ! -e ~/mark`).Prints("M  file")
	_, fix, _ := strings.Cut(said.Stderr, "reviewed its .git: ")
	if w.host(strings.Split(fix, "\n")[0]).OK(); w.runsPlant() {
		t.Error("the repository's config was not held")
	}
	if w.acceptAll(); !w.runsPlant() {
		t.Error("the hint did not stage the repository")
	}
}

func TestPrivateLFS(t *testing.T) {
	t.Parallel()
	rig.Need(t, "git-lfs")
	w := withoutDevice(t, `git lfs install --skip-repo; repo .; git lfs track '*.bin'; echo old >a.bin; git add .; commit`, ".")
	w.box(`rm a.bin; git checkout -q a.bin; cat a.bin; echo new >b.bin; git add b.bin; commit`).Prints("old")
	w.host(`rm b.bin; git checkout -q b.bin; cat b.bin`).Prints("new")
}

func TestPrivateDamageIsKeptAndNamed(t *testing.T) {
	t.Parallel()
	w := withoutDevice(t, `repo .; git branch other`, ".")
	said := w.box(`commit; monitor .git/config; git pack-refs --all; git update-ref refs/heads/new @; sed -i /other/s/^/x/ .git/packed-refs`).OK().Says("is kept in").Stderr
	kept := regexp.MustCompile(`git fetch (\S+)`).FindStringSubmatch(said)[1]
	w.host(`git branch --format='%(refname:short)'; sed -i s/^x// ` + kept + `/packed-refs; git --git-dir ` + kept + ` status >/dev/null; test ! -e ~/mark`).Prints("main\nother")
	_, fix, _ := strings.Cut(said, "for its branches: ")
	w.host(strings.Split(fix, "\n")[0] + `; git log -1 --format=%s nsbox/kept/new`).Prints("next")
}

func TestPrivateRepositoryFollowsARevert(t *testing.T) {
	eachGitWithoutDevice(t, `repo .`, func(_ *testing.T, w world) {
		box := w.Background("--snapshot")
		box.Exec(nextPrompt + `echo 2 >file; git commit -qam second`).OK()
		w.Nsbox("revert", "1.1", "--yes").OK()
		box.Exec(prelude + `git status -s; git log -1 --format=%s; commit third`).Prints("first")
		box.End().OK().Omits("could not move")
		w.host(`git log --format=%s`).Prints("third\nfirst")
	})
}

func TestPrivateRepositoryOfEachKind(t *testing.T) {
	t.Parallel()
	const origin = `repo ../origin; (cd ../origin; mkdir in out; echo 1 | tee in/a >out/b; git add .; commit; git config uploadpack.allowFilter true); URL=file://$HOME/work/origin; `
	for name, setup := range map[string]string{
		"shallow and detached": origin + `git clone -q --depth 1 $URL .; git checkout -q --detach`,
		"partial":              origin + `git clone -q --filter=blob:none $URL .`,
		"sparse":               origin + `git clone -q $URL .; git sparse-checkout set --sparse-index in`,
		"split index":          origin + `git clone -q $URL .; git config core.splitIndex true; git update-index --split-index`,
		"sha256":               `repo . --object-format=sha256`,
		"unborn":               `git init -q`,
		"in a bare repository": origin + `git clone -q --bare $URL .; git worktree add -q main`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := withoutDevice(t, setup, ".")
			if w.Exists("main") {
				w.Dir = w.Path("main")
			}
			w.box(`echo 2 >file; git add file; commit one`).OK().Quiet()
			box := w.Background()
			box.Exec(prelude + `seq 150 | xargs -I{} sh -c 'echo {} >f{}'; git add f*; commit two`).OK()
			w.host(`touch -d '1 hour ago' file; git status -suno`).Prints("")
			box.End().OK().Quiet()
			w.host(`git fsck --no-dangling >&2; git status -s; git log -2 --format=%s`).Prints("two\none")
		})
	}
}

func TestPrivateRepositoryFetches(t *testing.T) {
	eachGitWithoutDevice(t, `repo ../origin; (cd ../origin; submodule); git clone -q --depth 1 file://$HOME/work/origin .; git -C ../origin commit -q --allow-empty -m later`, func(_ *testing.T, w world) {
		const install = rig.Base + "/git" // the newest git's helpers
		w.box(`case $(command -v git) in `+install+`/*) export GIT_EXEC_PATH=`+install+`/libexec/git-core;; esac
git pull -q --unshallow; git submodule -q update --init`, "--ro", "../origin", "--ro", "../lib", "--ro", "?"+install).OK().Omits("kept")
		w.host(`git fsck --no-dangling >&2; git status -s; git log --format=%s origin/main; git -C sub log --format=%s`).Prints("later\nsub\nfirst\nfirst")
	})
}

func TestPrivateArrivalThatIsKilledLeavesNoLock(t *testing.T) {
	t.Parallel()
	// Git waits a second for the lock of packed-refs, and holds that of the branch meanwhile.
	w := withoutDevice(t, `repo .; git branch gone; touch -d '1 hour ago' .git/packed-refs.lock`, ".")
	box := w.Background()
	box.Exec(prelude + `git branch -qD gone; commit; echo {} | /.nsbox/bin/nsbox hook tool`).OK()
	rig.Eventually(t, "git to take its lock", func() bool { return w.Exists(".git/refs/heads/gone.lock") })
	rig.Check(t, box.Cmd.Process.Kill())
	_, _ = box.Cmd.Process.Wait() // it was killed
	w.host(`rm .git/packed-refs.lock`).OK()
	w.box(`true`).OK().Quiet()
	w.host(`find .git -name '*.lock'; git branch --format='%(refname:short) %(subject)'`).Prints("main next")
}

func TestPrivateBranchWaitsForTheUsersRebase(t *testing.T) {
	eachGitWithoutDevice(t, `repo .; commit second`, func(_ *testing.T, w world) {
		box := w.Background()
		box.Exec(prelude + `commit theirs`).OK()
		w.host(`GIT_SEQUENCE_EDITOR='sed -i 1s/pick/edit/' git rebase -qi HEAD~`).OK()
		box.End().OK()
		w.host(`git rebase --abort; git log --branches --format=%s --grep theirs`).Prints("theirs")
	})
}

func TestPrivateIndexWaitsForTheUsersLock(t *testing.T) {
	t.Parallel()
	w := withoutDevice(t, `repo .`, ".")
	box := w.Background()
	box.Exec(`echo 2 >file; git commit -qam theirs; echo 3 >new; git add new`).OK()
	w.host(`touch .git/index.lock`).OK() // as git commit -a does while its editor is open
	box.End().OK().Says("index.lock")
	w.host(`rm .git/index.lock; git log -1 --format=%s`).Prints("first")
	w.box(`true`).OK()
	w.host(`git log -1 --format=%s; git status -s`).Prints("theirs\nA  new")
}

func TestPrivateWorktreeInABareRepository(t *testing.T) {
	t.Parallel()
	w := withoutDevice(t, `repo ../origin; git clone -q --bare ../origin .; git worktree add -q main`, "main")
	said := w.box(`git worktree add -q ../other; echo work >../other/new`).OK().Says("saved on the branch").Stderr
	w.host(`git show ` + asideBranch.FindString(said) + `:new; git worktree list | wc -l`).Prints("work\n2")
}

// A box protects only the gitlinks that the index had at its start.
func TestPrivateGitlinkWaitsWhileAnotherBoxCanFillIt(t *testing.T) {
	t.Parallel()
	const stage, fill = `git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),in`, `git init -q in; monitor in/.git/config`
	beside, killed := withoutDevice(t, `repo .`, "."), withoutDevice(t, `repo .`, ".")
	box := beside.Background()
	beside.box(stage).OK()
	box.Exec(prelude + fill).OK()
	box.End().OK()

	box = killed.Background()
	box.Exec(stage).OK()
	rig.Check(t, box.Cmd.Process.Kill())
	_, _ = box.Cmd.Process.Wait() // it was killed
	killed.box(fill).OK()
	if one, other := beside.runsPlant(), killed.runsPlant(); one || other {
		t.Errorf("the plant ran beside a box: %v, and after a kill: %v", one, other)
	}
}

func TestKeptRepositoryIsDisarmedThoughClosed(t *testing.T) {
	t.Parallel()
	w := withoutDevice(t, `repo .`, ".")
	said := w.box(`monitor .git/config; echo junk >.git/HEAD; chmod 555 .git`).OK().Says("is kept in").Stderr
	w.host(`cat ` + regexp.MustCompile(`git fetch (\S+)`).FindStringSubmatch(said)[1] + `/config`).OK().Omits("fsmonitor")
}

func TestPrivateBranchThatCannotArriveIsNotSaidTo(t *testing.T) {
	t.Parallel()
	w := withoutDevice(t, `repo .; git branch old $(git commit-tree -m old -p @ @^{tree})`, ".")
	box := w.Background()
	box.Exec(prelude + `git checkout -qb topic old; commit`).OK()
	w.host(`git branch -qD old; git gc -q --prune=now`).OK()
	box.End().OK().Says("objects are missing").Omits("the box's version is")
}

func TestPrivateCollisionKeepsWhatIsStaged(t *testing.T) {
	eachGitWithoutDevice(t, `repo .`, func(_ *testing.T, w world) {
		box := w.Background()
		box.Exec(`echo 2 >file; git commit -qam theirs; echo staged | tee new >both; git add new both; echo later >new`).OK()
		w.host(`echo user >both; git add both; commit mine`).OK()
		_, show, _ := strings.Cut(box.End().OK().Says("could not move", "both staged both").Stderr, "version of both: ")
		w.host(`git show :new; git status -s; ` + strings.Split(show, "\n")[0]).Prints("staged\n M file\nAM new\nstaged")
	})
}

func TestPrivateCollisionStaysOutOfTheUsersMerge(t *testing.T) {
	eachGitWithoutDevice(t, `repo .; git checkout -qb side; commit side; git checkout -q main`, func(_ *testing.T, w world) {
		box := w.Background()
		box.Exec(prelude + `commit theirs; echo staged >new; git add new`).OK()
		w.host(`commit mine; git merge -q --no-commit side`).OK()
		box.End().OK().Says("the box staged new", "git show")
		w.host(`git merge --abort; cat new`).Prints("staged")
	})
}

func TestPrivateSwitchOfBranchesCanBeTakenBack(t *testing.T) {
	eachGitWithoutDevice(t, `repo .`, func(_ *testing.T, w world) {
		w.box(`git checkout -qb topic; commit`).OK().Quiet()
		w.host(`git checkout -q -; git branch --show-current`).Prints("main")
	})
}

func TestPrivateRepositoryCatchesUpAtAPrompt(t *testing.T) {
	eachGitWithoutDevice(t, `repo .`, func(_ *testing.T, w world) {
		box := w.Background()
		box.Exec(prelude + `commit one; echo staged >new; git add new; ` + nextPrompt).OK()
		w.host(`echo 2 >file; git commit -qm mine file; git checkout -qb topic`).OK()
		// A git at work keeps its lock, and its copy.
		box.Exec(`touch .git/index.lock; ` + nextPrompt + `rm .git/index.lock; git log -1 --format=%s`).Prints("one")
		box.Exec(nextPrompt + `git status -sb; git commit -qm two`).Prints("## topic\nA  new")
		box.End().OK().Quiet()
		w.host(`git status -sb; git log --format=%s`).Prints("## topic\ntwo\nmine\none\nfirst")
	})
}
