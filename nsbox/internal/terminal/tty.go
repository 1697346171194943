//go:build linux

// Package terminal shares the caller's terminal with a command in another
// process group, so that the two look like one job to the shell.
package terminal

import (
	"errors"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/spawn"
)

// IsControlling reports whether fd is this process's controlling terminal.
func IsControlling(fd int) bool {
	session, err := unix.IoctlGetUint32(fd, unix.TIOCGSID)
	if err != nil {
		return false
	}
	own, _ := unix.Getsid(0)
	return int(session) == own
}

func isForeground(tty int) bool {
	group, err := unix.IoctlGetUint32(tty, unix.TIOCGPGRP)
	return err == nil && int(group) == unix.Getpgrp()
}

// SetForeground gives the terminal to a process group, also from the background.
func SetForeground(tty, group int) error {
	// Unless it is blocked, SIGTTOU would stop the caller for this.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var ttou, saved unix.Sigset_t
	ttou.Val[0] = 1 << (unix.SIGTTOU - 1)
	if err := unix.PthreadSigmask(unix.SIG_BLOCK, &ttou, &saved); err != nil {
		return err
	}
	err := unix.IoctlSetPointerInt(tty, unix.TIOCSPGRP, group)
	return errors.Join(err, unix.PthreadSigmask(unix.SIG_SETMASK, &saved, nil))
}

// signalPeers sends sig to the rest of this process's group.
func signalPeers(sig unix.Signal) {
	saved := spawn.SetAction(sig, spawn.Ignore)
	_ = unix.Kill(0, sig) // cannot fail: this process is in the group
	spawn.SetAction(sig, saved)
}

// stopSelf returns when this process is continued. In an orphaned process group,
// where no shell would do that, the kernel drops all stop signals but SIGSTOP.
func stopSelf(sig unix.Signal) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	saved := spawn.SetAction(sig, spawn.Default)
	_ = unix.Tgkill(unix.Getpid(), unix.Gettid(), sig) // cannot fail: the thread exists
	spawn.SetAction(sig, saved)
}
