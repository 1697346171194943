package attach

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const endOfFile = 'D' & 0x1f

// copyKeys passes on every key of a raw terminal.
func (t *terminal) copyKeys() {
	for keys := make([]byte, 4096); ; {
		awaitInput(inForeground)
		n, err := os.Stdin.Read(keys)
		if err != nil {
			return
		}
		if t.suspendsLeader(keys[:n]) {
			_ = unix.Kill(0, unix.SIGTSTP) // as the terminal would, were it not raw
		}
		if _, err := t.master.Write(keys[:n]); err != nil {
			return
		}
	}
}

// copyLines passes on what is typed, unless a pager has taken the keyboard.
func (t *terminal) copyLines() {
	for line := make([]byte, 4096); ; {
		awaitInput(func() bool {
			modes, err := unix.IoctlGetTermios(unix.Stdin, unix.TCGETS)
			return err != nil || inForeground() && modes.Lflag&unix.ICANON != 0
		})
		n, err := unix.Read(unix.Stdin, line)
		if err != nil || hungUp() {
			return
		}
		if n == 0 {
			line[0], n = endOfFile, 1
		}
		if _, err := t.master.Write(line[:n]); err != nil {
			return
		}
	}
}

// awaitInput returns when there is input that is ours. To read from the
// background would stop this process.
func awaitInput(ours func() bool) {
	for {
		ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(unix.Stdin), Events: unix.POLLIN}}, -1)
		if ready > 0 && ours() {
			return
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func hungUp() bool {
	_, err := unix.IoctlGetTermios(unix.Stdin, unix.TCGETS)
	return err != nil
}

// suspendsLeader reports whether keys hold a Ctrl-Z that should stop the command
// itself. The kernel drops that signal, since the command leads a session with no
// shell to continue it, so the user's own shell has to.
func (t *terminal) suspendsLeader(keys []byte) (suspends bool) {
	control(t.master, func(fd int) {
		modes, err := unix.IoctlGetTermios(fd, unix.TCGETS)
		if err != nil || modes.Lflag&unix.ISIG == 0 || modes.Cc[unix.VSUSP] == 0 || bytes.IndexByte(keys, modes.Cc[unix.VSUSP]) < 0 {
			return
		}
		foreground, _ := unix.IoctlGetUint32(fd, unix.TIOCGPGRP)
		leader, err := unix.IoctlGetUint32(fd, unix.TIOCGSID)
		suspends = err == nil && foreground == leader && !handlesSuspend(leader)
	})
	return suspends
}

// handlesSuspend is true of a process that ignores or catches SIGTSTP, as shells do.
func handlesSuspend(pid uint32) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // a process that is gone handles nothing
	for line := range strings.Lines(string(status)) {
		if name, value, _ := strings.Cut(line, ":"); name == "SigIgn" || name == "SigCgt" {
			if mask, _ := strconv.ParseUint(strings.TrimSpace(value), 16, 64); mask&(1<<(unix.SIGTSTP-1)) != 0 {
				return true
			}
		}
	}
	return false
}
