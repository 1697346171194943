package main

import (
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session"
	"github.com/nsbox/nsbox/session/command"
)

// statusFailed is the exit status of nsbox's own failure.
const statusFailed = 125

// exit reports err, unless it is the command's own failure, and ends the process.
func exit(err error) {
	if errors.Is(err, errDiffers) {
		os.Exit(1) // as diff(1) does
	}
	exited, ran := errors.AsType[*nsbox.ExitError](err)
	interrupted, early := errors.AsType[session.Interrupted](err)
	commandsOwn := ran && !errors.Is(err, nsbox.ErrClosed)
	if err != nil && !early && !commandsOwn {
		printNotice(err)
	}
	if errors.Is(err, session.ErrKept) {
		os.Exit(1)
	}
	if interrupted.Signal == syscall.SIGINT || ran && exited.Signal() == syscall.SIGINT && !errors.Is(err, nsbox.ErrTimeout) {
		dieOfInterrupt()
	}
	os.Exit(command.ExitStatus(err))
}

// dieOfInterrupt ends the process by SIGINT, so that a shell's loop stops. A status of 130 alone would tell the shell
// that the program had handled Ctrl-C.
func dieOfInterrupt() {
	signal.Reset(syscall.SIGINT)
	if !signal.Ignored(syscall.SIGINT) && syscall.Kill(os.Getpid(), syscall.SIGINT) == nil {
		time.Sleep(time.Second) // another thread may take the signal
	}
}
