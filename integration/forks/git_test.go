//go:build linux

package forks

import (
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

const (
	prompts = `echo '{"prompt": "go"}' | /.nsbox/bin/nsbox hook prompt >/dev/null; `
	stops   = `; echo '{}' | /.nsbox/bin/nsbox hook stop`
	arrived = "git for-each-ref --format='%(refname) %(subject)' refs/remotes/nsbox refs/nsbox refs/heads/nsbox"
)

// commit returns a script that commits a new file.
func commit(name string) string {
	return "echo " + name + " >" + name + "; git add " + name + "; git commit -qm " + name + " " + name
}

func TestThreeForksEndInOneBranch(t *testing.T) {
	t.Parallel()
	rig.WithAndWithoutFuse(t, func(t *testing.T, w *rig.World) {
		w.Write("~/.gitconfig", "[user]\nname = A\nemail = a@example.com\n[init]\ndefaultBranch = main\n")
		w.Sh("seq 20 >a; git init -q; git add .; git commit -qm start; git clone -q --bare . ../origin; git remote add origin ../origin").OK()
		boxes := map[string]*rig.Background{}
		for name, line := range map[string]string{"x": "1", "y": "1", "z": "20"} {
			boxes[name] = w.Background("--fork", name)
			boxes[name].Exec(prompts + "sed -i " + line + "s/.*/" + name + "/ a; git commit -qam " + name + stops).OK()
		}
		w.Sh("sed -i 10s/.*/user/ a; git commit -qam user; git merge -q --no-edit nsbox/x; git gc -q").OK()
		w.Sh("git merge nsbox/y").Fails("CONFLICT")
		w.Sh("git merge --abort").OK()
		boxes["y"].Exec("cat /.nsbox/README.md").OK().Says("git fetch project && git rebase project/HEAD")
		boxes["y"].Exec(prompts + `git fetch -q project; ! git rebase project/HEAD
			git checkout -q --ours a; sed -i 1s/x/xy/ a; git add a; GIT_EDITOR=true git rebase --continue` + stops).OK()
		w.Sh("git merge -q --ff-only nsbox/y; git merge -q --no-edit nsbox/z >/dev/null; git push -q origin main; git status --short; git fsck --no-dangling").Prints("")
		w.Sh("git -C ../origin show main:a | grep '[a-z]'; git branch").Prints("xy\nuser\nz\n* main")
		for _, b := range boxes {
			b.End().OK().Omits("git merge", "could")
		}
	})
}

func TestTheRemoteShowsOnlyBranchesAndObjects(t *testing.T) {
	t.Parallel()
	rig.EachGit(t, func(t *testing.T, git rig.Git) {
		w := project(t, git)
		w.Sh("git worktree add -q -b topic '../it [=is]'").OK()
		w.Dir = w.Path("../it [=is]")
		b := w.Background("--fork", "x")
		w.Sh(commit("later") + "; git config http.extraHeader hunter2; git remote add origin https://me:hunter2@example.com/r; echo hunter2 >../app/.git/hooks/pre-push").OK()
		b.Exec("git fetch -q project; git log -1 --format=%s project/HEAD project/topic; git log -1 --format=%s project/main").Prints("later\nstart")
		b.Exec("! grep -r hunter2 /.nsbox/project*; ! git push -q project HEAD:new; ! touch /.nsbox/project.git/objects/x").OK()
		b.Exec("git init -q /tmp/other; git -C /tmp/other remote; git remote").Prints("project")
		b.End().OK()
		w.Sh("git remote add project ../app").OK()
		in(w, "y", "git fetch -q nsbox-project; git remote get-url project").Prints("../app")
		in(w, "y", "test ! -e /.nsbox/project.git", "--hide", ".git").OK()
	})
}

func TestAProjectCalledWorktreesIsNoWorktree(t *testing.T) {
	t.Parallel()
	w := project(t)
	w.Sh("mv ../app ../worktrees").OK()
	w.Dir = w.Path("~/work/worktrees")
	in(w, "x", "git fetch -q project; git log -1 --format=%s project/HEAD; git log -1 --format=%s project/main; "+commit("one")).Prints("start\nstart")
	w.Sh(arrived).Prints("refs/remotes/nsbox/x one")
}

func TestBranchesAndTagsArriveBesideTheUsers(t *testing.T) {
	t.Parallel()
	rig.EachGit(t, func(t *testing.T, git rig.Git) {
		w := project(t, git)
		w.Sh("git tag v1; git tag gone; git branch release").OK()
		in(w, "x", "true").OK()
		w.Sh("git tag -d gone; git tag v2; " + arrived).Omits("nsbox")
		in(w, "x", "git checkout -qb topic; "+commit("one")+"; git checkout -q main; "+commit("two")+`
			for tag in v1 v2 gone release origin/main beef; do git tag -f $tag >/dev/null; done; git tag -am note v3`).OK().Says("git merge nsbox/x")
		w.Sh("git log --no-walk=unsorted --format=%s v1 nsbox/x+topic nsbox/x/tags/v1; git tag | xargs; git describe nsbox/x; git rev-parse v1 v2 release | uniq | wc -l").
			Prints("start\none\ntwo\nv1 v2 v3\nv3\n1")
		w.Sh("git tag -d v3").OK()
		in(w, "x", "git branch -qD topic; git commit -q --amend -m amended").OK()
		branches := "  nsbox/x\n"
		if !w.HasFuse() { // no reflog then shows that the deleted branch was this fork's, so it stays
			branches += "  nsbox/x+topic\n"
		}
		w.Sh("git tag | xargs; git branch -r; git log -g --format=%s nsbox/x; git fsck --no-dangling").Prints("v1 v2\n" + branches + "amended\ntwo")
	})
}

func TestABranchBecomesAFolderOfBranches(t *testing.T) {
	t.Parallel()
	w := project(t)
	in(w, "x", commit("one")+"; git branch fix").OK()
	in(w, "x", commit("two")+"; git branch -m fix fix/login").OK().Omits("could")
	w.Sh(arrived).Prints("refs/remotes/nsbox/x two\nrefs/remotes/nsbox/x+fix/login one")
}

func TestApplyTriesAgainWhatCouldNotArrive(t *testing.T) {
	t.Parallel()
	w := project(t)
	w.Sh("mkdir -p .git/refs/remotes/nsbox; chmod 500 .git/refs/remotes/nsbox").OK()
	in(w, "x", "git checkout -qb side; "+commit("one")+"; git checkout -q main").OK().Says("nsbox apply x tries again")
	w.Sh("chmod 700 .git/refs/remotes/nsbox; nsbox apply x >&2; " + arrived).Prints("refs/remotes/nsbox/x+side one")
}

func TestANewForkKeepsWhatAnOldOneOfItsNameBrought(t *testing.T) {
	t.Parallel()
	w := project(t)
	in(w, "x", commit("one")).OK()
	w.Nsbox("drop", "--yes", "x").OK()
	in(w, "x", commit("two")).OK()
	w.Sh("git for-each-ref --format='%(subject)' refs/remotes").Prints("two\none")
}

func TestABranchOfTheForksNameIsNeverAmbiguous(t *testing.T) {
	t.Parallel()
	w := project(t)
	in(w, "x", commit("one")).OK()
	w.Sh("git branch -q --no-track nsbox/x nsbox/x").OK()
	in(w, "x", "git commit -q --amend -m amended").OK()
	w.Sh(arrived + "; git checkout -q nsbox/x").Prints("refs/heads/nsbox/x amended")
	in(w, "x", commit("two")).OK().Says("git merge nsbox/x+HEAD")
	w.Sh(commit("mine") + "; git checkout -q main").OK()
	in(w, "x", commit("three")).OK()
	w.Sh(arrived).Prints("refs/heads/nsbox/x mine\nrefs/remotes/nsbox/x+HEAD three")
}

func TestCommitsArriveAfterAKill(t *testing.T) {
	t.Parallel()
	rig.WithAndWithoutFuse(t, func(t *testing.T, w *rig.World) {
		w.Write("~/.gitconfig", "[user]\nname = A\nemail = a@example.com\n")
		w.Sh("git init -q; " + commit("start")).OK()
		for name, next := range map[string]string{"x": "forks", "y": "run true"} {
			w.Sh("nsbox run --fork " + name + " -- sh -c '" + commit(name) + `; echo done; sleep 100' >../out & until grep -qs done ../out; do kill -0 $!; sleep 0.05; done
				kill -9 $!; wait; rm ../out; ! git rev-parse -q --verify nsbox/` + name + "; nsbox " + next + " >/dev/null; git log -1 --format=%s nsbox/" + name).Prints(name)
		}
	})
}

func TestCommitsArriveInAnyClone(t *testing.T) {
	t.Parallel()
	for name, options := range map[string]string{"reference": "--reference ../app", "blobless": "--filter=blob:none", "shallow": "--depth 1"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := project(t)
			origin := w.Mkdir("~/origin")
			w.Sh(commit("second") + "; git clone -q --bare . ~/origin; git -C ~/origin config uploadpack.allowFilter true; git clone -q " + options + " file://$HOME/origin ../clone").OK()
			push := commit("brief") + "; git rm -q brief; git commit -qm gone; " + commit("last") + "; git push -q ~/origin main"
			w.Sh(push).OK()
			w.Dir = w.Path("../clone")
			shown := []string{"--ro", origin}
			fetch := "git fetch -q"
			switch name {
			case "shallow":
				fetch += " --depth 1"
			case "reference":
				shown = append(shown, "--ro", w.Project+"/.git/objects")
			}
			in(w, "x", fetch+"; git reset -q --hard origin/main; "+commit("work"), shown...).OK().Omits("could")
			w.Sh("git fsck --no-dangling; git reset -q --hard nsbox/x; cat last work; git gc -q").Prints("last\nwork")
			w.Sh(commit("mine")).OK()
			in(w, "x", "git fetch -q project; git rebase -q project/HEAD; cat mine", shown...).Prints("mine")
		})
	}
}

