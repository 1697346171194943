//go:build linux

package running

import (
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

// awaitRest waits until the watch on hidden files rests.
func awaitRest(t *testing.T, box *rig.Background) {
	if !rig.RealRoot() {
		rig.Missing(t, "root") // to read the supervisor's descriptors
	}
	rig.Eventually(t, "the supervisor to rest", func() bool { return resting(box) == 1 })
}

func TestIdleBoxStillHidesAReplacedFile(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write(".env", "old")
	box := w.Background("--hide", ".env")
	awaitRest(t, box)
	w.Sh("sed -i s/old/new/ .env").OK()
	rig.Eventually(t, "the new file to be hidden", func() bool { return box.Exec("cat .env").Status != 0 })
	box.End().OK()
}
