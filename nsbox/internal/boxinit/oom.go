//go:build linux

package boxinit

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// oomScore makes commands the kernel's choice when memory runs out, ahead of init
// and of the user's other programs. It is a preference, so nothing fails without it.
type oomScore struct {
	file     int // init's oom_score_adj, or -1
	own      []byte
	commands int // zero leaves them init's
}

// open must come before init is non-dumpable, which gives the file to root. For the
// same reason a child cannot write its own before it has executed a program.
func (o *oomScore) open() {
	o.file, _ = unix.Open("/proc/self/oom_score_adj", unix.O_RDWR|unix.O_CLOEXEC, 0)
	o.own = make([]byte, 8)
	n, _ := unix.Read(o.file, o.own)
	o.own = o.own[:max(n, 0)]
}

// raise gives init the commands' score, for a child to inherit.
func (o *oomScore) raise() { o.set([]byte(strconv.Itoa(o.commands))) }

func (o *oomScore) restore() { o.set(o.own) }

func (o *oomScore) set(score []byte) {
	if o.commands != 0 {
		_, _ = unix.Write(o.file, score)
	}
}
