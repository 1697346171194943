//go:build linux

package freeze

import (
	"errors"
	"slices"
	"strconv"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
)

// progress is how far a thread is from standing still. Greater is further.
type progress int

const (
	still    progress = iota
	stopping          // it cannot return from the kernel to its own code
	loose
	refused // ptrace is not permitted
)

// holdAll goes over the threads until two rounds in a row find them all still,
// and none was born in between. Patience is how long it waits for a system call to end.
func (t *tracer) holdAll(patience time.Duration) error {
	var previous []thread
	var previousPID string
	var wasStill bool
	began := time.Now()
	for refusals := 0; ; {
		threads, err := t.threads()
		if err != nil {
			return &mounts.Error{Step: "list the box's processes in", Path: "/proc", Err: err}
		}
		worst, culprit := still, thread{}
		for _, th := range slices.Backward(threads) { // the youngest are the likeliest to fork
			if p := t.hold(th, threads); p > worst {
				worst, culprit = p, th
			}
		}
		lastPID := t.lastPID()
		unchanged := lastPID == previousPID && slices.Equal(threads, previous)
		if worst == still && wasStill && unchanged {
			return nil
		}
		previous, previousPID = threads, lastPID
		wasStill = worst == still
		if worst > stopping {
			previousPID = "unsettled"
		}

		// A thread that is exiting refuses too, but not for long.
		if refusals++; worst != refused {
			refusals = 0
		}
		failure := &mounts.Error{Step: "pause, with ptrace, the box's process", Path: strconv.Itoa(culprit.pid)}
		switch waited := time.Since(began); {
		case refusals > maxRefusals:
			failure.Err = unix.EPERM
		case worst == stopping && (waited > Limit || waited > patience && unchanged):
			failure.Err = unix.EBUSY
		case waited > Limit:
			failure.Err = unix.ETIMEDOUT
		}
		if failure.Err != nil {
			return failure
		}
		if worst != still && len(threads) > 0 {
			time.Sleep(200 * time.Microsecond)
		}
	}
}

const maxRefusals = 100

// hold takes one thread a step closer to standing still.
func (t *tracer) hold(th thread, all []thread) progress {
	if _, stopped := pendingSignal(th.tid); stopped {
		return still
	}
	s, err := t.status(th)
	switch {
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ESRCH):
		return loose // it may have left a child
	case err != nil:
		return refused
	case s.state == 'Z' || s.state == 'X':
		return still
	case s.tracer == 0:
		if ptrace(unix.PTRACE_SEIZE, th.tid, 0) != nil {
			return refused
		}
	case s.tracer != t.tid:
		return t.holdTraced(th, s, all)
	}
	if ptrace(unix.PTRACE_INTERRUPT, th.tid, 0) != nil {
		return loose
	}
	if s.tracer == t.tid && t.waitsInVfork(th, s, all) {
		return still
	}
	return stopping
}

// holdTraced holds a thread that a debugger in the box traces. It stops at any
// signal, and stays so until the debugger, which is held, says otherwise.
func (t *tracer) holdTraced(th thread, s status, all []thread) progress {
	// The debugger's death, as by a timer's SIGKILL, would free the thread. With
	// this option it stops before it dies. Init's main thread does neither.
	if s.tracer != 1 && ptrace(unix.PTRACE_SETOPTIONS, s.tracer, unix.PTRACE_O_TRACEEXIT) != nil {
		return loose
	}
	// The debugger may have let it go on since s was read.
	s, err := t.status(th)
	if err == nil && (s.state == 't' || t.waitsInVfork(th, s, all)) {
		return still
	}
	t.signalled[th.pid] = true
	_ = unix.Tgkill(th.pid, th.tid, unix.SIGSTOP) // the next round sees what came of it
	return loose
}

// waitsInVfork reports whether a thread sleeps until a child that shares its memory
// executes a program. That child is held, so the thread never reaches its own stop.
func (t *tracer) waitsInVfork(th thread, s status, all []thread) bool {
	return s.state == 'D' && slices.ContainsFunc(all, func(other thread) bool {
		if other.tid != other.pid {
			return false
		}
		child, err := t.status(other)
		return err == nil && child.parent == th.pid && child.memory == s.memory
	})
}

func (t *tracer) releaseAll() {
	for pid := range t.signalled {
		_ = unix.Kill(pid, unix.SIGCONT) // this voids the SIGSTOP, even if the debugger passes it on
	}
	threads, _ := t.threads() // the tracer's exit releases what is not listed
	for _, th := range threads {
		if sig, stopped := pendingSignal(th.tid); stopped {
			_ = ptrace(unix.PTRACE_DETACH, th.tid, uintptr(sig)) // it fails if the thread was killed
		}
	}
}

// pendingSignal reports whether the calling thread holds tid in a stop. If a signal
// caused that stop, it is lost unless the tracer hands it back.
func pendingSignal(tid int) (sig int32, stopped bool) {
	var info unix.Siginfo
	_, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GETSIGINFO, uintptr(tid), 0, uintptr(unsafe.Pointer(&info)), 0, 0)
	if isEvent := info.Code>>8 > 0; isEvent {
		return 0, errno == 0
	}
	return info.Signo, errno == 0
}

func ptrace(request, tid int, data uintptr) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), 0, data, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