func TestCommitsArriveAfterTheUserAmendsAndPrunes(t *testing.T) {
	t.Parallel()
	w := project(t)
	w.Sh(commit("draft")).OK()
	in(w, "x", "true").OK()
	w.Sh("git rm -q draft; git commit -q --amend --allow-empty -m amended; git reflog expire --expire=now --all; git gc -q --prune=now").OK()
	in(w, "x", commit("work")).OK()
	w.Sh("git fsck --no-dangling; git log --format=%s nsbox/x").Prints("work\ndraft\nstart")
}

func TestRefsThatAreStoredElsewhereAreRefused(t *testing.T) {
	t.Parallel()
	w := project(t)
	const elsewhere = "git config extensions.refStorage files:///tmp/refs"
	in(w, "x", commit("one")+"; "+elsewhere, "--git", "rw").OK().Says("cannot read them")
	w.Sh(elsewhere).OK()
	in(w, "y", "true").Exits(125).Says("extensions.refStorage")
}

func TestLargeFilesAndSubmodulesArrive(t *testing.T) {
	t.Parallel()
	rig.Need(t, "git-lfs")
	w := project(t)
	w.Sh(`git lfs install >/dev/null; git lfs track -- '*.bin' >/dev/null; git add .gitattributes; ` + commit("old.bin") + `
		git init -q ../lib; (cd ../lib; ` + commit("f") + `); git submodule -q add ../lib lib; git commit -qam lib; git remote add origin ../nowhere`).OK()
	in(w, "x", commit("new.bin")+"; (cd lib; "+commit("inner")+"); git commit -qam bump").OK()
	w.Sh("git merge -q nsbox/x; git submodule -q update --no-fetch; cat new.bin lib/inner; git lfs fsck").Prints("new.bin\ninner\nGit LFS fsck OK")
	in(w, "x", "test -z \"$(ls /.nsbox/project.git/large/lfs/objects)\"", "--hide", ".git/lfs").OK()
	w.Sh("git rm -q old.bin; " + commit("mine.bin")).OK()
	in(w, "x", "git fetch -q project; git rebase -q project/HEAD; cat mine.bin").Prints("mine.bin")
	w.Sh("git commit -qm removed").OK()
	in(w, "y", "cat old.bin; ls lib; git status --short", "--from", "HEAD~4").Prints("old.bin\nf")
}

