//go:build linux

package undo

import (
	"fmt"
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
		files := w.Sh(fmt.Sprintf("readlink /proc/%d/fd/*", undo.Process.Pid)).Stdout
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
