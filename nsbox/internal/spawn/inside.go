//go:build linux

package spawn

import (
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/vfork"
)

// Inside calls f in a short-lived child that has new namespaces, and this
// process's memory and descriptors. It saves a second start of the Go runtime.
// f must run nothing untrusted, since the child can write this process's memory.
// The caller reaps the child.
func Inside(namespaces uintptr, f func()) (pid int, err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	parent := unix.Getpid()
	loan := vfork.Loan{Flags: namespaces | uintptr(unix.SIGCHLD)}
	loan.Run(func() {
		// Without the parent's other threads, the runtime could wait for ever.
		if unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0) != nil || unix.Getppid() != parent {
			unix.Exit(1)
		}
		f()
	})
	if loan.Errno != 0 {
		return 0, &Error{StepClone, unix.Errno(loan.Errno)}
	}
	return int(loan.Pid), nil
}
