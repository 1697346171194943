//go:build linux

package undo

import (
	"fmt"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestNewFilesStayWhileSomethingIsMissing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `seq 400000 >data.csv; echo 1 >a`)
	w.Write(config, `max-file-size = "1M"`)
	w.agent(`gzip data.csv; echo 2 >a`).OK()
	w.Nsbox("undo", "--yes").OK().Says("keep     data.csv.gz", "nsbox undo --session 1 data.csv.gz")
	w.Sh(`cat a; zcat data.csv.gz | tail -1`).Prints("1\n400000")
	w.Sh(`nsbox undo --session 1 data.csv.gz --yes >&2; ls`).Prints("a")
}

func (w world) mount(source, path, kind string, flags uintptr, options string) (unmount func()) {
	w.T.Helper()
	dir := w.Mkdir(path)
	rig.Check(w.T, unix.Mount(source, dir, kind, flags, options))
	unmount = func() { _ = unix.Unmount(dir, unix.MNT_DETACH) } // it may be gone already
	w.T.Cleanup(unmount)
	return unmount
}

func TestUndoStaysOutOfNewMounts(t *testing.T) {
	w := newWorld(t, `mkdir covered ~/drive; echo 1 | tee a covered/under ~/drive/photo`)
	w.mount("tmpfs", "volume", "tmpfs", 0, "mode=777")
	unplug := w.mount("tmpfs", "unplugged", "tmpfs", 0, "mode=777")
	w.Sh(`echo 1 | tee volume/data unplugged/data`).OK()
	w.agent(`rm a volume/data`).OK()
	unplug()
	w.mount(w.Path("~/drive"), "new/bind", "", unix.MS_BIND, "")
	w.mount("tmpfs", "covered", "tmpfs", 0, "mode=777")
	w.Write("covered/film", "")
	w.Nsbox("undo", "--yes").OK().Says("leave    new/bind/ (another file system)")
	w.Sh(`find . -type f | sort`).Prints("./a\n./covered/film\n./new/bind/photo\n./volume/data")
}

func TestDeadMountIsLeftOut(t *testing.T) {
	w := newWorld(t, `echo 1 >a`)
	device, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		t.Skip("this host has no FUSE: ", err)
	}
	w.mount("dead", "remote", "fuse", 0, fmt.Sprintf("fd=%d,rootmode=40000,user_id=%d,group_id=%[2]d", device, w.UID))
	unix.Close(device)
	w.Sh(`ls remote`).Fails("not connected")
	w.agent(`rm a`).OK().Says(`leaves out "remote"`)
	w.Sh(`nsbox undo --yes >&2; cat a`).Prints("1")
}

func TestTrackedFilesAreRecordedAnywhere(t *testing.T) {
	t.Parallel()
	w := newWorld(t, repository+`; mkdir -p node_modules/patched; echo 1 >node_modules/patched/index.js; git add node_modules`)
	w.agent(`echo 2 >node_modules/patched/index.js`).OK().Says("1 file changed")
	w.Sh(`nsbox undo --yes >&2; cat node_modules/patched/index.js`).Prints("1")
}

func TestReplacedFolderIsNamed(t *testing.T) {
	t.Parallel()
	const venv = `mkdir -p .venv/bin; touch .venv/pyvenv.cfg`
	w := newWorld(t, venv+`; mkdir -p node_modules/old`)
	w.agent(`mkdir node_modules/new .venv/lib`).OK().Quiet()
	for _, script := range []string{`rm -r .venv; ` + venv, `rm -r .venv/*; ` + venv, `rm -r .venv`} {
		w.agent(script).OK().Says(`not in the snapshot: ".venv"`).Omits("node_modules")
	}
}
