package detached

import (
	"syscall"

	"github.com/nsbox/nsbox/nsbox/internal/spawn"
	"github.com/nsbox/nsbox/nsbox/internal/vfork"
)

// Label is a place in a program. It can be used before [Program.Mark]
// has put it there.
type Label struct{ index int }

// Mark puts l before the next call.
func (p *Program) Mark(l *Label) { l.index = len(p.Calls) }

// Else makes the child go on at l if the call fails.
func (p *Program) Else(call int, l *Label) { p.jumps[call] = l }

// Try adds a system call that may fail.
func (p *Program) Try(trap uintptr, args ...uintptr) int {
	call := p.Call("", trap, args...)
	p.Else(call, &Label{call + 1})
	return call
}

// If adds the calls of body, which run only if word, from [New], has the value.
func (p *Program) If(word *uintptr, value uintptr, body func()) {
	var end Label
	p.Else(p.Call("", vfork.Compare, spawn.Ref(p.Script, word), value), &end)
	body()
	p.Mark(&end)
}

// Goto makes the child go on at l.
func (p *Program) Goto(l *Label) {
	p.Else(p.Call("", vfork.Compare, spawn.Ref(p.Script, &p.job.Flags), 0), l) // always fails: the flags hold SIGCHLD
}

// Store puts the result of a call in word, from [New].
func (p *Program) Store(call int, word *uintptr) { p.Calls[call].Result = word }

// Set puts a value in word, from [New].
func (p *Program) Set(word *uintptr, value uintptr) { p.Store(p.Load(&value), word) }

// Load adds a step whose result is the content of word.
func (p *Program) Load(word *uintptr) int { return p.Call("", vfork.Load, spawn.Ref(p.Script, word)) }

// Same adds a step that goes on at otherwise unless word holds the result of call.
func (p *Program) Same(word *uintptr, call int, otherwise *Label) {
	compare := p.Call("", vfork.Compare, spawn.Ref(p.Script, word))
	p.Pass(call, compare, 1)
	p.Else(compare, otherwise)
}

// Caught returns where the child keeps the index and the errno of the last call
// that failed.
func (p *Program) Caught() *[2]uintptr { return &p.job.Caught }

// Failure explains what a child has reported from [Program.Caught].
func (p *Program) Failure(caught [2]uintptr) *spawn.Error {
	failure := &spawn.Error{Step: "an unknown step", Errno: syscall.Errno(caught[1])}
	if caught[0] < uintptr(len(p.Names)) {
		failure.Step = p.Names[caught[0]]
	}
	return failure
}
