//go:build linux

// Package spawn starts processes. A [Script] lists what the child does between
// clone and execve, which covers what os/exec cannot: limits, signal
// dispositions and ID maps that the child writes for itself.
package spawn

import (
	"runtime"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/vfork"
)

// Script is a list of system calls for a child. The zero value is empty.
type Script struct {
	calls  []vfork.Call
	steps  []string
	links  []link
	pinned []unsafe.Pointer
	err    error

	detached *detached // set by [Detached]
}

// link makes the result of one call an argument of a later one.
type link struct{ from, to, arg int }

// Error says which step of a script failed.
type Error struct {
	Step  string
	Errno syscall.Errno
}

func (e *Error) Error() string { return e.Step + ": " + e.Errno.Error() }
func (e *Error) Unwrap() error { return e.Errno }

// The steps that callers tell apart.
const (
	StepClone = "clone"
	StepChdir = "chdir"
	StepExec  = "exec"
)

// Call adds a system call and returns its index. Step names it in an [Error].
func (s *Script) Call(step string, trap uintptr, args ...uintptr) int {
	if s.calls == nil {
		s.calls, s.steps = make([]vfork.Call, 0, 96), make([]string, 0, 96)
	}
	call := vfork.Call{Trap: trap}
	copy(call.Args[:], args)
	s.calls, s.steps = append(s.calls, call), append(s.steps, step)
	return len(s.calls) - 1
}

// Pass makes the result of call from the argument arg of call to. A result can
// go to one place only.
func (s *Script) Pass(from, to, arg int) { s.links = append(s.links, link{from, to, arg}) }

// Ref returns an address for use as an argument, valid until the script has run.
func Ref[T any](s *Script, value *T) uintptr {
	if s.detached != nil {
		return uintptr(s.keep(unsafe.Pointer(value), unsafe.Sizeof(*value)))
	}
	s.pinned = append(s.pinned, unsafe.Pointer(value))
	return uintptr(unsafe.Pointer(value))
}

// Slice is [Ref] for the elements of a slice.
func Slice[T any](s *Script, list []T) uintptr {
	first := unsafe.SliceData(list)
	if s.detached != nil {
		return uintptr(s.keep(unsafe.Pointer(first), uintptr(len(list))*unsafe.Sizeof(*first)))
	}
	return Ref(s, first)
}

// String returns the address of a C string.
func (s *Script) String(text string) uintptr {
	if strings.IndexByte(text, 0) >= 0 {
		s.err = &Error{"pass text that holds a NUL byte", unix.EINVAL}
	}
	return Slice(s, unsafe.Slice(unsafe.StringData(text+"\x00"), len(text)+1))
}

// Strings returns the address of a null-terminated array of C strings.
func (s *Script) Strings(list []string) uintptr {
	array := make([]uintptr, len(list)+1)
	for i, text := range list {
		array[i] = s.String(text)
	}
	return Slice(s, array)
}

// Start runs the script in a child made with the given clone flags, and returns
// once the child has executed a program. pidfd is valid under CLONE_PIDFD. The
// child inherits from the calling thread.
func (s *Script) Start(flags uintptr) (pid, pidfd int, err error) {
	if s.err != nil {
		return 0, 0, s.err
	}
	for _, l := range s.links {
		s.calls[l.from].Result = &s.calls[l.to].Args[l.arg]
	}
	job := vfork.Job{Flags: flags | uintptr(unix.SIGCHLD), Calls: s.calls}
	job.Run()
	runtime.KeepAlive(s)
	switch {
	case job.Pid == 0:
		return 0, 0, &Error{StepClone, syscall.Errno(job.Errno)}
	case job.Errno != 0:
		if flags&unix.CLONE_PIDFD != 0 {
			unix.Close(int(job.Pidfd))
		}
		Reap(int(job.Pid))
		return 0, 0, &Error{s.steps[job.Done], syscall.Errno(job.Errno)}
	}
	return int(job.Pid), int(job.Pidfd), nil
}

// Reap waits for a child to end. The status is zero if another wait took it.
func Reap(pid int) (status unix.WaitStatus) {
	for {
		if _, err := unix.Wait4(pid, &status, 0, nil); err != unix.EINTR {
			return status
		}
	}
}
