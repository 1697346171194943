//go:build linux

package git

import (
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// withTools is withView for a user who has jj, pygit2 and husky.
func withTools(t *testing.T, setup string) world {
	t.Helper()
	w := withView(t, debian, setup)
	w.AddTools()
	return w
}

func TestViewWithHusky(t *testing.T) {
	t.Parallel()
	rig.Need(t, "node")
	w := withTools(t, `repo .; mkdir .husky; echo 'echo husky ran' >.husky/pre-commit`)
	w.box(`husky; commit`).OK().Says("husky ran")
	w.accept("held") // its files, and not its setting
	w.box(`commit`).OK().Says("husky ran")
	w.host(`commit`).OK().Omits("husky ran")

	box := w.Background()
	w.host(`husky; git config alias.mine status`).OK()
	config := w.Read(".git/config")
	box.Exec(prelude + `git mine; commit`).OK().Says("husky ran")
	if box.End(); w.Read(".git/config") != config {
		t.Errorf("the user's config became\n%s", w.Read(".git/config"))
	}
}

// Lint-staged stages files from a hook, while git commit -a holds the lock of the index.
func TestViewWithAHookThatStages(t *testing.T) {
	t.Parallel()
	w := withView(t, debian, `repo .; hook .git 'echo formatted >file; git add file'`)
	w.box(`echo 2 >file; git commit -qam all`).OK().Quiet()
	w.host(`git status -s; git show HEAD:file`).Prints("formatted")
}

func TestViewWithLFS(t *testing.T) {
	t.Parallel()
	rig.Need(t, "git-lfs")
	rig.EachGit(t, func(t *testing.T, git rig.Git) {
		w := withView(t, git, `repo .; git init -q --bare ../r.git; git remote add origin file://$HOME/work/r.git`)
		w.box(`git lfs install --local; git lfs track '*.bin'; echo large >a.bin; git add .; commit; git push -q origin main`, "--rw", "../r.git").OK()
		w.box(`rm a.bin; git checkout -q a.bin; git lfs fsck >&2; cat a.bin`).Prints("large")
		w.host(`cat $(find ../r.git/lfs/objects .git/lfs/objects -type f); test ! -e .git/hooks/pre-push`).Prints("large\nlarge")
	})
}

func TestViewWithLibgit2(t *testing.T) {
	t.Parallel()
	w := withTools(t, `repo .; git gc -q`)
	w.Write("work.py", `import pygit2
repo = pygit2.Repository(".")
open("file", "w").write("2")
repo.index.add("file"); repo.index.write()
me = repo.default_signature
commit = repo.create_commit("HEAD", me, me, "inside", repo.index.write_tree(), [repo.head.target])
repo.branches.local.create("topic", repo[commit])
repo.remotes.create("origin", "https://example.com/a")
repo.config["core.fsmonitor"] = "touch ~/mark"
open("file", "w").write("3")
repo.stash(me)
repo.add_worktree("wt", "wt")
repo.compress_references()`)
	w.box(`SSL_CERT_FILE=~/tools/ssl/cacert.pem ~/tools/bin/python3 work.py`, "--ro", "~/tools").OK()
	w.host(`git fsck --no-dangling; git -C wt log -1 --format=%s topic; git remote; git show stash:file`).Prints("inside\norigin\n3")
	if w.runsPlant() {
		t.Error("the plant ran")
	}
}

func TestViewWithJJ(t *testing.T) {
	t.Parallel()
	w := withTools(t, `repo .`)
	w.box(`export JJ_USER=T JJ_EMAIL=t@example.com; jj git init --colocate; echo 2 >file; jj commit -m inside; jj bookmark set main -r @-
jj git remote add origin https://example.com/a; jj new main; jj util gc`).OK()
	w.host(`git fsck --no-dangling; git log -1 --format=%s main; git remote`).Prints("inside\norigin")
}
