package snapshot

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	pathFlags = unix.O_PATH | unix.O_DIRECTORY | unix.O_NOFOLLOW
	dirFlags  = unix.O_RDONLY | unix.O_DIRECTORY | unix.O_NOFOLLOW
	// Without O_NONBLOCK a FIFO, or a lease on a file, would hold the open up.
	fileFlags = unix.O_RDONLY | unix.O_NOFOLLOW | unix.O_NONBLOCK | unix.O_NOCTTY
)

// errSwapped means that a name no longer leads to what it led to a moment ago.
var errSwapped = errors.New("it changed meanwhile")

func openAt(dir int, name string, flags int, perm uint32) (int, error) {
	for {
		fd, err := unix.Openat(dir, name, flags|unix.O_CLOEXEC, perm)
		if !errors.Is(err, unix.EINTR) { // FUSE and SMB return it despite SA_RESTART
			return fd, err
		}
	}
}

// openProject refuses links: a box in a parent folder could have put one in place of the project.
func (s *Store) openProject() (int, error) {
	fd, err := unix.Openat2(unix.AT_FDCWD, s.project, &unix.OpenHow{
		Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
	if err != nil {
		return -1, fmt.Errorf("cannot open the project %q: %w", s.project, err)
	}
	return fd, nil
}

// openBeneath opens a regular file. It takes one name at a time, since a path may exceed PATH_MAX.
func openBeneath(root int, path string) (*os.File, error) {
	first, rest, deeper := strings.Cut(path, "/")
	if deeper {
		dir, err := openAt(root, first, pathFlags, 0)
		if err != nil {
			return nil, err
		}
		defer unix.Close(dir)
		return openBeneath(dir, rest)
	}
	fd, err := openAt(root, first, fileFlags, 0)
	if err != nil {
		return nil, err
	}
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
		unix.Close(fd)
		return nil, errSwapped
	}
	return os.NewFile(uintptr(fd), strconv.Quote(first)), nil
}

// byDescriptor names an O_PATH descriptor for the calls that do not take one.
func byDescriptor(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// grant gives the owner of a file or folder the permissions that it lacks, until revoke is called.
// If that is not allowed, the step that needs them fails.
func grant(fd int, mode, need uint32) (revoke func()) {
	perm := mode &^ unix.S_IFMT
	if perm&need == need || unix.Chmod(byDescriptor(fd), perm|need) != nil {
		return func() {}
	}
	return func() { _ = unix.Chmod(byDescriptor(fd), perm) }
}

var direntBuffers = sync.Pool{New: func() any { return new([16 << 10]byte) }}

// listDir returns the sorted names in a folder.
func listDir(fd int) ([]string, error) {
	buf := direntBuffers.Get().(*[16 << 10]byte)
	defer direntBuffers.Put(buf)
	var names []string
	for len(names) <= maxEntries {
		n, err := unix.Getdents(fd, buf[:])
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			return nil, err
		} else if n == 0 {
			slices.Sort(names)
			return slices.Compact(names), nil // a name that is renamed meanwhile can come twice
		}
		_, _, names = unix.ParseDirent(buf[:n], -1, names)
	}
	return nil, errTooMany
}
