// Package detached builds a [spawn.Script] that can branch and loop, for a child
// that runs beside this process and need never execute a program.
//
// The rules of package vfork hold. In addition, the child has no memory but the
// assembly loop and one mapping, so that it holds nothing of the caller's:
//
//   - Every address in a call must come from [New], or from [spawn.Ref],
//     [spawn.Slice] or a string method, which copy the value into the mapping.
//     Any other address, even inside a copied value, is unmapped in the child.
//   - A copy is made at once, so a later change to the original is not seen. What
//     the child writes and reads again must come from [New].
//   - Values in the mapping must not point to Go's heap: the collector does not look there.
//   - After [Program.Fork], this process must not fork again except with CLONE_VM,
//     because its memory stays marked MADV_DONTFORK.
package detached

import (
	"cmp"
	"os"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/spawn"
	"github.com/nsbox/nsbox/nsbox/internal/vfork"
)

// memorySize has room for the 6 MiB that execve takes, several times over.
// Only the pages in use cost anything.
const memorySize = 32 << 20

// Program is a script, and all the memory that its child has.
type Program struct {
	*spawn.Script
	memory []byte
	used   uintptr
	job    *vfork.Job
	jumps  map[int]*Label // where each call goes on if it fails
}

// NewProgram returns an empty program.
func NewProgram() (*Program, error) {
	memory, err := unix.Mmap(-1, 0, memorySize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS|unix.MAP_NORESERVE)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	_ = unix.Madvise(memory, unix.MADV_NOHUGEPAGE) // clearing a huge page takes longer than all the rest
	p := &Program{memory: memory, jumps: map[int]*Label{}}
	p.Script = &spawn.Script{Keep: p.keep}
	p.job = &New[vfork.Job](p, 1)[0]
	return p, nil
}

// New returns n zero values in the child's memory.
func New[T any](p *Program, n int) []T {
	var zero T
	size := uintptr(n) * unsafe.Sizeof(zero)
	if p.used+size >= memorySize {
		p.Err = &spawn.Error{Step: "pass the command", Errno: unix.E2BIG}
		return make([]T, n)
	}
	values := unsafe.Slice((*T)(unsafe.Pointer(&p.memory[p.used])), n)
	p.used += (size + 7) &^ 7
	return values
}

// keep returns the place of a value in the child's memory, copying it if need be.
func (p *Program) keep(value unsafe.Pointer, size uintptr) unsafe.Pointer {
	if uintptr(value)-uintptr(unsafe.Pointer(&p.memory[0])) < memorySize {
		return value
	}
	kept := New[byte](p, int(size))
	copy(kept, unsafe.Slice((*byte)(value), size))
	return unsafe.Pointer(unsafe.SliceData(kept))
}

// Fork starts the child. A call that fails and has no [Program.Else] goes on at failure.
func (p *Program) Fork(flags uintptr, failure *Label) (pid int, err error) {
	calls := New[vfork.Call](p, len(p.Calls))
	if p.Err != nil {
		return 0, p.Err
	}
	for i, call := range p.Calls {
		call.Else = cmp.Or(p.jumps[i], failure).index - i
		calls[i] = call
	}
	p.Link(calls)
	if errno := p.excludeOtherMemory(); errno != 0 {
		return 0, os.NewSyscallError("madvise", errno)
	}
	p.job.Flags, p.job.Calls = flags|uintptr(unix.SIGCHLD), calls
	p.job.Run()
	if p.job.Pid == 0 {
		return 0, os.NewSyscallError("clone", unix.Errno(p.job.Errno))
	}
	return int(p.job.Pid), nil
}

// excludeOtherMemory keeps the heap and the stacks, and so the environment, out of
// the child. It also saves fork from copying their page tables.
func (p *Program) excludeOtherMemory() unix.Errno {
	const addressSpace = 1 << (min(strconv.IntSize, 57) - 1)
	page := uintptr(os.Getpagesize())
	code, codeEnd := vfork.Code()
	data := uintptr(unsafe.Pointer(&p.memory[0]))
	low, high := [2]uintptr{code &^ (page - 1), (codeEnd + page) &^ (page - 1)}, [2]uintptr{data, data + memorySize}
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
