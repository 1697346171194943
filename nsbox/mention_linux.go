package nsbox

import (
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/wire"
)

// The box decides how often mentionedPort runs, so it reads little.
const (
	maxMentioners = 32
	maxMentions   = 32 << 10 // bytes of one command line
)

// mentionedPort guesses which port a lookup of name is for, since DNS does not say.
// The youngest process of the box that has the name in its arguments
// decides. It returns zero if that gives no port.
func (c *initConn) mentionedPort(name string) (port int, named bool) {
	reply, err := c.call(&wire.Message{Op: wire.OpProc})
	if err != nil || len(reply.Files) == 0 {
		return 0, false
	}
	defer wire.CloseAll(reply.Files)
	open := func(path string) *os.File {
		fd, _ := unix.Openat(reply.Files[0], path, unix.O_RDONLY|unix.O_CLOEXEC, 0)
		return os.NewFile(uintptr(fd), path) // nil after an error, and then its methods fail
	}
	dir := open(".")
	defer dir.Close()
	pids, _ := dir.Readdirnames(-1) // in rising order, after the other entries
	for _, pid := range slices.Backward(pids[max(0, len(pids)-maxMentioners):]) {
		if pid == "1" {
			break
		}
		file := open(pid + "/cmdline")
		text, _ := io.ReadAll(io.LimitReader(file, maxMentions))
		file.Close()
		if port, found := portAfter(name, string(text)); found {
			return port, true
		}
	}
	return 0, false
}

// portAfter finds the first NAME or NAME:PORT in text.
func portAfter(name, text string) (port int, found bool) {
	endsHost := func(c rune) bool { return !strings.ContainsRune("abcdefghijklmnopqrstuvwxyz0123456789.-_:", c) }
	for word := range strings.FieldsFuncSeq(strings.ToLower(text), endsHost) {
		if host, digits, _ := strings.Cut(word, ":"); host == name {
			number, err := strconv.ParseUint(digits, 10, 16)
			if err != nil {
				return 0, true
			}
			return int(number), true
		}
	}
	return 0, false
}
