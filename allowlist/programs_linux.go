package allowlist

import "golang.org/x/sys/unix"

const openNonblock = unix.O_NONBLOCK

// folder is an open folder. Opening its files relative to the descriptor, and without
// package os, halves the time that it takes to look up a program.
type folder int

// noFolder is for calls with an absolute path, which need no open folder.
const noFolder folder = -1

func openFolder(path string) folder {
	fd, _ := unix.Open(path, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	return folder(fd) // after an error it is -1, with which every relative name fails
}

func (f folder) close() { _ = unix.Close(int(f)) }

// head returns the first bytes of a file that is not a link or a folder.
func (f folder) head(name string, buf []byte) ([]byte, bool) {
	fd, err := unix.Openat(int(f), name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err == unix.EACCES { // a binary may be executable and not readable
		return nil, unix.Faccessat(int(f), name, unix.X_OK, 0) == nil
	}
	if err != nil {
		return nil, false
	}
	n, err := unix.Read(fd, buf)
	_ = unix.Close(fd)
	return buf[:max(n, 0)], err == nil
}

// readLink returns the content of a link, or "" for anything else.
func (f folder) readLink(name string) (link string, exists bool) {
	var buf [unix.PathMax]byte
	n, err := unix.Readlinkat(int(f), name, buf[:])
	if err != nil {
		return "", err == unix.EINVAL
	}
	return string(buf[:n]), true
}
