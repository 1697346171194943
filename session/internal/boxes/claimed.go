package boxes

import (
	"errors"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Undoing reports whether an undo among paused boxes is at work in, above or beneath one of the real folders.
func Undoing(state string, folders []string) bool {
	c, err := open(state)
	if err != nil {
		return false
	}
	defer c.Close()
	for _, folder := range folders {
		for how := int16(unix.F_WRLCK); folder != filepath.Dir(folder); how, folder = unix.F_RDLCK, filepath.Dir(folder) {
			if errors.Is(c.checkFree(how, undoBelow(folder)), unix.EAGAIN) {
				return true
			}
		}
	}
	return false
}

// Claimed reports whether some box, of any release, can write a real folder.
func Claimed(state, folder string) bool {
	fd, err := unix.Open(filepath.Join(state, "running"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		lock := unix.Flock_t{Type: unix.F_WRLCK, Start: offsetOf(folder) + here, Len: 1}
		if unix.FcntlFlock(uintptr(fd), unix.F_OFD_GETLK, &lock) == nil && lock.Type == unix.F_RDLCK {
			return true
		}
	}
	return false
}
