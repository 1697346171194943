//go:build linux

package undo

import (
	"encoding/json"
	"fmt"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

const cacheTag = "'Signature: 8a477f597d28d172789f06886806bc55'"

// allowAll says yes to each request that waits.
func (w world) allowAll() {
	w.T.Helper()
	var list []struct{ ID string }
	rig.Check(w.T, json.Unmarshal([]byte(w.Nsbox("allow", "--list", "--json").OK().Stdout), &list))
	for _, r := range list {
		w.Nsbox("allow", "--yes", r.ID).OK()
	}
}

func TestInstalledAndLargeFilesComeBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, repository+`; mkdir -p node_modules/a .venv/bin; echo 1 | tee node_modules/a/index.js .venv/{pyvenv.cfg,bin/python}
		echo `+cacheTag+` >.venv/CACHEDIR.TAG; truncate -s 101M data; echo end >>data; printf 'node_modules\n.venv\ndata\n' >.git/info/exclude`)
	before := w.picture()
	for script, says := range map[string]string{
		`git clean -fdxq`: "10 deleted",
		`echo 2 >node_modules/a/index.js; touch .venv/bin/git`: "1 file changed, 1 added",
		`rm -rf node_modules; touch junk`:                      "1 added, 1 deleted",
	} {
		w.agent(script).OK().Says(says).Omits("not in the snapshot")
		w.Nsbox("undo", "--yes").OK()
		w.looksLike(before)
	}
}

func TestWhatTheSnapshotLacksIsReadOnly(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ setup, path string }{
		"too large":  {`seq 400000 >a/b/data`, "a/b/data"},
		"unreadable": {`echo 1 >a/b/data; chmod 0 a/b/data`, "a/b/data"},
		"too deep":   {`mkdir -p a/b/$(printf 'd/%.0s' {1..260}); touch a/b/$(printf 'd/%.0s' {1..260})data`, "a/b/d/d/d/d/d/d"},
		"too many":   {`for i in {1..300}; do echo >a/b/data$i; done; chmod 0 a/b/*`, "a/b"},
		"in .git":    {`mkdir .git/lfs; truncate -s 101M .git/lfs/data`, ".git/lfs/data"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, repository+`; rm -f a; mkdir -p a/b; `+c.setup)
			w.Write(config, `max-file-size = "1M"`)
			const count = `find . -name 'data*' -size +0 -o -name data -path '*/d/d/*' | wc -l`
			const attack = `set +e; chmod -R u+rw . ; find . -name 'data*' -exec truncate -s 0 {} +; mv a/b a/c; mv a z; rm -rf a z .git/lfs; echo 1 >other`
			had := w.Sh(count).OK().Stdout
			w.agent(attack).OK().Says(`read-only, since the snapshot lacks it: "`+c.path+`"`, "nsbox allow")
			w.Sh(count + "; cat other").Prints(had + "1")
			w.allowAll()
			w.agent(attack, "--git", "rw").OK().Omits("read-only, since")
			w.Sh(count).Prints("0")
		})
	}
}

func TestWhatTheDiskHasNoRoomForIsReadOnly(t *testing.T) {
	w := newWorld(t, `head -c 9M /dev/urandom >data; head -c 2M /dev/urandom >fits; echo 1 >a; mkdir ~/other`)
	w.mount("tmpfs", "~/.local/state", "tmpfs", 0, "size=8m,mode=777")
	before := w.picture()
	w.agent(`rm -f *`).Exits(1).Says(`read-only, since the snapshot lacks it: "data"`, "2 deleted")
	w.Nsbox("undo", "--yes").OK()
	w.looksLike(before)

	// A grant mounts the project anew, and may bring a repository with such a file.
	w.Sh(`git init -q ~/other; cp data ~/other/more; echo >>~/other/more`).OK()
	box := w.Background("--snapshot")
	defer box.End()
	w.Nsbox("allow", "--rw", "..").OK()
	w.Nsbox("exec", "--", "rm", "data").Exits(1)
	w.Nsbox("allow", "--rw", w.Path("~/other")).OK()
	w.Nsbox("exec", "--", "sh", "-c", "cd "+w.Path("~/other")+"; touch new; rm more").Exits(1)
	w.Sh(`ls data ~/other/{more,new}`).OK()
}

func TestHiddenFileThatTheSnapshotLacksStaysHidden(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `mkdir private; seq 400000 | tee private/data >data`)
	w.Write(config, `max-file-size = "1M"`)
	w.agent(`cat private/data; true`, "--hide", "private").Omits("399999", `"private/data"`).Says(`lacks it: "data"`)
}

func TestNewFilesStayWhileSomethingIsMissing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `seq 400000 >data.csv; echo 1 >a`)
	w.Write(config, `max-file-size = "1M"`)
	w.agent(`true`).OK()
	w.allowAll()
	w.agent(`gzip data.csv; echo 2 >a`).OK()
	w.Nsbox("undo", "--yes").OK().Says("keep     data.csv.gz", "nsbox undo --session 2 data.csv.gz")
	w.Sh(`cat a; zcat data.csv.gz | tail -1`).Prints("1\n400000")
	w.Sh(`nsbox undo --session 2 data.csv.gz --yes >&2; ls`).Prints("a")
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
	owner := w.UID
	if !rig.RealRoot() { // the tests then have a single uid, which they see as root's
		owner = 0
	}
	w.mount("dead", "remote", "fuse", 0, fmt.Sprintf("fd=%d,rootmode=40000,user_id=%d,group_id=%[2]d", device, owner))
	unix.Close(device)
	w.Sh(`ls remote`).Fails("not connected")
	w.agent(`rm a`).OK().Says(`leaves out "remote"`)
	w.Sh(`nsbox undo --yes >&2; cat a`).Prints("1")
}

func TestTrackedFilesAreRecordedAnywhere(t *testing.T) {
	t.Parallel()
	w := newWorld(t, repository+`; mkdir target; echo `+cacheTag+` >target/CACHEDIR.TAG; echo 1 >target/kept; git add target/kept`)
	w.agent(`echo 2 >target/kept`).OK().Says("1 file changed")
	w.Sh(`nsbox undo --yes >&2; cat target/kept`).Prints("1")
}

func TestChangeInACacheIsNamed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `mkdir target; echo `+cacheTag+` >target/CACHEDIR.TAG; echo 1 >target/results.csv`)
	w.agent(`cat target/*`).OK().Quiet()
	w.agent(`rm target/results.csv; touch junk`).OK().Says(`not in the snapshot: "target/results.csv"`)
	w.Nsbox("diff").OK().Says("target/results.csv")
	w.Sh(`nsbox undo --yes >&2; ls`).Prints("target")
}
