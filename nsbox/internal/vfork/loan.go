package vfork

// Loan lends the calling thread's place in the Go runtime to a new process. The
// thread sleeps in the kernel while the process carries on with its stack, its
// thread-local storage and the shared memory and descriptors. So the runtime
// sees one thread throughout, and the kernel sees a process with a single one,
// which is what a new user namespace needs.
type Loan struct {
	// Flags are clone's flags, to which CLONE_VM, CLONE_VFORK and CLONE_FILES are added.
	Flags uintptr

	Pid   uintptr
	Errno uintptr // of clone

	// Signal masks, and where the borrower stopped: its stack may have moved.
	all, saved uint64  //nolint:unused // the assembly's
	sp, fp, lr uintptr //nolint:unused // the assembly's
}

const sharedFiles = 0x400 // CLONE_FILES

// Run calls f in the new process, with every signal blocked, and returns when
// that has exited. If it dies within f the runtime's state is lost, and this
// process exits with status 1.
//
// The goroutine must be locked to its thread: the runtime then starts new
// threads from another one, and never from the borrower.
func (l *Loan) Run(f func()) {
	l.all = ^uint64(0)
	l.Flags |= sharedMemory | sharedFiles
	if lend(l); l.Errno == 0 {
		f()
		handBack(l)
	}
}
