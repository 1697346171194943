package attach

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// terminal joins the user's terminal, outer, to a pty in the box.
//
// If input and output are both the terminal, it is made raw and the pty does its
// work. Otherwise the terminal stays as it is, for a pager or the shell, and the
// pty neither echoes nor translates.
type terminal struct {
	outer       *os.File
	device      uint32
	master, tty *os.File
	raw         bool
	cooked      *term.State // while outer is raw
}

// deviceOf also sees through /dev/tty, and fails for all but a terminal.
func deviceOf(file *os.File) (device uint32, ok bool) {
	control(file, func(fd int) {
		number, err := unix.IoctlGetUint32(fd, unix.TIOCGDEV)
		device, ok = number, err == nil
	})
	return device, ok
}

// findTerminal returns nil if no stream is a terminal.
func findTerminal(openPty func() (master, tty *os.File, err error)) (t *terminal, err error) {
	for _, stream := range []*os.File{os.Stdout, os.Stderr, os.Stdin} {
		if device, ok := deviceOf(stream); ok {
			t = &terminal{outer: stream, device: device}
			if t.master, t.tty, err = openPty(); err != nil {
				return nil, err
			}
			t.raw = t.is(os.Stdin) && t.is(os.Stdout) && inForeground()
			t.resize()
			return t, t.copyModes()
		}
	}
	return nil, nil
}

func (t *terminal) is(stream *os.File) bool {
	if t == nil {
		return false
	}
	device, ok := deviceOf(stream)
	return ok && device == t.device
}

// inForeground is also true of an input that has no job control.
func inForeground() bool {
	group, err := unix.IoctlGetUint32(unix.Stdin, unix.TIOCGPGRP)
	return err != nil || int(group) == unix.Getpgrp()
}

func (t *terminal) copyModes() error {
	modes, err := unix.IoctlGetTermios(int(t.tty.Fd()), unix.TCGETS)
	if t.raw {
		modes, err = unix.IoctlGetTermios(unix.Stdin, unix.TCGETS)
	} else if err == nil {
		modes.Lflag &^= unix.ECHO
		modes.Oflag &^= unix.OPOST
	}
	return errors.Join(err, unix.IoctlSetTermios(int(t.tty.Fd()), unix.TCSETS, modes))
}

func (t *terminal) resize() {
	if size, err := unix.IoctlGetWinsize(int(t.outer.Fd()), unix.TIOCGWINSZ); err == nil {
		control(t.master, func(fd int) { _ = unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, size) }) // fails after a hang-up only
	}
}

func (t *terminal) start() {
	t.take()
	switch {
	case t.raw:
		go t.copyKeys()
	case t.is(os.Stdin):
		go t.copyLines()
	}
}

func (t *terminal) take() {
	if t.raw && t.cooked == nil && inForeground() {
		t.cooked, _ = term.MakeRaw(unix.Stdin) // fails after a hang-up only
	}
}

// Refresh follows a change of the terminal's size, and takes the terminal again
// after [Streams.Release] if this job is in the foreground.
func (s *Streams) Refresh() {
	if s.terminal != nil {
		s.terminal.resize()
		s.terminal.take()
	}
}

// Release gives the terminal its modes back.
func (s *Streams) Release() {
	if t := s.terminal; t != nil && t.cooked != nil {
		_ = term.Restore(unix.Stdin, t.cooked) // fails after a hang-up only
		t.cooked = nil
	}
}
