package nsbox

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"reflect"
	"syscall"
	"time"
)

// streams turns a command's readers and writers into descriptors.
type streams struct {
	theirs  []*os.File // opened for the command, and closed once it has them
	copiers []copier

	// settlers bring the caller's files up to date with their stand-ins, once the command has ended.
	settlers   []func(context.Context) error
	strictExec bool

	outputIsFile bool // a pipe stands for a file on disk
}

// copier moves data through our end of a pipe.
type copier struct {
	pipe  *os.File
	copy  func() error
	input bool
	done  chan error
}

// open returns the command's three standard descriptors.
func (s *streams) open(stdin io.Reader, stdout, stderr io.Writer) (files []*os.File, err error) {
	files = make([]*os.File, 3)
	if files[0], err = s.input(stdin); err != nil {
		return nil, err
	}
	if files[1], err = s.output(stdout); err != nil {
		return nil, err
	}
	// One writer gets one pipe, which keeps the order and needs no lock.
	canCompare := stdout == nil || reflect.ValueOf(stdout).Comparable()
	if canCompare && stdout == stderr || files[1] != stdout && sameFile(stdout, stderr) {
		files[2] = files[1]
		return files, nil
	}
	files[2], err = s.output(stderr)
	return files, err
}

// sameFile reports whether two writers lead to one file, as after 2>&1.
func sameFile(a, b io.Writer) bool {
	first, _ := a.(*os.File)
	second, _ := b.(*os.File)
	one, _ := first.Stat()
	other, _ := second.Stat()
	return os.SameFile(one, other)
}

func (s *streams) input(from io.Reader) (*os.File, error) {
	if file, ok := from.(*os.File); ok {
		return s.standIn(file, true)
	}
	if from == nil {
		return s.null()
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.add(r, copier{pipe: w, input: true, copy: func() error {
		if _, err := io.Copy(w, from); !errors.Is(err, syscall.EPIPE) {
			return err
		}
		return nil // a command need not read its input
	}})
	return r, nil
}

func (s *streams) output(to io.Writer) (*os.File, error) {
	if file, ok := to.(*os.File); ok {
		return s.standIn(file, false)
	}
	if to == nil {
		return s.null()
	}
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.add(w, copier{pipe: r, copy: func() error {
		_, err := io.Copy(to, r)
		return err
	}})
	return w, nil
}

func (s *streams) null() (*os.File, error) {
	file, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err == nil {
		s.theirs = append(s.theirs, file)
	}
	return file, err
}

func (s *streams) add(theirs *os.File, c copier) {
	c.done = make(chan error, 1)
	s.theirs, s.copiers = append(s.theirs, theirs), append(s.copiers, c)
}

// start begins copying for a command that has started.
func (s *streams) start() {
	closeFiles(s.theirs)
	for _, c := range s.copiers {
		go func() {
			err := c.copy()
			c.pipe.Close()
			c.done <- err
		}()
	}
}

// abandon releases the descriptors of a command that did not start.
func (s *streams) abandon() {
	closeFiles(s.theirs)
	for _, c := range s.copiers {
		c.pipe.Close()
	}
	_ = s.settle(context.Background()) // the command's own failure matters more
}

// settle runs the settlers, and returns the first error.
func (s *streams) settle(ctx context.Context) (first error) {
	for _, settle := range s.settlers {
		first = cmp.Or(first, settle(ctx))
	}
	return first
}

// dropInput keeps a reader that blocks from holding up wait.
func (s *streams) dropInput() {
	if len(s.copiers) > 0 && s.copiers[0].input {
		s.copiers[0].pipe.Close()
		s.copiers = s.copiers[1:]
	}
}

// wait returns the first error of a copy. Once ctx is done it waits neither for
// a background process that holds a pipe, nor for a reader that blocks.
func (s *streams) wait(ctx context.Context) (first error) {
	for _, c := range s.copiers {
		select {
		case err := <-c.done:
			first = cmp.Or(first, err)
		case <-ctx.Done():
			if c.input {
				c.pipe.Close()
				continue
			}
			_ = c.pipe.SetReadDeadline(time.Now().Add(drainTime)) // fails if the copy is over
			if <-c.done != nil {
				first = cmp.Or(first, ctx.Err())
			}
		}
	}
	return first
}

// drainTime lets a cancelled command's last output through.
const drainTime = 100 * time.Millisecond

func closeFiles(files []*os.File) {
	for _, file := range files {
		file.Close()
	}
}

// headBuffer keeps the start of what is written to it.
type headBuffer []byte

const headSize = 64 << 10

func (b *headBuffer) Write(p []byte) (int, error) {
	*b = append(*b, p[:min(len(p), headSize-len(*b))]...)
	return len(p), nil
}
