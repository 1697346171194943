package session

import (
	"context"
	"os"
	"os/signal"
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

// interruptibly runs work, and cancels it on a signal that asks the process to
// end. Any other signal stays in the channel, for the command.
func interruptibly(ctx context.Context, signals chan os.Signal, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error, 1)
	go func() { done <- work(ctx) }()
	others := map[os.Signal]bool{}
	for {
		select {
		case err := <-done:
			for sig := range others {
				select {
				case signals <- sig:
				default: // package signal also drops what does not fit
				}
			}
			return err
		case sig := <-signals:
			if sig == syscall.SIGINT || sig == syscall.SIGTERM || sig == syscall.SIGHUP || sig == syscall.SIGQUIT {
				cancel()
				<-done //nolint:errcheck // the signal is the cause, whatever work says
				return Interrupted{sig.(syscall.Signal)}
			}
			others[sig] = true
		}
	}
}
