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

// catchSignals makes the process a stand-in for the command, for good: a signal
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

// interruptibly runs work, and cancels it on a signal that asks the process to end.
func interruptibly(ctx context.Context, signals <-chan os.Signal, work func(context.Context) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var err error
	done := make(chan struct{})
	go func() {
		err = work(ctx)
		close(done)
	}()
	for {
		select {
		case <-done:
			return err
		case sig := <-signals:
			if sig == syscall.SIGINT || sig == syscall.SIGTERM || sig == syscall.SIGHUP || sig == syscall.SIGQUIT {
				cancel()
				<-done
				return Interrupted{sig.(syscall.Signal)}
			}
		}
	}
}
