//go:build linux

package running

import (
	"path/filepath"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// resting counts the supervisor's pollers that rest on inotify.
func resting(box *rig.Background) (count int) {
	for _, target := range rig.OpenFiles(box.Cmd.Process.Pid) {
		if target == "anon_inode:inotify" {
			count++
		}
	}
	return count
}

// awaitRest waits until the git guard rests. The watch on hidden files always does.
func awaitRest(t *testing.T, box *rig.Background) {
	if !rig.RealRoot() {
		rig.Missing(t, "root, to read the supervisor's descriptors")
	}
	rig.Eventually(t, "the supervisor to rest", func() bool { return resting(box) == 2 })
}

// A rest watches only the paths from before the grant.
func TestGrantEndsTheRest(t *testing.T) {
	t.Parallel()
	rig.Need(t, "git")
	w := rig.New(t)
	w.Sh("git init -q; echo secret >.env; mkdir ~/more").OK()
	box := w.Background("--hide", ".env")
	awaitRest(t, box)
	w.Nsbox("allow", "--rw", w.Path("~/more")).OK()
	rig.Eventually(t, "the guard's rest to end", func() bool { return resting(box) == 1 })
	box.End().OK()
}

func TestIdleBoxIsStillGuarded(t *testing.T) {
	t.Parallel()
	rig.Need(t, "git", "python3")
	w := rig.New(t)
	w.Sh("git init -q; git config core.editor mine; echo old >.env").OK()
	// The kernel reports no write through a mapping.
	box := w.BackgroundOf(rig.Binary, `mkfifo /tmp/go; python3 -c '
import mmap
file = open(".git/config", "r+b")
config = mmap.mmap(file.fileno(), 0)
open("/tmp/go").read()
at = config.find(b"mine")
config[at:at + 4] = b"evil"
open("/tmp/go").read()' &`, "--hide", ".env")
	isMine := func() bool { return w.Sh("git config core.editor").OK().Stdout == "mine\n" }

	awaitRest(t, box)
	box.Exec(": >/tmp/go").OK()
	rig.Eventually(t, "the write through a mapping to be found", func() bool {
		kept, _ := filepath.Glob(w.Path("~/.local/state/nsbox/git/kept/*/*"))
		return len(kept) > 0 && isMine()
	})

	awaitRest(t, box)
	box.Exec("git config core.editor evil").OK()
	w.Sh("sed -i s/old/new/ .env").OK()
	rig.Eventually(t, "both to be put right", func() bool { return isMine() && box.Exec("cat .env").Status != 0 })
	box.End().OK().Says("changed core.editor")
}
