package loan

import (
	"os"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/spawn"
)

func deepPid(depth int) int {
	var frame [1024]byte
	if depth == 0 {
		return unix.Getpid()
	}
	return deepPid(depth-1) + int(frame[depth%len(frame)])
}

// The runtime must not notice the loan, even when it moves the stack, collects,
// parks the thread or starts others meanwhile.
func TestRunIsAnotherProcessInTheSameRuntime(t *testing.T) {
	for range 20 {
		var inside, beside int
		pid, err := Run(unix.CLONE_NEWUSER, func() {
			inside = deepPid(2000)
			runtime.GC()
			done := make(chan int)
			go func() {
				runtime.LockOSThread() // the thread ends with it, so new ones are needed
				time.Sleep(time.Millisecond)
				done <- os.Getpid()
			}()
			beside = <-done
		})
		if err != nil {
			t.Fatal(err)
		}
		if status := spawn.Reap(pid); status != 0 || inside != pid || pid == os.Getpid() || beside != os.Getpid() {
			t.Fatalf("status %d; child %d saw PID %d; parent %d's goroutine saw %d", status, pid, inside, os.Getpid(), beside)
		}
	}
}
