package nsbox

import "context"

// Spare is an empty box that starts in the background while the caller works out
// its [Spec]. It saves about a millisecond, which matters to a program that
// exists to run one command.
type Spare struct {
	mode   NetMode
	result chan launched // gives one value, and is then closed
}

type launched struct {
	init *initConn
	err  error
}

// NewSpare starts a spare for a box with the given network. The caller must
// call [Spare.Close].
func NewSpare(mode NetMode) *Spare {
	s := &Spare{mode: mode, result: make(chan launched, 1)}
	go func() {
		init, err := launch(mode)
		s.result <- launched{init, err}
		close(s.result)
	}()
	return s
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
	if unused := <-s.result; unused.init != nil {
		unused.init.stop()
	}
}

// take returns an init for mode: the spare's, or a new one. s may be nil.
func (s *Spare) take(mode NetMode) (*initConn, error) {
	if s != nil && (s.mode == NetHost) == (mode == NetHost) {
		if ready, ok := <-s.result; ok {
			return ready.init, ready.err
		}
	}
	return launch(mode)
}
