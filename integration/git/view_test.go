//go:build linux

package git

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// withView returns a user whose boxes get the view.
func withView(t *testing.T, git rig.Git, setup string) world {
	t.Helper()
	user := rig.New(t)
	user.NeedFuse()
	user.UseGit(git)
	return furnish(user, setup, ".")
}

// gitPrograms returns the options with which a box finds git's scripts, such as git submodule.
func gitPrograms(git rig.Git) []string {
	if !git.Newest {
		return nil
	}
	return []string{"--ro", rig.Base + "/git", "--env", "GIT_EXEC_PATH", "--env", "GIT_TEMPLATE_DIR"}
}

var debian = rig.Gits[0]

// dailyWork ends by printing the state of the repository.
const dailyWork = `export GIT_EDITOR=true
edit() { echo "$2" >"$1"; git add "$1"; git commit -qm "$2"; }
exec 3>&1 >&2; edit a 1; git commit -q --amend -m amended; git tag -am tag v1; git notes add -m note
git switch -qc topic; edit file topic; edit b 1; edit c 1; git switch -q main; edit file main
! git merge topic; echo both >file; git commit -qam merged; git reset -q --hard HEAD~
! git rebase main topic; echo rebased >file; git add file; git rebase --continue; git rebase -q --exec 'echo ran >>ran' HEAD~2
git switch -q main; git cherry-pick topic~ topic; git revert HEAD; git format-patch -q -1 -o /tmp/p.$UID topic; git am --whitespace=fix /tmp/p.$UID/*; rm -r /tmp/p.$UID
echo x >a; git stash -q; git stash pop -q; git commit -qm part a; git branch -m topic feature/topic
git bisect start HEAD v1; git bisect run test ! -e b; git bisect reset
git remote add origin ../remote.git; git push -qu origin main feature/topic; git fetch -q --prune; git pull -q
git worktree add -q wt; (cd wt; edit d 1); git worktree move wt wt2; git worktree remove wt2
mkdir -p x y; edit x/1 x; edit y/1 y; git sparse-checkout set x; test ! -e y; git sparse-checkout disable
git pack-refs --all; git branch -qD wt; git gc -q; git maintenance run; git fsck
{ git for-each-ref; git status -sb; git ls-files -s; git reflog --format=%gs; cat ran; } >&3`

func TestViewGivesTheSameResults(t *testing.T) {
	t.Parallel()
	rig.EachGit(t, func(t *testing.T, git rig.Git) {
		const setup = `repo .; git init -q --bare ../remote.git
git config rerere.enabled true; git worktree add -q --detach ../beside`
		today := fmt.Sprintf("export GIT_{AUTHOR,COMMITTER}_DATE='%d +0000';", time.Now().Unix())
		outside, inside := withView(t, git, today+setup), withView(t, git, today+setup)
		want := strings.TrimSpace(outside.host(today + dailyWork).OK().Stdout)
		inside.box(`test $(stat -fc %T .git) != $(stat -fc %T .);`+today+dailyWork, "--rw", "../remote.git").Prints(want).Omits("Read-only", "not permitted")
		refs := outside.host(`git for-each-ref`).OK().Stdout
		inside.host(`git fsck >&2; git -C ../beside status >&2; git for-each-ref; find .git -name '*.lock' -o -name '.nsbox*'`).Prints(strings.TrimSpace(refs))
	})
}

