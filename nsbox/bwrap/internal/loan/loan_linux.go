// Package loan runs a Go function in a child process that has new namespaces,
// without a second start of the Go runtime.
//
// The calling thread (the lender) sleeps in the kernel while the child (the
// borrower) goes on with its stack and thread-local storage, and shares memory
// and descriptors with it. So the runtime sees one thread throughout, and the
// kernel sees a process with a single thread, as a new user namespace requires.
package loan

import (
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// loan is the memory that Run shares with the assembly.
type loan struct {
	flags, pid, errno uintptr // of clone

	all, saved uint64  //nolint:unused // signal masks
	sp, fp, lr uintptr //nolint:unused // where the borrower stopped, since Go may have moved its stack
}

// Run calls f in a child with the given CLONE_NEW flags, and returns once the
// child has exited. The caller reaps it.
//
// f may allocate, grow its stack, block and start the garbage collector. But the
// runtime does not know that f is in another process, so f must not:
//
//   - panic, exit or execute a program. The runtime would lose a thread in an
//     unknown state. If the child dies within f, this process exits with status 1.
//   - call runtime.UnlockOSThread. The runtime would then schedule other
//     goroutines, and start new threads, in the child.
//   - leave work that needs the new namespaces to another goroutine. Those run on
//     this process's threads, outside them.
//   - wait for a signal, or compute for long without a function call. Every signal
//     is blocked in the child, so the runtime cannot preempt it there.
//   - run anything untrusted. The child can write all of this process's memory.
func Run(namespaces uintptr, f func()) (pid int, err error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	parent := unix.Getpid()
	l := &loan{all: ^uint64(0), flags: namespaces | unix.CLONE_VM | unix.CLONE_VFORK | unix.CLONE_FILES | uintptr(unix.SIGCHLD)}
	lend(l)
	if l.errno != 0 {
		return 0, unix.Errno(l.errno)
	}
	// Die with the parent: without its threads, the runtime could wait for ever. These are raw
	// calls, since any other can be preempted first, and would then wait for those threads.
	_, _, errno := syscall.RawSyscall(unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0)
	if ppid, _, _ := syscall.RawSyscall(unix.SYS_GETPPID, 0, 0, 0); errno != 0 || int(ppid) != parent {
		_, _, _ = syscall.RawSyscall(unix.SYS_EXIT_GROUP, 1, 0, 0)
	}
	f()
	handBack(l)
	return int(l.pid), nil
}
