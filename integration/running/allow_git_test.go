//go:build linux

package running

import (
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestReviewOfReverts(t *testing.T) {
	t.Parallel()
	rig.Need(t, "git")
	w := rig.New(t)
	w.Sh("git init -q").OK()
	box := w.Background()
	// The first is what husky init does.
	for i, setting := range []string{"core.hooksPath .husky/_", "core.fsmonitor ./planted"} {
		box.Exec("git config " + setting).OK()
		rig.Eventually(t, "the revert", func() bool { return len(ps(w)[0].Waiting) > i })
	}
	w.Sh("git config core.hooksPath").Exits(1)
	box.Exec("echo {} | /.nsbox/bin/nsbox hook prompt").OK().Says(box.ID + `\n  core.hookspath = \".husky/_\"\n`).Omits(`\\n`) // in JSON
	w.Sh("printf 'y\\nn\\n' | nsbox allow").OK().Says(".husky/_", "./planted")
	w.Sh("git config core.hooksPath").Prints(".husky/_")
	box.Exec("git config core.hooksPath .husky/_").OK()
	box.End().OK().Says("fsmonitor").Omits("husky")
	w.Sh("git config core.hooksPath; ! git config core.fsmonitor").Prints(".husky/_")
}

func TestTheGuardWatchesAGrantedFolder(t *testing.T) {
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
	box.Exec(plant).OK()
	rig.Eventually(t, "the revert", func() bool { return len(ps(w)[0].Waiting) > 0 })
	box.End().OK().Says("fsmonitor")
	w.Sh("! git config core.fsmonitor; git config alias.mine").Prints("log")
}
