package wire

import (
	"errors"
	"io"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"
)

func pair(t *testing.T) (a, b *Conn) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	a, b = NewConn(ends[0]), NewConn(ends[1])
	t.Cleanup(func() { a.Close(); b.Close() })
	return a, b
}

func TestFilesStayWithTheirMessage(t *testing.T) {
	a, b := pair(t)
	const count, unit = 12, 100_000 // most messages overflow the socket's buffer
	var senders sync.WaitGroup
	defer senders.Wait()
	for i := range count {
		senders.Go(func() {
			m := &Message{Op: OpSpawn, ID: uint64(i), Command: Command{Dir: strings.Repeat("x", i*unit)}, Files: make([]int, i%3)}
			if err := a.Send(m); err != nil {
				t.Error(err)
			}
		})
	}
	for range count {
		m, err := b.Receive()
		if err != nil {
			t.Fatal(err)
		}
		if len(m.Command.Dir) != int(m.ID)*unit || len(m.Files) != int(m.ID)%3 {
			t.Errorf("message %d has %d bytes and %d files", m.ID, len(m.Command.Dir), len(m.Files))
		}
		for _, fd := range m.Files {
			if flags, _ := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); flags != unix.FD_CLOEXEC {
				t.Errorf("a file has the flags %d", flags)
			}
		}
		CloseAll(m.Files)
	}
	a.CloseWrite()
	if _, err := b.Receive(); !errors.Is(err, io.EOF) {
		t.Fatalf("got %v at the end", err)
	}
}

func TestLimits(t *testing.T) {
	a, b := pair(t)
	if err := a.Send(&Message{Op: OpSpawn, Command: Command{Dir: strings.Repeat("x", MaxSize)}}); !errors.Is(err, unix.E2BIG) {
		t.Errorf("got %v for a large message", err)
	}
	if err := a.Send(&Message{Files: make([]int, MaxFiles+1)}); !errors.Is(err, unix.EMFILE) {
		t.Errorf("got %v for many files", err)
	}
	if _, err := a.file.WriteString("\xff\xff\xff\xff"); err != nil {
		t.Fatal(err)
	}
	if _, err := b.Receive(); !errors.Is(err, errMalformed) {
		t.Errorf("got %v for a large header", err)
	}
}
