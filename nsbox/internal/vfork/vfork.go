// Package vfork runs a list of system calls in a new process that borrows the
// caller's memory. The child runs no Go code, so this is safe in any program,
// and its cost does not grow with the caller's heap.
//
// The package imports nothing, so that it is initialised before package
// syscall: see [StartNofile].
package vfork

// Call is one system call.
type Call struct {
	Trap uintptr
	Args [6]uintptr

	// Result, if set, receives the call's result, so that a later call can
	// take it as an argument.
	Result *uintptr

	// Optional lets the list go on if the call fails.
	Optional bool
}

// Compare is a Trap that makes no system call. It fails with ESTALE unless the
// word at the address Args[0] equals Args[1].
const Compare = ^uintptr(0)

// Job is the memory that parent and child share.
type Job struct {
	// Flags are clone's flags, to which CLONE_VM and CLONE_VFORK are added.
	Flags uintptr

	// Calls run in order, with every signal blocked. The child exits with
	// status 127 at the first failure, or at the end of the list.
	Calls []Call

	Pid   uintptr // zero if clone failed
	Pidfd int32   // set under CLONE_PIDFD
	Done  uintptr // the number of calls that the child got past
	Errno uintptr // of clone, or of Calls[Done]

	all, saved uint64 // signal masks
}

// Run returns when the child has executed a program or exited. The caller
// keeps alive whatever the calls point at, and reaps the child.
func (j *Job) Run() {
	j.all = ^uint64(0)
	run(j)
}

// StartNofile is the RLIMIT_NOFILE, soft and hard, that this process was given.
// Package syscall raises the soft limit and keeps the old one to itself, but
// programs that use select(2) need it back.
var StartNofile [2]uint64

func init() { getNofile(&StartNofile) }
