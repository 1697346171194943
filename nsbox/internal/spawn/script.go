//go:build linux

// Package spawn starts processes. A [Script] lists what the child does between
// clone and execve, which covers what os/exec cannot: limits, signal
// dispositions and ID maps that the child writes for itself.
package spawn

import (
	"runtime"
	"slices"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/vfork"
)

// Script is a list of system calls for a child. The zero value is empty.
type Script struct {
	Calls []vfork.Call
	Names []string // of each call, for an [Error]
	Err   error    // set if the script could not be written

	// Keep, if set, copies a value to memory that the child has, and returns its
	// place there. A child that shares this process's memory needs none.
	Keep func(value unsafe.Pointer, size uintptr) unsafe.Pointer

	links  []link
	pinned []unsafe.Pointer // keeps what the calls point at alive, and on the heap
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
	StepChdir = "chdir"
	StepExec  = "exec"

	stepClone     = "clone"
	stepUIDMap    = "write uid_map"
	stepSetgroups = "write setgroups"
	stepGIDMap    = "write gid_map"
)

// InNamespaces reports whether the failure was in creating the child's namespaces
// or in mapping its IDs.
func (e *Error) InNamespaces() bool {
	return slices.Contains([]string{stepClone, stepUIDMap, stepSetgroups, stepGIDMap}, e.Step)
}

// Call adds a system call and returns its index. Step names it in an [Error].
func (s *Script) Call(step string, trap uintptr, args ...uintptr) int {
	if s.Calls == nil {
		s.Calls, s.Names = make([]vfork.Call, 0, 96), make([]string, 0, 96)
	}
	call := vfork.Call{Trap: trap}
	copy(call.Args[:], args)
	s.Calls, s.Names = append(s.Calls, call), append(s.Names, step)
	return len(s.Calls) - 1
}

// Pass makes the result of call from the argument arg of call to. A result can
// go to one place only.
func (s *Script) Pass(from, to, arg int) { s.links = append(s.links, link{from, to, arg}) }

// Link carries out each [Script.Pass] in calls, which are s.Calls or a copy of them.
func (s *Script) Link(calls []vfork.Call) {
	for _, l := range s.links {
		calls[l.from].Result = &calls[l.to].Args[l.arg]
	}
}

// Ref returns an address for use as an argument, valid until the script has run.
func Ref[T any](s *Script, value *T) uintptr { return Slice(s, unsafe.Slice(value, 1)) }

// Slice is [Ref] for the elements of a slice.
func Slice[T any](s *Script, list []T) uintptr {
	first := unsafe.Pointer(unsafe.SliceData(list))
	if s.Keep != nil {
		return uintptr(s.Keep(first, uintptr(len(list))*unsafe.Sizeof(list[0])))
	}
	s.pinned = append(s.pinned, first)
	return uintptr(first)
}

// String returns the address of a C string.
func (s *Script) String(text string) uintptr {
	if strings.IndexByte(text, 0) >= 0 {
		s.Err = &Error{"pass text that holds a NUL byte", unix.EINVAL}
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
	if s.Err != nil {
		return 0, 0, s.Err
	}
	s.Link(s.Calls)
	job := vfork.Job{Flags: flags | unix.CLONE_VM | unix.CLONE_VFORK | uintptr(unix.SIGCHLD), Calls: s.Calls}
	job.Run()
	runtime.KeepAlive(s)
	switch {
	case job.Pid == 0:
		return 0, 0, &Error{stepClone, syscall.Errno(job.Errno)}
	case job.Errno != 0:
		if flags&unix.CLONE_PIDFD != 0 {
			unix.Close(int(job.Pidfd))
		}
		Reap(int(job.Pid))
		return 0, 0, &Error{s.Names[job.Done], syscall.Errno(job.Errno)}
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
