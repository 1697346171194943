//go:build linux

package git

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// smallDisk mounts a new file system of the user's. Its loop device goes with
// the mount, and the mount with the tests' namespace, however they end.
func (w world) smallDisk(path, mkfs string) {
	w.T.Helper()
	command := strings.Fields(mkfs)
	rig.Need(w.T, command[0])
	if !rig.RealRoot() || !w.Exists("/dev/loop-control") {
		rig.Missing(w.T, "root and loop devices")
	}
	image, path := w.Write(w.Root+"/disk", ""), w.Mkdir(path)
	size := int64(8 << 20)
	if command[0] == "mkfs.xfs" {
		size = 300 << 20 // its minimum
	}
	rig.Check(w.T, os.Truncate(image, size))
	for _, args := range [][]string{append(command, image), {"mount", "-o", "loop", image, path}} {
		if out, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
			w.T.Fatalf("%v: %v\n%s", args, err, out)
		}
	}
	w.T.Cleanup(func() { rig.Check(w.T, unix.Unmount(path, unix.MNT_DETACH)) })
	rig.Check(w.T, os.Chown(path, w.UID, w.UID))
}

// fill leaves no block and no room for a file. The plant is then written into the config's own block.
const fill = `fill() { mkdir $1/fill; for size in 64M 4M 256K 16K 4K 1K; do
while fallocate -l $size $1/fill/$((++n)); do :; done; rm -f $1/fill/$n; done
while echo >$1/fill/$((++n)); do :; done; } 2>/dev/null
plant() { printf '[core]\nfsmonitor="%s"\n' "$EVIL" >>.git/config; }
`

func TestFullDisk(t *testing.T) {
	t.Parallel()
	for _, mkfs := range []string{"mkfs.ext4 -q -m0", "mkfs.xfs -q"} {
		// The disk holds the config, the guard's record and copies, or both.
		for _, disk := range []string{"~/work", "~/.local", "~"} {
			t.Run(mkfs[5:8]+" "+disk, func(t *testing.T) {
				t.Parallel()
				w := world{rig.New(t)}
				w.smallDisk(disk, mkfs)
				w.Mkdir(".")
				w.host(`git config --global user.name T; git config --global user.email t@example.com; repo .; git config alias.mine status`).OK()
				before := w.Read(".git/config")

				box := w.BackgroundOf(rig.Binary, prelude+fill+`touch wait planting; (while test -e wait; do sleep .02; done; plant; rm planting) >&2 &`)
				w.host(fill + `fill ` + disk + `; rm wait`).OK()
				rig.Eventually(t, "the plant", func() bool { return !w.Exists("planting") })
				box.End().Says("reverted", "changed core.fsmonitor")
				if now := w.Read(".git/config"); now != before {
					t.Errorf("the config is now %q", now)
				}
			})
		}
	}
}

// A config with a second name is not written in place, so on a full disk it cannot be repaired.
func TestBoxIsPausedWhileARepairFails(t *testing.T) {
	t.Parallel()
	w := world{rig.New(t)}
	w.smallDisk("~/work", "mkfs.ext4 -q -m0")
	w.Mkdir(".")
	w.host(`git init -q; ln .git/config second`).OK()
	w.host(`nsbox run -- bash -c '`+strings.ReplaceAll(prelude+fill, "'", `'\''`)+`fill .; plant
while grep -q fsmonitor .git/config; do sleep .02; done; echo went on' 2>~/said &
for i in $(seq 3000); do grep -q 'box is paused' ~/said && break; sleep .02; done
grep -c fsmonitor .git/config; rm -r fill; wait $!; cat ~/said >&2`).Prints("1\nwent on").Says("box is paused", "no space left", "reverted")
}