func TestFromStartsClean(t *testing.T) {
	t.Parallel()
	rig.EachGit(t, func(t *testing.T, git rig.Git) {
		w := project(t, git)
		w.Write("~/.config/git/ignore", "*.local\n")
		w.Sh("git branch old; " + commit("newer") + "; echo dirty >>a; echo 1 | tee staged mine.local; git add staged").OK()
		before := picture(w, ".")
		const state = "git status --short --branch --untracked-files=no; tail -1 a; ls -A | xargs"
		in(w, "x", state, "--from", "old").Prints("## old\n20\n.env .git .gitignore a mine.local node_modules src")
		in(w, "y", state, "--from", "HEAD~").Says("## fork-y\n20\n", "nothing changed")
		wantSame(w, ".", before)
		in(w, "x", commit("work"), "--from", "old").OK()
		w.Sh("git log --format=%s nsbox/x").Prints("work\nstart")
		in(w, "x", "true", "--from", "main").Exits(125).Says("leave out --from")
		for _, ref := range []string{"typo", "--all", "main..old", "HEAD:a"} {
			in(w, "z", "true", "--from="+ref).Exits(125).Says("is no commit")
		}
		w.Box("true", "--from", "old").Exits(125).Says("--fork")
	})
}

func TestTheReviewShowsWhatTheCommitsHold(t *testing.T) {
	t.Parallel()
	w := project(t)
	in(w, "x", "git add -A; git commit -qm 'all of it'").OK().Says("review 1 commit with `git log -p ..nsbox/x`")
	w.Nsbox("diff", "--fork", "x").OK().Says("all of it", "A uncommitted")
}

