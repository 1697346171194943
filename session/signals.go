package session

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"slices"
	"syscall"
)

// Interrupted is the error of a session that a signal ended before its command began.
type Interrupted struct{ Signal syscall.Signal }

func (e Interrupted) Error() string { return "interrupted: " + e.Signal.String() }

// catchSignals takes the signals that are meant for the command, for good. A signal
// at the end must not keep the repository from being checked.
func catchSignals() chan os.Signal {
	signals := make(chan os.Signal, 32)
	for _, sig := range []syscall.Signal{
		syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM, syscall.SIGUSR1, syscall.SIGUSR2,
		syscall.SIGWINCH, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU,
	} {
		if !signal.Ignored(sig) { // as under nohup
			signal.Notify(signals, sig)
		}
	}
	return signals
}

// signals has the signals of a process that a session owns. Otherwise its channels stay nil.
type signals struct {
	all chan os.Signal
	// firstEnding keeps the first SIGHUP or SIGTERM for the record. A command that
	// handles one ends with an ordinary status, which would not show the cause.
	firstEnding chan os.Signal
}

// catch takes the signals, unless it has done so before.
func (s *signals) catch() {
	if s.all != nil {
		return
	}
	s.all, s.firstEnding = catchSignals(), make(chan os.Signal, 1)
	for _, sig := range []syscall.Signal{syscall.SIGHUP, syscall.SIGTERM} {
		if !signal.Ignored(sig) {
			signal.Notify(s.firstEnding, sig)
		}
	}
}

// endingSignals ask the process to end.
var endingSignals = []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT}

// interruptibly runs work, and cancels it on one of the ending signals. Any other
// signal stays in the channel, for the command.
func interruptibly(ctx context.Context, signals chan os.Signal, ending []os.Signal, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done, interrupted := make(chan struct{}), make(chan error, 1)
	go func() {
		interrupted <- awaitEnding(signals, ending, done)
		cancel()
	}()
	// The work stays on this goroutine, whose thread is awake and whose stack has grown.
	err := work(ctx)
	close(done)
	return cmp.Or(<-interrupted, err) // a signal is the cause, whatever work says
}

// awaitEnding returns an [Interrupted], or nil once done is closed.
func awaitEnding(signals chan os.Signal, ending []os.Signal, done <-chan struct{}) error {
	others := map[os.Signal]bool{}
	for {
		select {
		case <-done:
			for sig := range others {
				select {
				case signals <- sig:
				default: // package signal also drops what does not fit
				}
			}
			return nil
		case sig := <-signals:
			if slices.Contains(ending, sig) {
				return Interrupted{sig.(syscall.Signal)}
			}
			others[sig] = true
		}
	}
}
