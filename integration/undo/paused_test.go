//go:build linux

package undo

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestBoxThatContinuesWaitsForTheUndo(t *testing.T) {
	t.Parallel()
	w := newWorld(t, numbers)
	w.agent("echo changed >n").OK()
	const script = "echo armed; until test -e out; do sleep .01; done; head -1 n"
	shell := &running{Cmd: w.Command("bash", "-mc", `nsbox run -- bash -c "$0"; echo suspended; read; fg >/dev/null`, script), t: t}
	keyboard := w.onTerminal(shell)
	shell.await("armed")
	press(t, keyboard, "\x1a")
	shell.await("suspended\r")
	w.Write("out", "")

	// The store's lock holds the undo between its pause and its first write.
	lock, err := os.Open(w.store() + "/lock")
	rig.Check(t, err)
	defer lock.Close()
	rig.Check(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_EX))
	undo := w.start("undo", "--yes", "--session", "1", "n")
	rig.Eventually(t, "the undo to wait", func() bool {
		files := strings.Join(rig.OpenFiles(undo.Process.Pid), "\n") + "\n"
		return strings.Contains(files, "/running\n") && strings.Contains(files, "/lock\n")
	})
	press(t, keyboard, "\n")
	time.Sleep(time.Second) // for a box that does not wait to show it
	rig.Check(t, syscall.Flock(int(lock.Fd()), syscall.LOCK_UN))
	rig.Check(t, undo.Wait())
	rig.Check(t, shell.Wait())
	rig.Eventually(t, "the box's line", func() bool {
		return strings.Contains(shell.output(), "\n1\r") || strings.Contains(shell.output(), "changed")
	})
	if strings.Contains(shell.output(), "changed") {
		t.Errorf("the box ran during the undo: %q", shell.output())
	}
}

// The box's loop starts no process, so it reads the file the moment it runs again.
const readsSecret = `look() { read line 2>/dev/null <.env && echo "read $line"; }
	echo armed; until test -e out; do look; done; look; echo over`

func TestUndoShowsTheBoxNoHiddenFile(t *testing.T) {
	t.Parallel()
	w := newWorld(t, numbers)
	w.Write(".env", "secret\n")
	w.agent("true").OK()
	for range 5 {
		w.Sh("rm -f out; echo changed >.env").OK()
		box := w.start("run", "--hide", ".env", "--", "bash", "-c", readsSecret)
		box.await("armed")
		w.Nsbox("undo", "--yes", "--session", "1", ".env").OK()
		w.Sh("cat .env; touch out").Prints("secret")
		rig.Check(t, box.Wait())
		if strings.Contains(box.output(), "read secret") {
			t.Fatal("the box read the restored file")
		}
	}
}

func TestFileReplacedDuringASuspensionStaysHidden(t *testing.T) {
	t.Parallel()
	w := newWorld(t, numbers)
	w.Write(".env", "old\n")
	const script = `nsbox run --hide .env -- bash -c "$0"; sed -i s/old/secret/ .env; touch out; fg >/dev/null`
	shell := &running{Cmd: w.Command("bash", "-mc", script, readsSecret), t: t}
	keyboard := w.onTerminal(shell)
	shell.await("armed")
	press(t, keyboard, "\x1a")
	rig.Check(t, shell.Wait())
	shell.await("over\r")
	if strings.Contains(shell.output(), "read secret") {
		t.Error("the box read the new file")
	}
}

func TestUndoRefusesBesideAnUnlistedBox(t *testing.T) {
	t.Parallel()
	w := newWorld(t, numbers)
	w.agent("echo changed >n").OK()
	w.Background()
	w.Sh("chmod 500 ~/.local/state/nsbox/boxes").OK()
	unlisted := w.Background()
	w.Sh("chmod 700 ~/.local/state/nsbox/boxes").OK()
	w.Nsbox("undo", "--yes", "--session", "1").Exits(125).Says("cannot be paused")
	w.Sh("cat n").Prints("changed")
	unlisted.End().Says("will not find this box")
	w.Nsbox("undo", "--yes", "--session", "1").OK()
}
