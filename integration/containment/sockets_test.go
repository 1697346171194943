//go:build linux

package containment

import (
	"os"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
	"github.com/nsbox/nsbox/nsbox"
)

// serve listens on a socket of the host's that the user may use, and returns the script that connects.
func (w world) serve(path string) string {
	script := listen(w.T.(*testing.T), "unix", w.Path(path))
	rig.Check(w.T, os.Chmod(w.Path(path), 0o777))
	return script
}

func eachNesting(t *testing.T, test func(w world, nested string)) {
	for _, nested := range []string{"--nested=false", "--nested"} {
		t.Run(nested, func(t *testing.T) { test(newUser(t), nested) })
	}
}

func TestSocketsInMountedFoldersAreClosed(t *testing.T) {
	eachNesting(t, func(w world, nested string) {
		w.AddPath(w.Mkdir("~/bin"))
		w.Mkdir("deep/er")
		w.Symlink(w.Mkdir("~/data"), "~/link")
		for _, path := range []string{"a b.sock", "deep/er/s", "~/bin/s", "~/link/s"} {
			w.serve(path)
		}
		w.serve("before")
		w.outside("mv before renamed").OK()
		rig.Need(w.T, "socat")
		w.background("socat", "UNIX-LISTEN:relative,fork", "/dev/null")
		w.await("relative")
		for _, path := range []string{"a b.sock", "deep/er/s", "~/data/s", "renamed", "relative"} {
			w.refuses("probe connect unix '"+w.Path(path)+"'", "permission denied", nested, "--ro", "~/data", "--net", "none")
		}
		w.refuses("probe connect unix "+w.Path("~/bin/s"), "dial unix", nested)
		w.Nsbox("why", "deep/er/s").OK().Says("closed", "--ro")
		w.inside("probe talk-to-self own; probe talk-to-self /tmp/own; nsbox why /usr", nested).OK().Says("read-only")
	})
}

func TestNamedSocketsStayOpen(t *testing.T) {
	eachNesting(t, func(w world, nested string) {
		w.Mkdir("~/run")
		inProject, outside, beside := w.serve("s"), w.serve("~/run/s"), w.serve("~/run/other")
		w.inside(inProject+"; "+outside, nested, "--rw", "s", "--ro", "~/run/s").OK()
		w.refuses(beside, "permission denied", nested, "--ro", "~/run", "--ro", "~/run/s")
		if !rig.KernelAtLeast(5, 12) {
			return
		}
		w.Mkdir("~/more")
		inFolder := w.serve("~/more/s")
		box := w.Background(nested, "--ro", rig.Self(w.T))
		connect := func(script string) rig.Result { return box.Exec(w.bash(script)[2]) }
		connect(inProject).Fails("permission denied")
		w.Nsbox("allow", "--ro", "s", "--ro", "~/run/s", "--ro", "~/more").OK()
		connect(inProject).OK()
		connect(outside).OK()
		connect(inFolder).Fails("permission denied")
	})
}

func TestLaterSocketsAreClosed(t *testing.T) {
	if !nsbox.Supported().LaterSockets {
		t.Skip("this kernel's Landlock is too old")
	}
	w := newUser(t)
	box := w.Background("--ro", rig.Self(t))
	script := w.serve("late")
	box.Exec(w.bash(script)[2]).Fails("permission denied")
	w.outside(script).OK()
}
