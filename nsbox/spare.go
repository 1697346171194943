package nsbox

import (
	"context"
	"slices"
	"sync"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox/internal/wire"
)

// Spare is an empty box that starts in the background while the caller works out
// its [Spec]. It saves about a millisecond, which matters to a program that
// exists to run one command.
type Spare struct {
	mode      NetMode
	ahead     chan []mounts.Mount // takes one list, or is closed without one
	aheadOnce sync.Once
	result    chan launched // gives one value, and is then closed
}

type launched struct {
	init    *initConn
	mounted []mounts.Mount // what init has been sent ahead of the build
	err     error
}

// NewSpare starts a spare for a box with the given network. The caller must
// call [Spare.Close].
func NewSpare(mode NetMode) *Spare {
	s := &Spare{mode: mode, ahead: make(chan []mounts.Mount, 1), result: make(chan launched, 1)}
	go func() {
		var l launched
		l.init, l.err = launch(mode)
		if l.mounted = <-s.ahead; l.err == nil && len(l.mounted) > 0 {
			// Init does not reply to this. It reports a failure when it is asked to build.
			_, l.err = l.init.send(&wire.Message{Op: wire.OpMount, Setup: wire.Setup{Mounts: l.mounted}})
		}
		s.result <- l
		close(s.result)
	}()
	return s
}

// MountAhead has the spare make the first n mounts of spec now, while the caller
// prepares the sources of the others. Only the first call counts. A command whose
// spec begins with other mounts gets a new box. It stops before a FUSE mount,
// which nobody serves until the command starts.
func (s *Spare) MountAhead(spec Spec, n int) {
	spec.Hide = nil // its mounts come last, and finding them takes a walk
	resolved, err := spec.resolve()
	if err != nil {
		return // the start reports it
	}
	list := resolved.Mounts[:min(max(n, 0), len(spec.Mounts))]
	if fuse := slices.IndexFunc(list, func(m mounts.Mount) bool { return m.Kind == mounts.KindFuse }); fuse >= 0 {
		list = list[:fuse]
	}
	s.aheadOnce.Do(func() { s.ahead <- slices.DeleteFunc(list, spec.Network.replacesMount) })
}

// Command is like the function [Command]. The first command to start uses the
// spare, if its network suits.
func (s *Spare) Command(ctx context.Context, spec Spec, name string, args ...string) *Cmd {
	c := Command(ctx, spec, name, args...)
	c.spare = s
	return c
}

// Close ends the spare, unless a command has used it.
func (s *Spare) Close() {
	if unused := s.wait(); unused.init != nil {
		unused.init.stop()
	}
}

// wait returns the spare's init to its first caller, and the zero value to all others.
func (s *Spare) wait() launched {
	s.aheadOnce.Do(func() { close(s.ahead) })
	return <-s.result
}

// take returns an init for spec, and the number of spec's mounts that it has been sent.
// That is the spare's init if it suits, and otherwise a new one. s may be nil.
func (s *Spare) take(spec *Spec) (init *initConn, mounted int, err error) {
	if s.suits(spec.Network.Mode) {
		ready := s.wait()
		n := len(ready.mounted)
		if ready.init != nil && ready.err == nil && n <= len(spec.Mounts) && slices.Equal(ready.mounted, spec.Mounts[:n]) {
			return ready.init, n, nil
		}
		if ready.init != nil {
			ready.init.stop()
		}
	}
	init, err = launch(spec.Network.Mode)
	return init, 0, err
}

// suits reports whether the spare can serve a mode. One for the public network has every socket that another mode needs.
func (s *Spare) suits(mode NetMode) bool {
	return s != nil && (s.mode == mode || s.mode == NetPublic && mode != NetHost)
}