func TestWhatGitRefusesHoldsBackNoOtherCommit(t *testing.T) {
	t.Parallel()
	w := project(t)
	in(w, "bad", commit("good")+`; tree=$(printf '040000 tree %s\t.git\n' $(git rev-parse HEAD^{tree}) | git mktree)
		git branch bad $(git commit-tree -m bad $tree)`).OK().Says("hasDotgit")
	in(w, "many", commit("good")+"; seq -f 'create refs/tags/t%g HEAD' 1001 | git update-ref --stdin", "--git", "rw").OK().Says("over 1000")
	in(w, "pipe", commit("good")+"; mkfifo .git/objects/pack/pack-1.idx", "--git", "rw").OK().Says("not a plain file")
	w.Sh(arrived + "; git tag; git fsck --no-dangling").Prints("refs/remotes/nsbox/bad good\nrefs/remotes/nsbox/many good")
}

func TestANewForkHasNoHookOfAnOldOne(t *testing.T) {
	t.Parallel()
	w := project(t)
	in(w, "x", "echo exit 1 >.git/hooks/pre-commit").OK()
	in(w, "x", "test -e .git/hooks/pre-commit").OK()
	w.Nsbox("drop", "--yes", "x").OK()
	in(w, "x", "test ! -e .git/hooks/pre-commit").OK()
}

func TestDropKnowsWhatGitHasInTheProject(t *testing.T) {
	t.Parallel()
	const large = `id=$(echo 1 | sha256sum | cut -c-64); dir=.git/lfs/objects/${id::2}/${id:2:2}; mkdir -p $dir; echo 1 >$dir/$id`
	const aside = "git commit -qm aside --allow-empty; "
	for name, c := range map[string]struct{ script, asks string }{
		"daily work":  {commit("one") + "; git tag -am v1 v1; git branch side; git fetch -q project; echo 2 >>one; git stash -q; git stash drop -q; git gc -q", ""},
		"stash":       {"echo 1 >>a; git stash -q", "refs/stash"},
		"notes":       {"git notes add -m note", "refs/notes/commits"},
		"reflog":      {aside + "git reset -q HEAD~", "only a reflog"},
		"worktree":    {"git worktree add -q --detach /tmp/w; cd /tmp/w; " + aside, "HEAD of the worktree"},
		"staged":      {"echo 1 >f; git add f; rm f", "the staged f"},
		"large file":  {large, "lfs/objects"},
		"unknown":     {"echo 1 >.git/objects/plan", "objects/plan"},
		"setting":     {"git config alias.x status", "config"},
		"submodule":   {"cd lib; echo 2 >>f; git stash -q", "refs/stash in .git/modules/lib"},
		"inner clone": {"git init -q node_modules/dep", "node_modules/dep/.git"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gits := rig.Gits[:1]
			if c.asks == "" || name == "reflog" {
				gits = rig.Gits
			}
			for _, git := range gits {
				w := project(t, git)
				w.Sh("git init -q ../lib; (cd ../lib; " + commit("f") + "); git submodule -q add ../lib lib; git commit -qam lib").OK()
				in(w, "x", c.script, "--git", "rw").OK()
				if c.asks != "" {
					w.Nsbox("drop", "x").Exits(125).Says(c.asks)
					continue
				}
				w.Sh("git merge -q nsbox/x; nsbox drop x; git fsck --no-progress | grep -c 'dangling commit'").Prints("1")
			}
		})
	}
}

func TestDropAsksAboutAGuardedBoxsOwnFiles(t *testing.T) {
	t.Parallel()
	w := project(t)
	in(w, "x", "echo 1 >.git/plan").OK()
	w.Nsbox("drop", "x").Exits(125).Says("plan")
	in(w, "x", "rm .git/plan; git checkout -qb topic --track main").OK()
	w.Nsbox("drop", "x").OK()
}
