//go:build linux

package spawn

import (
	"os"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/vfork"
)

// detachedSize has room for the 6 MiB that execve takes, several times over.
// Only the pages in use cost anything.
const detachedSize = 32 << 20

// detached is all the memory that the child of a detached script has.
type detached struct {
	memory []byte
	used   uintptr
	job    *vfork.Job
	jumps  []jump
}

// Detached returns a script whose child runs beside this process, can branch,
// and need never execute a program. The child gets none of this process's
// memory but the values that the script names, which [Ref] copies.
func Detached() (*Script, error) {
	memory, err := unix.Mmap(-1, 0, detachedSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return nil, &Error{"mmap", err.(unix.Errno)} //nolint:errorlint // a system call's error is bare
	}
	_ = unix.Madvise(memory, unix.MADV_NOHUGEPAGE) // clearing one takes longer than all the rest
	s := &Script{detached: &detached{memory: memory}}
	s.detached.job = &New[vfork.Job](s, 1)[0]
	return s, nil
}

// New returns n zero values in the memory of a detached script's child.
func New[T any](s *Script, n int) []T {
	var zero T
	d, size := s.detached, uintptr(n)*unsafe.Sizeof(zero)
	if d.used+size >= detachedSize {
		s.err = &Error{"pass the command", unix.E2BIG}
		return make([]T, n)
	}
	values := unsafe.Slice((*T)(unsafe.Pointer(&d.memory[d.used])), n)
	d.used += (size + 7) &^ 7
	return values
}

// keep returns the place of a value in the child's memory, copying it if need be.
func (s *Script) keep(value unsafe.Pointer, size uintptr) unsafe.Pointer {
	if uintptr(value)-uintptr(unsafe.Pointer(&s.detached.memory[0])) < detachedSize {
		return value
	}
	kept := New[byte](s, int(size))
	copy(kept, unsafe.Slice((*byte)(value), size))
	return unsafe.Pointer(unsafe.SliceData(kept))
}

// Fork starts a detached script. A call that fails and has no [Script.Else]
// goes on at failure. From then on, this process can only start children that
// share its memory.
func (s *Script) Fork(flags uintptr, failure *Label) (pid int, err error) {
	calls := New[vfork.Call](s, len(s.calls))
	if s.err != nil {
		return 0, s.err
	}
	for i, call := range s.calls {
		call.Else = failure.index - i
		calls[i] = call
	}
	for _, j := range s.detached.jumps {
		calls[j.from].Else = j.to.index - j.from
	}
	for _, l := range s.links {
		calls[l.from].Result = &calls[l.to].Args[l.arg]
	}
	if errno := s.detached.withholdTheRest(); errno != 0 {
		return 0, &Error{"madvise", errno}
	}
	job := s.detached.job
	job.Flags, job.Calls = flags|uintptr(unix.SIGCHLD), calls
	if job.Fork(); job.Pid == 0 {
		return 0, &Error{StepClone, unix.Errno(job.Errno)}
	}
	return int(job.Pid), nil
}

// withholdTheRest keeps the heap and the stacks, and so the environment, out of
// the child. It also spares fork the page tables.
func (d *detached) withholdTheRest() unix.Errno {
	const addressSpace = 1 << (min(strconv.IntSize, 57) - 1)
	page := uintptr(os.Getpagesize())
	code, codeEnd := vfork.Code()
	data := uintptr(unsafe.Pointer(&d.memory[0]))
	low, high := [2]uintptr{code &^ (page - 1), (codeEnd + page) &^ (page - 1)}, [2]uintptr{data, data + detachedSize}
	if data < code {
		low, high = high, low
	}
	for _, gap := range [][2]uintptr{{0, low[0]}, {low[1], high[0]}, {high[1], addressSpace}} {
		// ENOMEM only says that the range has holes.
		if _, _, errno := unix.RawSyscall(unix.SYS_MADVISE, gap[0], gap[1]-gap[0], unix.MADV_DONTFORK); errno != 0 && errno != unix.ENOMEM {
			return errno
		}
	}
	return 0
}
