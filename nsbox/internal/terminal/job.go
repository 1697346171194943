//go:build linux

package terminal

import (
	"time"

	"golang.org/x/sys/unix"
)

// Command is what a job needs of the command in the box.
type Command interface {
	// Signal sends sig to the command, or to its whole process group.
	Signal(sig unix.Signal, group bool)

	// Foreground gives the terminal to the command's process group.
	Foreground(tty int) error

	// Suspend is called before this process stops, and resume after it. If it
	// reports false, this process must not stop.
	Suspend() (resume func(), ok bool)
}

// Job does job control for one command. It is not safe for concurrent use.
type Job struct {
	command Command
	tty     int  // -1 without a terminal
	eager   bool // the command has the terminal whenever the job does
	lent    bool
	modes   *unix.Termios // as they were when the terminal was first lent
	pausing bool          // a SIGTSTP was forwarded
}

// NewJob looks at the command's standard descriptors. With forwardsSignals, the
// caller's terminal counts even if it is not among them: a password prompt opens it.
func NewJob(command Command, stdio [3]int, forwardsSignals bool) *Job {
	j := &Job{command: command, tty: -1}
	in, out := IsControlling(stdio[0]), IsControlling(stdio[1])
	if forwardsSignals || in || out || IsControlling(stdio[2]) {
		if fd, err := unix.Open("/dev/tty", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0); err == nil {
			j.tty = fd
		}
	}
	// Otherwise this process keeps the terminal, so that "| less" has the keyboard.
	j.eager = j.tty >= 0 && in && out
	if j.eager && isForeground(j.tty) {
		j.markLent()
	}
	return j
}

// HasTerminal reports whether the command stays in the caller's session.
func (j *Job) HasTerminal() bool { return j.tty >= 0 }

// StartsInForeground reports whether the command must take the terminal before
// it executes.
func (j *Job) StartsInForeground() bool { return j.lent }

func (j *Job) markLent() {
	j.lent = true
	if j.modes == nil {
		j.modes, _ = unix.IoctlGetTermios(j.tty, unix.TCGETS) // nil after a hang-up
	}
}

// lend hands over the terminal, if this job has it.
func (j *Job) lend() bool {
	if j.tty < 0 || !isForeground(j.tty) {
		return false
	}
	j.markLent()
	return j.command.Foreground(j.tty) == nil
}

func (j *Job) reclaim() {
	if j.lent {
		j.lent = false
		_ = SetForeground(j.tty, unix.Getpgrp()) // fails after a hang-up only
	}
}

// Forward passes on a signal that this process received.
func (j *Job) Forward(sig unix.Signal) {
	switch sig {
	case unix.SIGTTIN, unix.SIGTTOU:
		// Another program of the pipeline wants the terminal.
		if j.lent {
			j.reclaim()
			signalPeers(unix.SIGCONT)
		} else if j.tty >= 0 && !isForeground(j.tty) {
			j.Forward(unix.SIGTSTP)
		}
	case unix.SIGTSTP:
		j.pausing = true
		if j.tty < 0 {
			sig = unix.SIGSTOP // a group in a session of its own drops SIGTSTP
		}
		j.command.Signal(sig, true)
	case unix.SIGINT, unix.SIGQUIT, unix.SIGHUP, unix.SIGWINCH:
		j.command.Signal(sig, true) // as the terminal would
	default:
		j.command.Signal(sig, false)
	}
}

// Stopped handles a stop of the command. It may stop this process, and then
// returns when the shell continues it.
func (j *Job) Stopped(sig unix.Signal) {
	wantsTerminal := sig == unix.SIGTTIN || sig == unix.SIGTTOU
	switch {
	case wantsTerminal && j.lend():
		j.command.Signal(unix.SIGCONT, true)
		return
	case j.pausing: // the sender chose which processes stop
	case j.tty < 0, sig == unix.SIGSTOP && !j.lent:
		return // no shell would continue us; whoever stopped the command will continue it
	}

	if !wantsTerminal {
		sig = unix.SIGTSTP
	}
	resume, ok := j.command.Suspend()
	if !ok {
		j.pausing = false
		if !wantsTerminal { // or it would stop again at once
			j.command.Signal(unix.SIGCONT, true)
		}
		return
	}
	j.reclaim()
	if !j.pausing {
		// The terminal stopped only the box. A script that started us would
		// go on waiting, and its shell with it.
		signalPeers(sig)
	}
	j.pausing = false
	stopSelf(sig)

	if wantsTerminal || j.eager {
		lent := j.lend()
		if !lent && wantsTerminal {
			time.Sleep(50 * time.Millisecond) // an orphaned group comes straight back here
		}
	}
	resume()
	j.command.Signal(unix.SIGCONT, true)
}

// End gives the terminal back as it was found. interrupted says that SIGINT ended
// the command.
func (j *Job) End(interrupted bool) {
	if j.tty < 0 {
		return
	}
	defer unix.Close(j.tty)
	hadKeyboard := j.lent
	j.reclaim()
	if j.modes != nil && (hadKeyboard || j.eager) && isForeground(j.tty) {
		_ = unix.IoctlSetTermios(j.tty, unix.TCSETS, j.modes) // fails after a hang-up only
	}
	if interrupted && hadKeyboard {
		// Ctrl-C reached only the box. A script ends its loop if it got one too.
		signalPeers(unix.SIGINT)
	}
}
