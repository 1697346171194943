//go:build linux

package rig

import (
	"os"
	"path/filepath"
	"testing"
)

// gitVar names the folder that the newest git is installed in. The Makefile sets it, and `make test-full` fills the folder.
const gitVar = "NSBOX_TEST_GIT"

// newestGit is where that folder appears on the throwaway host, whose users may be unable to reach the checkout.
const newestGit = Base + "/git"

// A Git is a version of git, and a way to store refs.
type Git struct {
	Name             string
	Newest, Reftable bool
}

// Gits are the ones that tests run with. Debian 12's has no reftable.
var Gits = []Git{{"debian", false, false}, {"newest", true, false}, {"reftable", true, true}}

// EachGit runs a parallel subtest for each of Gits. Pass its argument to [World.UseGit].
func EachGit(t *testing.T, test func(*testing.T, Git)) {
	t.Helper()
	// Reftable needs the newest git, so the small run tries both versions too.
	for _, git := range Size([]Git{Gits[0], Gits[2]}, Gits) {
		t.Run(git.Name, func(t *testing.T) {
			t.Parallel()
			test(t, git)
		})
	}
}

// UseGit makes later commands, in boxes too, run that git. Repositories made outside a box store refs in its way.
func (w *World) UseGit(git Git) {
	w.T.Helper()
	Need(w.T, "git")
	if !git.Newest {
		return
	}
	if !w.Exists(newestGit + "/bin/git") {
		Missing(w.T, "the newest git")
	}
	// Git has the path of its install compiled in.
	w.Setenv("GIT_EXEC_PATH", newestGit+"/libexec/git-core")
	w.Setenv("GIT_TEMPLATE_DIR", newestGit+"/share/git-core/templates")
	w.AddPath(newestGit + "/bin")
	if git.Reftable {
		w.Setenv("GIT_DEFAULT_REF_FORMAT", "reftable")
	}
}

func showNewestGit() error {
	install := os.Getenv(gitVar)
	if _, err := os.Stat(filepath.Join(install, "bin", "git")); install == "" || err != nil {
		return nil //nolint:nilerr // the tests that need it say so
	}
	return mirror(install, newestGit, os.ModeDir)
}
