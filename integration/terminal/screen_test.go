//go:build linux

package terminal

import (
	"errors"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

const (
	prompt = "outer> "
	ctrlC  = "\x03"
	ctrlZ  = "\x1a"
)

// screen is an interactive bash on a pty. $P in it is the probe.
type screen struct {
	*rig.World
	master *os.File

	mu     sync.Mutex
	output string
	seen   int
}

func newScreen(t *testing.T) *screen {
	t.Helper()
	s := &screen{World: rig.New(t)}
	s.Setenv("PS1", prompt)
	rig.Check(t, os.Link(rig.Self(t), s.Path("tests")))
	s.Setenv("P", "./tests probe")
	master, slave, err := pty.Open()
	rig.Check(t, err)
	defer slave.Close()
	rig.Check(t, pty.Setsize(master, &pty.Winsize{Cols: 200, Rows: 50}))
	if rig.RealRoot() {
		rig.Check(t, slave.Chown(s.UID, s.UID))
	}
	// Without line editing, the shell leaves the terminal's modes to its jobs.
	shell := s.Command("bash", "--norc", "--noediting", "-i")
	shell.Stdin, shell.Stdout, shell.Stderr = slave, slave, slave
	shell.SysProcAttr.Setctty = true
	rig.Check(t, shell.Start())
	// Only a file that does not block is closed under a reader.
	fd, err := unix.FcntlInt(master.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	rig.Check(t, errors.Join(err, unix.SetNonblock(fd, true), master.Close()))
	s.master = os.NewFile(uintptr(fd), "pty")
	go s.read()
	t.Cleanup(func() {
		_ = shell.Process.Signal(unix.SIGHUP)
		_ = shell.Wait()
		s.master.Close()
	})
	s.expect(prompt)
	return s
}

func (s *screen) read() {
	for buffer := make([]byte, 4096); ; {
		n, err := s.master.Read(buffer)
		s.mu.Lock()
		s.output += string(buffer[:n])
		s.mu.Unlock()
		if err != nil {
			return
		}
	}
}

func (s *screen) text() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.output
}

func (s *screen) press(keys string) {
	s.T.Helper()
	_, err := s.master.WriteString(keys)
	rig.Check(s.T, err)
}

// expect waits for each text in turn, after all that was expected before.
func (s *screen) expect(texts ...string) {
	s.T.Helper()
	for _, text := range texts {
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(2 * time.Millisecond) {
			if at := strings.Index(s.text()[s.seen:], text); at >= 0 {
				s.seen += at + len(text)
				break
			}
			if time.Now().After(deadline) {
				s.T.Fatalf("no %q after byte %d of the screen:\n%s", text, s.seen, s.text())
			}
		}
	}
}

// enter types a line, and expects its echo and then texts.
func (s *screen) enter(line string, texts ...string) {
	s.T.Helper()
	s.press(line + "\n")
	s.expect(append([]string{line + "\r\n"}, texts...)...)
}

func (s *screen) lacks(text string) {
	s.T.Helper()
	if strings.Contains(s.text(), text) {
		s.T.Fatalf("%q is on the screen:\n%s", text, s.text())
	}
}

func (s *screen) echoes() bool {
	s.T.Helper()
	modes, err := unix.IoctlGetTermios(int(s.master.Fd()), unix.TCGETS)
	rig.Check(s.T, err)
	return modes.Lflag&unix.ECHO != 0
}