func TestViewLosesNoRacingUpdate(t *testing.T) {
	t.Parallel()
	// Each side adds commits to one branch by compare-and-swap, stages files, and sets keys.
	steps := rig.Size(10, 30)
	race := `try() { until "$@" 2>/dev/null; do :; done; }
step() { old=$(git rev-parse counter) && git update-ref refs/heads/counter $(git commit-tree -p $old -m $1 $old^{tree}) $old; }
for i in $(seq ` + fmt.Sprint(steps) + `); do try step $side$i; echo >$side$i; try git add $side$i; try git config branch.$side$i.description x
((i % 5)) || try git pack-refs --all; done`
	rig.EachGit(t, func(t *testing.T, git rig.Git) {
		w := withView(t, git, `repo .; git branch counter`)
		box := w.start(`side=box`, "{ "+race+"; }")
		w.host(`touch go; side=host;` + race).OK()
		box.proceed(".")
		w.host(`git fsck --no-dangling; git rev-list --count counter; git ls-files | wc -l; grep -c description .git/config`).Prints(fmt.Sprintf("%d\n%[1]d\n%d", 2*steps+1, 2*steps))
	})
}

func TestViewServesOneVersionOfAReplacedFile(t *testing.T) {
	t.Parallel()
	rig.Need(t, "python3")
	w := withView(t, debian, `repo .; echo 1 >.git/MERGE_MSG`)
	box := w.Background()
	w.Write("replace.py", `import os
n = 0
while not os.path.exists("stop"):
    n = n % 9 + 1
    with open(".git/new", "w") as f: f.write(str(n) * (n * 3000))
    os.rename(".git/new", ".git/MERGE_MSG")`)
	w.Write("read.py", `import mmap, os, time
os.fork()
seen = set()
while len(seen) < 9 or time.process_time() < .2:
    with open(".git/MERGE_MSG", "rb") as f:
        for text in f.read(), mmap.mmap(f.fileno(), 0, mmap.MAP_PRIVATE)[:]:
            assert text == b"1\n" or text == text[:1] * (int(text[:1]) * 3000), "torn"
            seen.add(text[:1])`)
	w.host(`python3 replace.py & trap 'touch stop; wait' EXIT; nsbox exec -- python3 read.py | cat`).OK().Quiet()
	box.End().OK()
}

// refEvents returns a line for each ref that the project's boxes moved, with commits as their subjects.
func (w world) refEvents() (lines []string) {
	w.T.Helper()
	subject := func(value string) string {
		if value == "" || strings.HasPrefix(value, "ref: ") {
			return value
		}
		return strings.TrimSpace(w.host(`git log -1 --format=%s ` + value).OK().Stdout)
	}
	for line := range strings.Lines(w.host(`grep -rh '"ref-moved"' ~/.local/state/nsbox`).OK().Stdout) {
		var e struct {
			Subject string
			Ref     struct{ Repository, From, To string }
		}
		rig.Check(w.T, json.Unmarshal([]byte(line), &e))
		lines = append(lines, fmt.Sprintf("%s %s: %s > %s", filepath.Base(e.Ref.Repository), e.Subject, subject(e.Ref.From), subject(e.Ref.To)))
	}
	return lines
}

func TestViewReportsEachRefThatTheBoxMoves(t *testing.T) {
	t.Parallel()
	rig.EachGit(t, func(t *testing.T, git rig.Git) {
		w := withView(t, git, `repo .; git branch packed; git branch doomed; git pack-refs --all`)
		box := w.Background()
		w.host(`git branch users`).OK()
		box.Exec(prelude + `commit second; git branch -f packed; git branch -qD doomed; git tag v1; git pack-refs --all; git switch -q packed`).OK()
		box.End().OK()
		want := `.git refs/heads/main: first > second
.git refs/heads/packed: first > second
.git refs/heads/doomed: first > 
.git refs/tags/v1:  > second
.git HEAD: ref: refs/heads/main > ref: refs/heads/packed`
		if got := strings.Join(w.refEvents(), "\n"); got != want {
			t.Errorf("got the events\n%s\nwant\n%s", got, want)
		}
	})
}

func TestViewShowsNoCredential(t *testing.T) {
	t.Parallel()
	w := withView(t, debian, `repo .; git remote add origin https://me:hunter2@example.com/a; cp .git/config .git/config.lock`)
	w.box(`grep -r hunter2 .git`, "--git", "rw").OK()
	w.box(`! grep -r hunter2 .git; cat .git/config.lock`).Fails("No such file").Omits("hunter2")
}

