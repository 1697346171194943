package bwrap

import (
	"errors"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// maxData bounds the options or the filter in a descriptor, so that an endless stream is an error.
const maxData = 64 << 20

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

// drain passes the content of an inherited descriptor to write, and closes it.
func drain(fd int, write func([]byte) error) error {
	if !inherited(fd) {
		return unix.EBADF
	}
	defer unix.Close(fd)
	for buffer := make([]byte, 16<<10); ; {
		n, err := unix.Read(fd, buffer)
		if n > 0 {
			err = write(buffer[:n])
		}
		if n == 0 || (err != nil && !errors.Is(err, unix.EINTR)) {
			return err
		}
	}
}

// consume returns the content of an inherited descriptor, and closes it.
func consume(fd int) (data []byte, err error) {
	err = drain(fd, func(part []byte) error {
		data = append(data, part...)
		if len(data) > maxData {
			return unix.EFBIG
		}
		return nil
	})
	return data, err
}

func writeAll(fd int, data []byte) error {
	for len(data) > 0 {
		n, err := unix.Write(fd, data)
		if err != nil && !errors.Is(err, unix.EINTR) {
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
	entries, _ := os.ReadDir("/proc/self/fd") // if that fails, they close at exit
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		kept := keep != nil && fd == *keep
		if fd > unix.Stderr && !kept {
			closeInherited(fd)
		}
	}
}
