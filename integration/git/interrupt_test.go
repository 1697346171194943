//go:build linux

package git

import (
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestSignalWhileWaitingForTheGuardsLock(t *testing.T) {
	t.Parallel()
	// A shell leaves its loop only if the command died of SIGINT itself.
	for sig, end := range map[syscall.Signal]string{syscall.SIGINT: "signal: interrupt", syscall.SIGTERM: "exit status 143"} {
		t.Run(sig.String(), func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, `repo .`, ".")
			w.box(`true`).OK()
			lock, err := os.Open(w.Path("~/.local/state/nsbox/git/sessions"))
			rig.Check(t, err)
			defer lock.Close()
			rig.Check(t, unix.Flock(int(lock.Fd()), unix.LOCK_EX))

			var stderr strings.Builder
			waiting := w.Command(rig.Binary, "run", "touch", "ran")
			waiting.Stderr = &stderr
			rig.Check(t, waiting.Start())
			rig.Eventually(t, "the start to reach the lock", func() bool { return slices.Contains(rig.OpenFiles(waiting.Process.Pid), lock.Name()) })
			rig.Check(t, waiting.Process.Signal(sig))
			// The lock is still held, so an nsbox that waits on ends with an error about it.
			_ = waiting.Wait() // the status is the result
			if waiting.ProcessState.String() != end || stderr.Len() > 0 || w.Exists("ran") {
				t.Fatalf("nsbox ended with %v and said %q; the command ran: %v", waiting.ProcessState, &stderr, w.Exists("ran"))
			}

			rig.Check(t, unix.Flock(int(lock.Fd()), unix.LOCK_UN))
			w.box(`touch ran`).OK().Quiet()
		})
	}
}
