//go:build linux

package boxinit

import (
	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/wire"
)

// ptyFlags keep init from waiting on, or taking as its terminal, whatever a box
// may have put at the path. Only a real pty answers the ioctls that follow.
const ptyFlags = unix.O_RDWR | unix.O_NOCTTY | unix.O_NONBLOCK | unix.O_CLOEXEC

func (b *box) openTerminal(request *wire.Message) {
	files, err := openPty()
	defer wire.CloseAll(files)
	if err != nil {
		b.reply(request, failed("open a terminal in", "/dev/pts", err))
		return
	}
	b.reply(request, nil, files...)
}

// openPty returns the master and the terminal, or what it has opened so far.
func openPty() ([]int, error) {
	master, err := unix.Openat2(unix.AT_FDCWD, "/dev/pts/ptmx", &unix.OpenHow{Flags: ptyFlags, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return nil, err
	}
	if err := unix.IoctlSetPointerInt(master, unix.TIOCSPTLCK, 0); err != nil {
		return []int{master}, err
	}
	tty, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(master), unix.TIOCGPTPEER, ptyFlags&^unix.O_NONBLOCK)
	if errno != 0 {
		return []int{master}, errno
	}
	return []int{master, int(tty)}, nil
}
