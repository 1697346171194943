//go:build linux

// Package freeze lets PID 1 hold every other process of its namespace still.
//
// It uses ptrace. The cgroup freezer needs a delegated cgroup, and SIGSTOP would
// not do: a timer can send SIGCONT, and a shell takes its child's stop for Ctrl-Z.
// Only the tracer ends a ptrace stop, and no parent hears of it.
package freeze

import (
	"errors"
	"runtime"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Limit is how long [Freezer.Freeze] tries.
const Limit = 5 * time.Second

// Freezer is safe for concurrent use. Some thread of the process must be waiting
// for any child with __WALL, and must pass over the stops that are CLD_TRAPPED.
type Freezer struct {
	// Proc is a descriptor of the namespace's /proc.
	Proc int

	mu     sync.Mutex
	count  int
	tracer *tracer // set while count is positive
}

// Freeze returns when no other process can run. Each call needs a call of Thaw,
// even after an error. With EBUSY, every thread is held, but one has yet to finish
// a system call.
func (f *Freezer) Freeze() error { return f.freeze(Limit) }

// Hold is Freeze, but it counts as held a thread that waits in the kernel, as for a FUSE
// server that is stopped. That thread may finish its system call, and then stops.
func (f *Freezer) Hold() error {
	const patience = 20 * time.Millisecond
	if err := f.freeze(patience); !errors.Is(err, unix.EBUSY) {
		return err
	}
	return nil
}

func (f *Freezer) freeze(patience time.Duration) (err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.count++; f.count == 1 {
		f.tracer = newTracer(f.Proc)
	}
	f.tracer.do(func() { err = f.tracer.holdAll(patience) })
	return err
}

// Thaw ends one Freeze. After the last, each process is as it was before the first.
func (f *Freezer) Thaw() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.count--; f.count == 0 {
		f.tracer.end()
		f.tracer = nil
	}
}

// Abandon lets processes that were killed finish dying. Later calls never return.
func (f *Freezer) Abandon() {
	f.mu.Lock()
	if f.tracer != nil {
		f.tracer.end()
	}
}

// tracer is a thread: the kernel takes ptrace requests only from the one that attached.
type tracer struct {
	proc      int
	tid       int
	work      chan func()
	signalled map[int]bool // the processes that were sent SIGSTOP
}

func newTracer(proc int) *tracer {
	t := &tracer{proc: proc, work: make(chan func()), signalled: map[int]bool{}}
	go func() {
		runtime.LockOSThread() // for good, so that the thread ends with the goroutine
		t.tid = unix.Gettid()
		for f := range t.work {
			f()
		}
	}()
	return t
}

func (t *tracer) do(f func()) {
	done := make(chan struct{})
	t.work <- func() {
		f()
		close(done)
	}
	<-done
}

// end releases the threads that have stopped. The tracer's exit releases the rest,
// for which ptrace has no request.
func (t *tracer) end() {
	t.do(t.releaseAll)
	close(t.work)
	for unix.Tgkill(unix.Getpid(), t.tid, 0) == nil {
		time.Sleep(100 * time.Microsecond)
	}
}