func TestViewKeepsWhatOtherMountsCover(t *testing.T) {
	t.Parallel()
	w := withView(t, debian, `repo .; git tag v1; echo secret >.git/token`)
	w.box(`! cat .git/token; ! git tag v2; commit; git tag`, "--hide", "/.git/token", "--ro", ".git/refs/tags").Prints("v1").Omits("secret")
}

func TestViewSparesObjectsThatAnotherCloneShares(t *testing.T) {
	t.Parallel()
	const ruin = `set +e; for object in .git/objects/??/*; do chmod u+w $object; echo >$object; done; true`
	for mode, status := range map[string]int{"guard": 0, "rw": 128} {
		w := withView(t, debian, `repo ../original; git clone -q ../original .`)
		w.box(ruin, "--git", mode).OK()
		w.host(`git -C ../original log`).Exits(status)
	}
}

func TestViewLeavesARebaseThatEitherSideCanContinue(t *testing.T) {
	t.Parallel()
	const begin = `GIT_SEQUENCE_EDITOR='sed -i 1s/pick/edit/' git rebase -qi --exec 'touch ran' HEAD~2`
	for _, comment := range []string{"#", ";"} {
		w := withView(t, debian, `repo .; commit; commit; git config core.commentChar '`+comment+`'`)
		w.box(begin).OK()
		w.box(`git rebase --continue; rm ran; ` + begin).OK()
		w.host(`git rebase --continue; test ! -e ran`).OK()
	}
}

func TestViewLetsTheBoxFillASubmodule(t *testing.T) {
	t.Parallel()
	rig.EachGit(t, func(t *testing.T, git rig.Git) {
		w := withView(t, git, `repo ../lib; repo ../top; (cd ../top; git submodule -q add ~/work/lib vendor/lib; commit); git clone -q ../top .`)
		w.box(`git submodule -q update --init; cd vendor/lib; mkdir d; ln -s ../file d/link; git add d; git mv d e; commit inside
git config core.fsmonitor "$EVIL"; cd ../..; git commit -qam bump`, slices.Concat([]string{"--ro", "../lib"}, gitPrograms(git))...).OK()
		w.host(`git status -s; cd vendor/lib; git log -1 --format=%s; cat e/link; git config core.fileMode`).Prints("inside\n1\ntrue")
		if w.runsPlant() {
			t.Error("the plant ran")
		}
		w.box(`cd vendor/lib; git config --unset core.fsmonitor; commit again; git status -s`).Prints("")
	})
}

func TestViewAsksAboutANewGitlink(t *testing.T) {
	t.Parallel()
	rig.Need(t, "jq")
	w := withView(t, debian, `repo .; repo mine; hook mine/.git`)
	box := w.Background()
	w.host(`git add --no-warn-embedded-repo mine`).OK()
	const stage = `git add --no-warn-embedded-repo in`
	box.Exec(prelude + `commit; repo in; ` + stage).Fails("index")
	w.host(`test -x mine/.git/hooks/pre-commit; test ! -e .git/index.lock; git ls-files`).Prints("file\nmine")
	w.host(`nsbox allow --yes $(nsbox allow --list --json | jq -r '.[] | select(.subject == "in").id')`).OK()
	box.Exec(stage).OK()
}

