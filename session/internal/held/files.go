package held

import (
	"cmp"
	"errors"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// A box can take away the permissions of a file or a folder, to hide what it wrote or to keep that in place.
// The functions here give the owner what they need for a moment, and follow no link.

// openPath is [safefs.Open] in spite of the modes of the folders on the way.
func openPath(root int, path string, flags int) (int, error) {
	fd, err := safefs.Open(root, path, flags)
	if !errors.Is(err, unix.EACCES) || path == "." {
		return fd, err
	}
	parent, err := openPath(root, filepath.Dir(path), safefs.AsFolder)
	if err != nil {
		return -1, err
	}
	defer unix.Close(parent)
	defer safefs.Grant(parent, 0o500)()
	return safefs.Open(parent, filepath.Base(path), flags)
}

// readFile reads a regular file of up to maxFile bytes, in spite of its mode.
func readFile(root int, path string) ([]byte, error) {
	file, err := safefs.ReadFile(root, path, maxFile)
	if errors.Is(err, unix.EACCES) {
		if handle, failure := openPath(root, path, safefs.AsIs); failure == nil {
			defer unix.Close(handle)
			defer safefs.Grant(handle, 0o400)()
			file, err = safefs.ReadFile(root, path, maxFile)
		}
	}
	return file.Data, err
}

func chmod(dir int, name string, mode uint32) error {
	fd, err := safefs.Open(dir, name, safefs.AsFolder)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return safefs.Chmod(fd, mode&0o7777)
}

// inFolder calls work with the folder around a path, which is writable during the call. A folder that is missing is
// made first, with the mode that it has in modes.
func inFolder(root int, path string, modes entries, work func(dir int, name string) error) error {
	folder := filepath.Dir(path)
	dir, err := openPath(root, folder, safefs.AsFolder)
	if errors.Is(err, unix.ENOENT) && folder != "." {
		err = inFolder(root, folder, modes, func(dir int, name string) error {
			return unix.Mkdirat(dir, name, cmp.Or(modes[folder].mode&0o7777, 0o777))
		})
		if err == nil {
			dir, err = openPath(root, folder, safefs.AsFolder)
		}
	}
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	defer safefs.Grant(dir, 0o700)()
	return work(dir, filepath.Base(path))
}

// move renames a path. To another file system it copies a link or a small file, and refuses all else.
func move(fromRoot int, from string, toRoot int, to string) error {
	return inFolder(fromRoot, from, nil, func(source int, name string) error {
		return inFolder(toRoot, to, nil, func(target int, newName string) error {
			handle, err := safefs.Open(source, name, safefs.AsIs)
			if err != nil {
				return err
			}
			defer unix.Close(handle)
			var st unix.Stat_t
			if err := unix.Fstat(handle, &st); err != nil {
				return err
			}
			if st.Mode&unix.S_IFMT == unix.S_IFDIR { // to move a folder, the kernel has to write its entry ".."
				defer safefs.Grant(handle, 0o200)()
			}
			if err := unix.Renameat(source, name, target, newName); !errors.Is(err, unix.EXDEV) {
				return err
			}
			if link, notLink := safefs.Readlink(source, name); notLink == nil {
				err = safefs.ReplaceLink(target, newName, link)
			} else if data, failure := readFile(source, name); failure != nil {
				err = failure
			} else {
				err = safefs.Replace(target, newName, data, safefs.Attributes{Mode: st.Mode & 0o7777, Modified: st.Mtim})
			}
			if err != nil {
				return err
			}
			return unix.Unlinkat(source, name, 0)
		})
	})
}
