package main

import (
	"errors"
	"io/fs"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session"
)

// The exit statuses that are not the command's own, as timeout(1) and env(1) have them.
const (
	statusTimeout     = 124
	statusFailed      = 125
	statusCannotExec  = 126
	statusNotFound    = 127
	statusFirstSignal = 128
)

// exit reports err, unless it is the command's own failure, and ends the process.
func exit(err error) {
	status, sig := statusFailed, syscall.Signal(0)
	exited, ran := errors.AsType[*nsbox.ExitError](err)
	interrupted, early := errors.AsType[session.Interrupted](err)
	switch {
	case err == nil:
		status = 0
	case errors.Is(err, session.ErrDiffers):
		os.Exit(1) // as diff(1) does
	case errors.Is(err, nsbox.ErrTimeout):
		status = statusTimeout
	case ran:
		status, sig = exited.ExitCode(), exited.Signal()
	case early:
		status, sig = statusFirstSignal+int(interrupted.Signal), interrupted.Signal
	case errors.Is(err, nsbox.ErrExec) && errors.Is(err, fs.ErrNotExist):
		status = statusNotFound
	case errors.Is(err, nsbox.ErrExec):
		status = statusCannotExec
	}
	commandsOwn := ran && !errors.Is(err, nsbox.ErrClosed)
	if err != nil && !early && !commandsOwn {
		printNotice(err.Error())
	}
	if sig == syscall.SIGINT {
		dieOfInterrupt()
	}
	os.Exit(status)
}

// dieOfInterrupt lets a shell's loop stop: a status of 130 alone would tell the
// shell that the program had handled Ctrl-C.
func dieOfInterrupt() {
	signal.Reset(syscall.SIGINT)
	if !signal.Ignored(syscall.SIGINT) && syscall.Kill(os.Getpid(), syscall.SIGINT) == nil {
		time.Sleep(time.Second) // another thread may take the signal
	}
}
