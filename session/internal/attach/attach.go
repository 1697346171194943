// Package attach connects this process's standard streams to a command in a
// running box. Any process of the box can take the command's descriptors, so it
// gets only pipes and a pty of the box's own, and every byte is copied.
package attach

import (
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// maxBuffered is the most that a pipe holds. More than that after the command's
// end comes from a process that it left behind.
const maxBuffered = 1 << 20

// Streams is one command's connection.
type Streams struct {
	// Files are the command's three streams, and then its terminal if it has one.
	Files []*os.File

	terminal *terminal // nil if no stream is one
	input    *os.File  // the pipe to the command, unless its input is the terminal
	outputs  []*output
	copying  sync.WaitGroup
}

type output struct {
	from, to *os.File
	err      error
}

// New prepares the streams. It calls openPty only if one of them is a terminal.
func New(openPty func() (master, tty *os.File, err error)) (s *Streams, err error) {
	s = &Streams{Files: make([]*os.File, 3, 4)}
	if s.terminal, err = findTerminal(openPty); err != nil {
		return nil, err
	}
	if t := s.terminal; t != nil {
		s.Files = append(s.Files, t.tty)
		s.outputs = append(s.outputs, &output{from: t.master, to: t.outer})
	}
	for i, stream := range []*os.File{os.Stdin, os.Stdout, os.Stderr} {
		switch {
		case s.terminal.is(stream):
			s.Files[i] = s.terminal.tty
		case stream == os.Stdin:
			s.Files[i], s.input, err = os.Pipe()
		case stream == os.Stderr && sameFile(os.Stdout, os.Stderr):
			s.Files[i] = s.Files[1] // one pipe keeps the order of 2>&1
		default:
			o := &output{to: stream}
			o.from, s.Files[i], err = os.Pipe()
			s.outputs = append(s.outputs, o)
		}
		if err != nil {
			return nil, err
		}
	}
	return s, nil
}

func sameFile(a, b *os.File) bool {
	first, errFirst := a.Stat()
	second, errSecond := b.Stat()
	return errFirst == nil && errSecond == nil && os.SameFile(first, second)
}

// Start begins to copy, once the command has its files.
func (s *Streams) Start() {
	for _, file := range s.Files {
		file.Close()
	}
	if s.terminal != nil {
		s.terminal.start()
	}
	if s.input != nil {
		go func() {
			_, _ = io.Copy(s.input, os.Stdin) // a command need not read its input
			s.input.Close()
		}()
	}
	for _, o := range s.outputs {
		s.copying.Go(func() {
			o.copy()
			if s.terminal == nil || o.from != s.terminal.master {
				o.from.Close() // the command then learns that its reader has gone
			}
		})
	}
}

// Finish passes on what the command wrote before it ended, and restores the
// terminal. Its error says that output was lost.
func (s *Streams) Finish() (err error) {
	for _, o := range s.outputs {
		_ = o.from.SetReadDeadline(time.Now()) // it may be closed already
	}
	s.copying.Wait()
	s.Release()
	for _, o := range s.outputs {
		readerLeft := errors.Is(o.err, unix.EPIPE) || s.terminal.is(o.to)
		if !readerLeft {
			err = errors.Join(err, o.err)
		}
	}
	return err
}

func (o *output) copy() {
	buffer := make([]byte, 32<<10)
	for o.err == nil {
		n, err := o.from.Read(buffer)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			o.drain(buffer)
		}
		if err != nil {
			return
		}
		_, o.err = o.to.Write(buffer[:n])
	}
}

// drain copies what is there now, without waiting for more.
func (o *output) drain(buffer []byte) {
	control(o.from, func(fd int) {
		for left := maxBuffered; left > 0 && o.err == nil; {
			n, _ := unix.Read(fd, buffer)
			if n <= 0 {
				return
			}
			_, o.err = o.to.Write(buffer[:n])
			left -= n
		}
	})
}

// control lends f a file's descriptor, which Fd would first put in blocking mode.
func control(file *os.File, f func(fd int)) {
	if raw, err := file.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { f(int(fd)) }) // a closed file needs nothing
	}
}
