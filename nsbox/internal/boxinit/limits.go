//go:build linux

package boxinit

import (
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/spawn"
	"github.com/nsbox/nsbox/nsbox/internal/wire"
)

// limits are the box's bounds on time, processes and memory.
type limits struct {
	pids    int
	threads int // descriptor of /proc/self/task, if pids is set
	oom     oomScore
}

// start keeps the clock in init, where it runs while the supervisor is stopped.
func (l *limits) start(setup *wire.Setup, c *children) (err error) {
	if setup.Timeout > 0 {
		time.AfterFunc(setup.Timeout, func() {
			c.timedOut.Store(true)
			terminateAll(setup.Grace)
		})
	}
	if setup.Moved {
		// The namespace that init was born with begins at the caller's cgroup.
		if err := unix.Unshare(unix.CLONE_NEWCGROUP); err != nil {
			return failed("enter the box's cgroup", "", err)
		}
	}
	l.pids, l.oom.commands = setup.Pids, setup.OOMScore
	if l.pids > 0 {
		l.threads, err = unix.Open("/proc/self/task", unix.O_PATH|unix.O_CLOEXEC, 0)
	}
	return failed("open", "/proc/self/task", err)
}

// apply limits the command and not init, which would crash for want of a thread.
func (l *limits) apply(s *spawn.Script) error {
	if l.pids == 0 {
		return nil
	}
	// Init's threads count against RLIMIT_NPROC too. Each adds a link to the folder.
	var tasks unix.Stat_t
	var inherited unix.Rlimit
	if err := errors.Join(unix.Fstat(l.threads, &tasks), unix.Getrlimit(unix.RLIMIT_NPROC, &inherited)); err != nil {
		return failed("count threads", "", err)
	}
	limit := min(uint64(l.pids)+uint64(tasks.Nlink)-2, inherited.Cur) //nolint:unconvert // Nlink is narrower on arm64
	s.Limit(unix.RLIMIT_NPROC, unix.Rlimit{Cur: limit, Max: limit})
	return nil
}
