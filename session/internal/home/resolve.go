package home

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hostpath"
)

const maxLinks = 40 // the kernel's own limit

// resolve returns the real path of a host path, and its file type, which is
// zero if nothing is there. It follows no link that a box could have made.
func resolve(path string, writable []string) (real string, fileType uint32, err error) {
	var st unix.Stat_t
	fd, err := openReal(path, unix.O_PATH)
	if err == nil {
		defer unix.Close(fd)
		err = unix.Fstat(fd, &st)
		return path, st.Mode & unix.S_IFMT, err
	}
	if errors.Is(err, unix.ENOENT) {
		return path, 0, nil
	}

	real = "/"
	todo := strings.Split(path, "/")
	for links := 0; len(todo) > 0; {
		next := filepath.Join(real, todo[0])
		todo = todo[1:]
		err := unix.Lstat(next, &st)
		switch {
		case errors.Is(err, unix.ENOENT):
			return filepath.Join(append([]string{next}, todo...)...), 0, nil
		case err != nil:
			return "", 0, &fs.PathError{Op: "lstat", Path: next, Err: err}
		case st.Mode&unix.S_IFMT != unix.S_IFLNK:
			real = next
			continue
		case hostpath.WithinAny(writable, real):
			return "", 0, fmt.Errorf("the link %q lies where a box can write", next)
		}
		if links++; links > maxLinks {
			return "", 0, &fs.PathError{Op: "resolve", Path: path, Err: unix.ELOOP}
		}
		target, err := os.Readlink(next)
		if err != nil {
			return "", 0, err
		}
		if filepath.IsAbs(target) {
			real = "/"
		}
		todo = append(strings.Split(target, "/"), todo...)
	}
	return real, st.Mode & unix.S_IFMT, nil
}

// openReal opens a real path, and fails if a part of it has become a link.
func openReal(path string, flags int) (int, error) {
	return openAt(unix.AT_FDCWD, path, flags)
}

func openAt(dir int, path string, flags int) (int, error) {
	return unix.Openat2(dir, path, &unix.OpenHow{Flags: uint64(flags | unix.O_CLOEXEC), Resolve: unix.RESOLVE_NO_SYMLINKS})
}

// mkdirReal makes the folder at a real path, with its parents, and opens it.
func mkdirReal(path string, flags int) (int, error) {
	fd, err := openReal(path, flags|unix.O_DIRECTORY)
	if !errors.Is(err, unix.ENOENT) {
		return fd, pathError("open", path, err)
	}
	parent, err := mkdirReal(filepath.Dir(path), unix.O_PATH)
	if err != nil {
		return -1, err
	}
	defer unix.Close(parent)
	if err := unix.Mkdirat(parent, filepath.Base(path), 0o700); err != nil && !errors.Is(err, unix.EEXIST) {
		return -1, pathError("mkdir", path, err)
	}
	fd, err = openAt(parent, filepath.Base(path), flags|unix.O_DIRECTORY)
	return fd, pathError("open", path, err)
}

func pathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}
