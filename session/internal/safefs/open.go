// Package safefs works on files that a box could have written, or is writing.
// It follows no link, waits on no FIFO, reads no more than a stated limit, and
// never writes into a file that exists, which could be a hard link.
//
// Folders are descriptors. Errors are bare errnos or this package's own, so
// the caller adds the path that the user knows.
package safefs

import (
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"
)

// Cwd stands for the folder when a path is absolute.
const Cwd = unix.AT_FDCWD

// Flags for [Open].
const (
	ForReading = unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY // a FIFO or a lease would hold up a plain open
	ForListing = unix.O_RDONLY | unix.O_DIRECTORY
	AsFolder   = unix.O_PATH | unix.O_DIRECTORY // a handle, which needs no permission on the folder
	AsIs       = unix.O_PATH | unix.O_NOFOLLOW  // a handle on whatever is there, even a link
)

// MaxLinks is the kernel's limit on the links in one lookup.
const MaxLinks = 40

// Open opens path, relative to dir. It fails with ELOOP if any part of path is
// a link. A file that it creates has the mode 0600.
func Open(dir int, path string, flags int) (int, error) {
	return open(dir, path, flags, unix.RESOLVE_NO_SYMLINKS)
}

// OpenTrusted is [Open] for a path that no box can change. It follows links.
func OpenTrusted(path string, flags int) (int, error) { return open(Cwd, path, flags, 0) }

func open(dir int, path string, flags int, resolve uint64) (int, error) {
	how := unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC), Resolve: resolve}
	if flags&unix.O_CREAT != 0 {
		how.Mode = 0o600
	}
	for {
		fd, err := unix.Openat2(dir, path, &how)
		if !errors.Is(err, unix.EINTR) { // FUSE and SMB return it despite SA_RESTART
			return fd, err
		}
	}
}

// MkdirAll is [Open] for the folder at an absolute path. It first makes the
// folder and its parents, for their owner alone, if they are missing.
func MkdirAll(path string, flags int) (int, error) {
	fd, err := Open(Cwd, path, flags|unix.O_DIRECTORY)
	if !errors.Is(err, unix.ENOENT) {
		return fd, err
	}
	parent, err := MkdirAll(filepath.Dir(path), AsFolder)
	if err != nil {
		return -1, err
	}
	defer unix.Close(parent)
	if err := unix.Mkdirat(parent, filepath.Base(path), 0o700); err != nil && !errors.Is(err, unix.EEXIST) {
		return -1, err
	}
	return Open(parent, filepath.Base(path), flags|unix.O_DIRECTORY)
}

// Missing reports whether an error means that nothing is at a path.
func Missing(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ENOTDIR) }

// PathError adds the operation and the path to err. It keeps nil.
func PathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}

// ProcPath names a descriptor for the calls that take none, or no O_PATH one.
func ProcPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// Chmod is fchmod that also works on an O_PATH descriptor.
func Chmod(fd int, mode uint32) error { return unix.Chmod(ProcPath(fd), mode&^unix.S_IFMT) }

// Grant adds the permissions in need, which a box may have taken away to hide
// something, until revoke is called. If that is not allowed, the step that
// needs them fails.
func Grant(fd int, need uint32) (revoke func()) {
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || st.Mode&need == need || Chmod(fd, st.Mode|need) != nil {
		return func() {}
	}
	return func() { _ = Chmod(fd, st.Mode) } // it worked a moment ago
}

// MaxNames is the most names that [List] returns.
const MaxNames = 5_000_000

// ErrTooMany reports a folder with more than [MaxNames] names.
var ErrTooMany = errors.New("more than 5,000,000 files and folders")

var listBuffers = sync.Pool{New: func() any { return new([16 << 10]byte) }}

// List returns the sorted names in a folder. It works once for each descriptor.
func List(dir int) (names []string, err error) {
	buffer := listBuffers.Get().(*[16 << 10]byte)
	defer listBuffers.Put(buffer)
	for len(names) <= MaxNames {
		n, err := unix.Getdents(dir, buffer[:])
		switch {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return nil, err
		case n == 0:
			slices.Sort(names)
			return slices.Compact(names), nil // a name that is renamed meanwhile can come twice
		default:
			_, _, names = unix.ParseDirent(buffer[:n], -1, names)
		}
	}
	return nil, ErrTooMany
}
