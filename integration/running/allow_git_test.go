//go:build linux

package running

import (
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestReviewOfGitSettings(t *testing.T) {
	t.Parallel()
	rig.Need(t, "git")
	w := rig.New(t)
	w.Sh("git init -q").OK()
	box := w.Background()
	// The first is what husky init does.
	box.Exec("git config core.hooksPath .husky/_; git config core.fsmonitor ./planted").OK()
	w.Sh("git config core.hooksPath").Exits(1)
	w.Sh("printf 'n\\ny\\n' | nsbox allow").OK().Says(".husky/_", "./planted")
	w.Sh("git config core.hooksPath").Prints(".husky/_")
	box.Exec("git config core.hooksPath .husky/_").OK()
	box.End().OK().Quiet()
	w.Sh("git config core.hooksPath; ! git config core.fsmonitor").Prints(".husky/_")
}

func TestAnIncludedConfigInAGrantedFolderIsReadOnly(t *testing.T) {
	t.Parallel()
	rig.Need(t, "git")
	w := rig.New(t)
	w.Write("~/shared/git.conf", "[alias]\nmine = log\n")
	w.Sh("git init -q; git config include.path ~/shared/git.conf").OK()
	plant := "git config -f ~/shared/git.conf core.fsmonitor ./planted"
	w.Box(plant+"; git config core.fsmonitor", "--git", "rw", "--rw", "~/shared").Prints("./planted")
	w.Sh("git config -f ~/shared/git.conf --unset core.fsmonitor").OK()

	box := w.Background()
	w.Nsbox("allow", "--rw", "~/shared").OK()
	box.Exec(plant).Fails("busy")
	box.End().OK()
	w.Sh("! git config core.fsmonitor; git config alias.mine").Prints("log")
}