func TestViewCoversOtherRepositories(t *testing.T) {
	t.Parallel()
	const work = `commit inside; monitor .git/config; hook .git`
	check := func(w world, dir string) {
		w.T.Helper()
		if w.Dir = dir; w.host(`git log -1 --format=%s`).Prints("inside").Status != 0 || w.runsPlant() {
			w.T.Errorf("the plant in %s ran", dir)
		}
	}
	w := withView(t, debian, `repo .; repo ../given; repo ../granted`)
	w.box(`cd ../given;`+work, "--rw", "../given").OK()
	check(w, w.Path("../given"))

	w.Dir = w.Project
	w.box(work, "--fork", "f").OK()
	check(w, strings.TrimSpace(w.host(`dirname $(find ~/.local/state/nsbox/forks -name .git)`).OK().Stdout))

	if w.Dir = w.Project; rig.KernelAtLeast(5, 12) {
		box := w.Background()
		w.Nsbox("allow", "--rw", "../granted").OK()
		box.Exec(prelude + `cd ../granted;` + work).OK()
		check(w, w.Path("../granted"))
	}
}

func TestViewWhileTheSupervisorIsStopped(t *testing.T) {
	t.Parallel()
	w := withView(t, debian, `repo .`)
	box := w.BackgroundOf(rig.Binary, prelude+`(until test -e stop; do git log; git status; done; commit inside; touch done) >/dev/null &`)
	for range 3 {
		rig.Check(t, box.Cmd.Process.Signal(syscall.SIGSTOP))
		// It takes init a fifth of a second to notice. The box may hold the index's lock meanwhile.
		w.host(`sleep .3; git branch -f users; git config alias.mine status`).OK()
		rig.Check(t, box.Cmd.Process.Signal(syscall.SIGCONT))
	}
	w.Write("stop", "")
	rig.Eventually(t, "the commit", func() bool { return w.Exists("done") })
	box.End().OK().Quiet()
}

func TestViewBesideAnUndo(t *testing.T) {
	t.Parallel()
	w := withView(t, debian, `repo .`)
	box := w.BackgroundOf(rig.Binary, prelude+`rm file; commit inside; (while :; do git log; git fsck; done) >/dev/null 2>&1 &`, "--snapshot")
	w.host(`nsbox undo --yes >&2; cat file`).Prints("1")
	box.Exec(`git log --format=%s`).Prints("first")
}

func TestViewLeavesNoLock(t *testing.T) {
	t.Parallel()
	const hold = `touch .git/{index,HEAD,config,refs/heads/main}.lock`
	const locks = `find .git -name '*.lock' | sort`
	w := withView(t, debian, `repo .`)
	w.box(hold).OK()
	w.host(locks).Prints("")

	box := w.BackgroundOf(rig.Binary, hold)
	w.box(`true`).OK() // it must not take them for stale
	w.host(`git config alias.mine status; ` + locks).Prints(".git/HEAD.lock\n.git/index.lock\n.git/refs/heads/main.lock")
	rig.Check(t, box.Cmd.Process.Kill())
	box.End()
	w.host(`touch .git/packed-refs.lock; nsbox run true; ` + locks).Prints(".git/packed-refs.lock")
}

func TestViewWithOtherKindsOfRepository(t *testing.T) {
	t.Parallel()
	for name, setup := range map[string]string{
		"sha256":          `repo . --object-format=sha256`,
		"shared":          `repo . --shared=group`,
		"shallow":         `repo ../far; git clone -q --depth 1 file://$HOME/work/far .`,
		"split index":     `repo .; git config core.splitIndex true; git update-index --split-index`,
		"index version 4": `repo .; git config feature.manyFiles true; git update-index --index-version 4`,
		"sparse index":    `repo .; repo ../lib; git submodule -q add ../lib far/lib; commit; git submodule -q deinit --all; git sparse-checkout set --sparse-index near`,
		"linked hooks":    `repo .; hook . true; git add hooks; commit; rm -r .git/hooks; ln -s ../hooks .git/hooks`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := withView(t, debian, setup)
			w.box(`git switch -qc a/b; echo 2 >file; git commit -qam inside; echo 3 >file; git stash -q; git gc -q`).OK().Omits("error", "nsbox")
			w.host(`git fsck --no-dangling; git status -s; git log -1 --format=%s`).Prints("inside")
		})
	}
}
