//go:build linux

package spawn

import (
	"syscall"

	"github.com/nsbox/nsbox/nsbox/internal/vfork"
)

// Label is a place in a detached script. It can be used before [Script.Mark]
// has put it there.
type Label struct{ index int }

type jump struct {
	from int
	to   *Label
}

// Mark puts l before the next call.
func (s *Script) Mark(l *Label) { l.index = len(s.calls) }

// Else makes the child go on at l if the call fails.
func (s *Script) Else(call int, l *Label) { s.detached.jumps = append(s.detached.jumps, jump{call, l}) }

// Try adds a system call that may fail.
func (s *Script) Try(trap uintptr, args ...uintptr) int {
	call := s.Call("", trap, args...)
	s.Else(call, &Label{call + 1})
	return call
}

// If adds the calls of body, which run only if word, from [New], has the value.
func (s *Script) If(word *uintptr, value uintptr, body func()) {
	var end Label
	s.Else(s.Call("", vfork.Compare, Ref(s, word), value), &end)
	body()
	s.Mark(&end)
}

// Goto makes the child go on at l.
func (s *Script) Goto(l *Label) {
	s.Else(s.Call("", vfork.Compare, Ref(s, &s.detached.job.Flags), 0), l) // the flags hold SIGCHLD
}

// Store puts the result of a call in word, from [New].
func (s *Script) Store(call int, word *uintptr) { s.calls[call].Result = word }

// Set puts a value in word, from [New].
func (s *Script) Set(word *uintptr, value uintptr) { s.Store(s.Load(&value), word) }

// Load adds a step whose result is the content of word.
func (s *Script) Load(word *uintptr) int { return s.Call("", vfork.Load, Ref(s, word)) }

// Same adds a step that goes on at otherwise unless word holds the result of call.
func (s *Script) Same(word *uintptr, call int, otherwise *Label) {
	compare := s.Call("", vfork.Compare, Ref(s, word))
	s.Pass(call, compare, 1)
	s.Else(compare, otherwise)
}

// Caught returns where the child keeps the index and the errno of the last call
// that failed.
func (s *Script) Caught() *[2]uintptr { return &s.detached.job.Caught }

// Failure explains what a child has reported from [Script.Caught].
func (s *Script) Failure(caught [2]uintptr) *Error {
	failure := &Error{Step: "an unknown step", Errno: syscall.Errno(caught[1])}
	if caught[0] < uintptr(len(s.steps)) {
		failure.Step = s.steps[caught[0]]
	}
	return failure
}
