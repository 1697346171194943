package bwrap

import (
	"math"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/bwrap/internal/detached"
	"github.com/nsbox/nsbox/nsbox/internal/spawn"
)

// hasReaper reports whether a process stays above the command.
func (s *sandbox) hasReaper() bool {
	return !s.AsPID1 && (s.PID || len(s.LockFiles) > 0 || s.SyncFD != nil)
}

// forkCommand splits the child. The calls that follow are the command's.
//
// The command can trace its reaper and open its descriptors. So it waits until
// the reaper has closed those, and has the same filters and no capabilities.
func (c *script) forkCommand() {
	var command, refused, written detached.Label
	reaper := c.word()
	c.Store(c.Call("getpid", unix.SYS_GETPID), reaper)
	c.Store(c.Call("Can't fork for pid 1", unix.SYS_CLONE, uintptr(unix.SIGCHLD)), c.command)
	c.If(c.command, 0, func() { c.Goto(&command) })

	keep := []int{int(c.socket), c.gate[1]}
	holdsSync := c.SyncFD != nil && inherited(*c.SyncFD)
	if holdsSync {
		keep = append(keep, *c.SyncFD)
	}
	c.KeepCapabilities()
	c.closeAllBut(keep)
	c.takeLocks()
	c.loadFilters()
	c.Else(c.Call("", unix.SYS_WRITE, uintptr(c.gate[1]), c.String(""), 1), &refused)
	c.Goto(&written)
	c.Mark(&refused) // by a filter
	c.Try(unix.SYS_CLOSE, uintptr(c.gate[1]))
	c.Mark(&written)
	c.reap()

	c.Mark(&command)
	c.followParent()
	c.Try(unix.SYS_CLOSE, uintptr(c.gate[1]))
	if holdsSync {
		c.Try(unix.SYS_CLOSE, uintptr(*c.SyncFD))
	}
	c.Call("read", unix.SYS_READ, uintptr(c.gate[0]), spawn.Ref(c.Script, c.word()), 1)
	c.Same(reaper, c.Call("getppid", unix.SYS_GETPPID), &c.quit)
}

// closeAllBut leaves the three standard descriptors open too.
func (c *script) closeAllBut(keep []int) {
	slices.Sort(keep)
	first := unix.Stderr + 1
	for _, fd := range append(keep, math.MaxInt32) {
		if fd > first {
			c.Call("close_range", unix.SYS_CLOSE_RANGE, uintptr(first), uintptr(fd-1))
		}
		first = max(first, min(fd, math.MaxInt32-1)+1)
	}
}

func (c *script) takeLocks() {
	cwd := unix.AT_FDCWD
	for _, file := range c.LockFiles {
		open := c.Call("Unable to open lock file "+file, unix.SYS_OPENAT, uintptr(cwd), c.String(file), unix.O_RDONLY|unix.O_NOCTTY)
		lock := c.Call("Unable to lock file "+file, unix.SYS_FCNTL, 0, unix.F_SETLK, spawn.Ref(c.Script, &unix.Flock_t{Type: unix.F_RDLCK}))
		c.Pass(open, lock, 0)
	}
}

// reap reports the command's end, and exits when no child is left.
func (c *script) reap() {
	var again, done detached.Label
	exited := &detached.New[message](c.Program, 1)[0]
	exited[0] = tagExited

	c.Mark(&again)
	wait := c.Call("", unix.SYS_WAIT4, ^uintptr(0), spawn.Ref(c.Script, &exited[1]))
	c.Else(wait, &done)
	c.Same(c.command, wait, &again)
	c.Set(c.command, 0) // the number may be used again
	c.send(exited)
	c.Goto(&again)

	// The monitor sees this status only if a filter kept the report from it.
	c.Mark(&done)
	c.Try(unix.SYS_EXIT_GROUP, 1)
	c.Goto(&c.quit)
}
