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
		rig.Missing(w.T, "root", "loop devices")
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

// fill leaves no block and no room for a file.
const fill = `fill() { mkdir $1/fill; for size in 64M 4M 256K 16K 4K 1K; do
while fallocate -l $size $1/fill/$((++n)); do :; done; rm -f $1/fill/$n; done
while echo >$1/fill/$((++n)); do :; done; } 2>/dev/null
`

func TestFullDisk(t *testing.T) {
	t.Parallel()
	for _, mkfs := range []string{"mkfs.ext4 -q -m0", "mkfs.xfs -q"} {
		// The disk holds the repository, the box's own part of it, or both.
		for _, disk := range []string{"~/work", "~/.local", "~"} {
			t.Run(mkfs[5:8]+" "+disk, func(t *testing.T) {
				t.Parallel()
				w := world{rig.New(t)}
				w.NeedFuse()
				w.smallDisk(disk, mkfs)
				w.Mkdir(".")
				w.host(`git config --global user.name T; git config --global user.email t@example.com; repo .; git config alias.mine status`).OK()
				before := w.Read(".git/config")

				box := w.Background()
				w.host(fill + `fill ` + disk).OK()
				box.Exec(prelude + `set +e; monitor .git/config; hook .git :; git branch topic; git reset; commit; true`).OK().Says("No space left")
				w.host(`rm -r ` + disk + `/fill; git fsck --no-dangling; find .git -name '*.lock' -o -name '.nsbox*'`).Prints("")
				box.Exec(prelude + `commit inside`).OK()
				if box.End().OK(); w.Read(".git/config") != before {
					t.Errorf("the config is now %q", w.Read(".git/config"))
				}
			})
		}
	}
}

func TestPrivateWorkWaitsForRoom(t *testing.T) {
	t.Parallel()
	w := world{rig.New(t)}
	w.WithoutFuse()
	w.smallDisk("~/work", "mkfs.ext4 -q -m0")
	w.Mkdir(".")
	w.host(`git config --global user.name T; git config --global user.email t@example.com; repo .`).OK()
	box := w.Background()
	box.Exec(prelude + `commit inside`).OK()
	w.host(fill + `fill ~/work`).OK()
	box.End().OK().Says("the next box here brings it home").Omits("is kept in")
	w.host(`rm -r ~/work/fill`).OK()
	w.box(`true`).OK()
	w.host(`git log -1 --format=%s`).Prints("inside")
}
