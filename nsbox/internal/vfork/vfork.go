// Package vfork runs a list of system calls in a new process that shares the
// caller's memory, so its cost does not grow with the caller's heap.
//
// The child is a loop in assembly (run_linux_*.s). It has none of the runtime's
// other threads, and the stack that it finds is its parent's. So:
//
//   - It runs no Go code. It must not allocate, take a lock that another thread
//     may have held at the clone, or grow the stack.
//   - It keeps its state in registers and in the [Job], and never writes the stack.
//   - It starts with every signal blocked, since a Go signal handler must not run
//     in it. A list must reset the handlers before it unblocks signals.
//   - Each address in a [Call] must be of memory that is alive and cannot move
//     until the child is done: the heap or a mapping, never a goroutine's stack.
//   - What it writes, the parent sees. A list may write only what was set aside for it.
package vfork

// Call is one system call.
type Call struct {
	Trap uintptr
	Args [6]uintptr

	// Result, if set, receives the call's result, so that a later call can
	// take it as an argument.
	Result *uintptr

	// Else, unless it is zero, is how far to move in the list if the call fails.
	// So 1 makes a call optional.
	Else int
}

// Compare is a Trap that makes no system call. It fails with ESTALE unless the
// word at the address Args[0] equals Args[1].
const Compare = ^uintptr(0)

// Load is a Trap that makes no system call. Its result is the word at the address Args[0].
const Load = ^uintptr(1)

// Job is the memory that parent and child share.
type Job struct {
	// Flags are clone's flags.
	Flags uintptr

	// Calls run in order, with every signal blocked. The child exits with
	// status 127 at the first failure, or at the end of the list.
	Calls []Call

	Pid   uintptr // zero if clone failed
	Pidfd int32   // set under CLONE_PIDFD
	Done  uintptr // the number of calls that the child got past
	Errno uintptr // of clone, or of Calls[Done]

	// Caught holds the index and the errno of the last system call that took its Else.
	Caught [2]uintptr

	all, saved uint64 //nolint:unused // signal masks, for the assembly
}

// Run starts the child. With CLONE_VM and CLONE_VFORK, it returns when the child
// has executed a program or exited. Without them it returns at once, and the child
// touches only the job, what its calls point at, and [Code]. The caller reaps it.
func (j *Job) Run() {
	j.all = ^uint64(0)
	run(j)
}

// Code returns a range of addresses that holds the instructions of a child.
func Code() (start, end uintptr) { return code(), code() + 1024 }

// EarlyFileLimit is RLIMIT_NOFILE, soft and hard, as it was when this package was
// initialised. The package imports nothing, so that is usually, but not always,
// before package syscall raises the limit.
var EarlyFileLimit [2]uint64

func init() { getNofile(&EarlyFileLimit) }
