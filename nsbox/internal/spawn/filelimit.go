//go:build linux

package spawn

import (
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/vfork"
)

// startFileLimit is the RLIMIT_NOFILE that this process was started with. Package
// syscall raises the soft limit to one below the hard limit, and does not export
// the old value. Programs that use select(2) need that value back.
var startFileLimit = findFileLimit()

func findFileLimit() unix.Rlimit {
	limit := unix.Rlimit{Cur: vfork.EarlyFileLimit[0], Max: vfork.EarlyFileLimit[1]}
	if limit.Cur != limit.Max-1 {
		return limit // it was read before any raise
	}
	// Package syscall gives the old limit to its own children. A traced child
	// stops before its first instruction, so it does nothing but show the limit.
	pid, err := syscall.ForkExec(selfExe, []string{selfExe}, &syscall.ProcAttr{Sys: &syscall.SysProcAttr{Ptrace: true}})
	if err == nil {
		_ = unix.Prlimit(pid, unix.RLIMIT_NOFILE, nil, &limit) // a failure leaves the raised limit
		_ = unix.Kill(pid, unix.SIGKILL)
		Reap(pid)
	}
	return limit
}

// restoreFileLimit gives the child startFileLimit, unless the program has since
// chosen a limit of its own.
func (s *Script) restoreFileLimit() {
	var now unix.Rlimit
	raised := unix.Rlimit{Cur: startFileLimit.Max - 1, Max: startFileLimit.Max}
	if unix.Getrlimit(unix.RLIMIT_NOFILE, &now) == nil && now == raised {
		s.Limit(unix.RLIMIT_NOFILE, startFileLimit)
	}
}
