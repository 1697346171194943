package hostgit

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/bin:/bin", "HOME=" + dir, "EMAIL=t@example.com", "GIT_AUTHOR_NAME=t", "GIT_COMMITTER_NAME=t"}
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, out)
	}
	return string(out)
}

func TestRepositoryRunsNothing(t *testing.T) {
	dir := must(filepath.EvalSymlinks(t.TempDir()))
	sh(t, dir, `git init -q; echo 1 >file; echo '* filter=x' >.gitattributes
		printf '#!/bin/sh\ntouch ran-hook\n' >.git/hooks/post-commit; chmod +x .git/hooks/post-commit
		git config filter.x.clean 'touch ran-filter; cat'; git config core.fsmonitor 'touch ran-monitor; false'`)
	box := must(must(Find("", dir)).Start(t.Context(), Folder{Path: dir, Writable: true}, Folder{Path: dir + "/.git", Writable: true, GitDir: true}))
	defer box.Close()
	must(box.Run(t.Context(), Command{Args: []string{"-C", dir, "add", "."}}))
	must(box.Run(t.Context(), Command{Args: []string{"-C", dir, "commit", "-qF-"}, Input: "boxed"}))
	if got := sh(t, dir, `ls; git log --format=%s`); got != "file\nboxed\n" {
		t.Errorf("in the box: %q", got)
	}
	if got := sh(t, dir, `echo 2 >file; git commit -qam plain; ls`); got != "file\nran-filter\nran-hook\nran-monitor\n" {
		t.Errorf("without the box: %q", got)
	}
}

func TestOnlyTheNamedFolders(t *testing.T) {
	dir := must(filepath.EvalSymlinks(t.TempDir()))
	sh(t, dir, `git init -q --bare shown; git init -q --bare other`)
	box := must(must(Find("")).Start(t.Context(), Folder{Path: dir + "/shown", GitDir: true}))
	defer box.Close()
	must(box.Run(t.Context(), Command{Args: []string{"--git-dir", dir + "/shown", "symbolic-ref", "HEAD"}}))
	for name, want := range map[string]string{"shown": "Read-only", "other": "not a git repository"} {
		_, err := box.Run(t.Context(), Command{Args: []string{"--git-dir", dir + "/" + name, "symbolic-ref", "HEAD", "refs/heads/x"}})
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", name, err, want)
		}
	}
}

func TestGitIsNotStartedOnAFIFO(t *testing.T) {
	for _, name := range []string{"HEAD", "commondir", "config", "packed-refs"} {
		dir := must(filepath.EvalSymlinks(t.TempDir()))
		sh(t, dir, `git init -q; git config --global core.excludesFile /users; rm -f .git/`+name+`; mkfifo .git/`+name)
		git := must(Find(""))
		if box, err := git.Start(t.Context(), Folder{Path: dir + "/.git", GitDir: true}); err == nil {
			box.Close()
			t.Errorf("%s: git may run", name)
		}
		trace := filepath.Join(dir, "trace")
		if got := git.Setting([]string{"HOME=" + dir, "GIT_TRACE2=" + trace}, dir, []string{dir + "/.git"}, "core.excludesFile"); got != "/users" {
			t.Errorf("%s: the user's setting is %q", name, got)
		}
		if runs := string(must(os.ReadFile(trace))); strings.Contains(runs, "-C "+dir) {
			t.Errorf("%s: git ran in the repository:\n%s", name, runs)
		}
	}
}

func TestFindPassesOverWhatABoxCouldWrite(t *testing.T) {
	dir := must(filepath.EvalSymlinks(t.TempDir()))
	sh(t, dir, `mkdir -p project/bin linked script; cp /bin/true project/bin/git; ln -s ../project/bin/git linked
		echo '#!/bin/sh' >script/git; chmod +x script/git`)
	path := strings.Join([]string{dir + "/script", dir + "/linked", dir + "/project/bin", "."}, string(os.PathListSeparator))
	if got := must(Find(path, dir+"/project")).program; got != "/usr/bin/git" {
		t.Errorf("found %s", got)
	}
	if got := must(Find(path)).program; got != dir+"/project/bin/git" {
		t.Errorf("with nothing writable, found %s", got)
	}
}
