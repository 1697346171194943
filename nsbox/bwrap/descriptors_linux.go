package bwrap

import (
	"bytes"
	"strconv"

	"golang.org/x/sys/unix"
)

// maxData bounds what one option reads, so that an endless stream is an error.
const maxData = 1 << 30

// inherited reports whether fd is open and the caller's. Ours are close-on-exec,
// and an option that names a closed number must not get one of them.
func inherited(fd int) bool {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	return err == nil && flags&unix.FD_CLOEXEC == 0
}

func closeInherited(fd int) {
	if inherited(fd) {
		unix.Close(fd)
	}
}

// consume reads an inherited descriptor to its end, and closes it.
func consume(fd int) ([]byte, error) {
	if !inherited(fd) {
		return nil, unix.EBADF
	}
	defer unix.Close(fd)
	var data bytes.Buffer
	for data.Len() <= maxData {
		data.Grow(4096)
		room := data.AvailableBuffer()
		n, err := unix.Read(fd, room[:cap(room)])
		if err == unix.EINTR {
			continue
		}
		if n <= 0 {
			return data.Bytes(), err
		}
		data.Write(room[:n])
	}
	return nil, unix.EFBIG
}

func writeAll(fd int, data []byte) error {
	for len(data) > 0 {
		n, err := unix.Write(fd, data)
		if err != nil && err != unix.EINTR {
			return err
		}
		data = data[max(n, 0):]
	}
	return nil
}

func writeFile(path, data string) error {
	fd, err := unix.Open(path, unix.O_WRONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return writeAll(fd, []byte(data))
}

func fdPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// releaseInherited leaves the caller's descriptors to the sandbox, so that the
// caller sees end of file when that closes them.
func releaseInherited(keep *int) {
	dir, err := unix.Open("/proc/self/fd", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return // they close at exit
	}
	defer unix.Close(dir)
	buffer := make([]byte, 4096)
	for {
		n, _ := unix.ReadDirent(dir, buffer)
		if n <= 0 {
			return
		}
		_, _, names := unix.ParseDirent(buffer[:n], -1, nil)
		for _, name := range names {
			if fd, _ := strconv.Atoi(name); fd > unix.Stderr && (keep == nil || fd != *keep) {
				closeInherited(fd)
			}
		}
	}
}
