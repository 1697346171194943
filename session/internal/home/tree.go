package home

import (
	"context"
	"errors"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// tree is an open sandbox home. Its methods take clean paths relative to the
// home, and set aside what the last box left at those paths.
type tree struct {
	ctx    context.Context // ends a wait for a lock
	path   string
	dirs   map[string]int // open folders; "." is the home
	parent int            // the home's parent, locked, once a repair has needed it
}

func openTree(ctx context.Context, path string) (*tree, error) {
	fd, err := safefs.MkdirAll(path, safefs.AsFolder)
	if err != nil {
		return nil, safefs.PathError("open", path, err)
	}
	t := &tree{ctx: ctx, path: path, dirs: map[string]int{".": fd}, parent: -1}
	var st unix.Stat_t
	if err = unix.Fstat(fd, &st); err == nil && st.Mode&0o7777 != 0o700 {
		err = safefs.Chmod(fd, 0o700)
	}
	if err != nil {
		t.close()
		return nil, safefs.PathError("chmod", path, err)
	}
	return t, nil
}

func (t *tree) close() {
	for _, fd := range t.dirs {
		unix.Close(fd)
	}
	if t.parent >= 0 {
		safefs.Release(t.parent)
	}
}

// dir opens a real folder that its owner can use. The tree closes it.
func (t *tree) dir(path string) (int, error) {
	if fd, ok := t.dirs[path]; ok {
		return fd, nil
	}
	parent, err := t.dir(filepath.Dir(path))
	if err != nil {
		return -1, err
	}
	name := filepath.Base(path)
	fd, err := safefs.Open(parent, name, safefs.AsFolder)
	if err != nil {
		if err = t.clear(parent, name, unix.S_IFDIR); err == nil {
			err = unix.Mkdirat(parent, name, 0o700)
		}
		if err == nil || errors.Is(err, unix.EEXIST) {
			fd, err = safefs.Open(parent, name, safefs.AsFolder)
		}
		if err != nil {
			return -1, t.error("mkdir", path, err)
		}
	}
	t.dirs[path] = fd
	var st unix.Stat_t
	if err = unix.Fstat(fd, &st); err == nil && st.Mode&0o700 != 0o700 {
		err = safefs.Chmod(fd, st.Mode&0o777|0o700)
	}
	return fd, t.error("chmod", path, err)
}

// touch makes sure of a regular file to mount on. It never replaces one: that
// would detach the mount of a box that is running.
func (t *tree) touch(path string) error {
	return t.put("create", path, unix.S_IFREG, func(dir int, name string) error {
		if err := unix.Mknodat(dir, name, unix.S_IFREG|0o600, 0); !errors.Is(err, unix.EEXIST) {
			return err
		}
		return nil
	})
}

// symlink makes sure of a link with the given content.
func (t *tree) symlink(path, content string) error {
	return t.put("symlink", path, unix.S_IFLNK, func(dir int, name string) error {
		if now, err := safefs.Readlink(dir, name); err == nil && now == content {
			return nil
		}
		return safefs.ReplaceLink(dir, name, content)
	})
}

// statCopy makes the folder for a copy, and returns the status of what is at its path, or zeros.
func (t *tree) statCopy(path string) (st unix.Stat_t, err error) {
	dir, err := t.dir(filepath.Dir(path))
	if err == nil {
		_ = unix.Fstatat(dir, filepath.Base(path), &st, unix.AT_SYMLINK_NOFOLLOW)
	}
	return st, err
}

func (t *tree) read(path string, limit int64) (safefs.File, error) {
	return safefs.ReadFile(t.dirs["."], path, limit)
}

// write replaces whatever is at path with a file.
func (t *tree) write(path string, data []byte, a safefs.Attributes) error {
	return t.put("write", path, unix.S_IFREG, func(dir int, name string) error { return safefs.Replace(dir, name, data, a) })
}

// put calls create once path has its folder, and holds nothing of another type.
func (t *tree) put(op, path string, fileType uint32, create func(dir int, name string) error) error {
	dir, err := t.dir(filepath.Dir(path))
	if err != nil {
		return err
	}
	name := filepath.Base(path)
	if err = t.clear(dir, name, fileType); err == nil {
		err = create(dir, name)
	}
	return t.error(op, path, err)
}

// clear frees name, unless a file of the wanted type has it. A file or a folder
// may hold someone's work, so it is renamed rather than removed.
func (t *tree) clear(dir int, name string, want uint32) error {
	var st unix.Stat_t
	err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	switch found := st.Mode & unix.S_IFMT; {
	case errors.Is(err, unix.ENOENT) || found == want:
		return nil
	case err != nil:
		return err
	case t.parent < 0:
		// Without a lock, a second start could remove the first one's repair.
		// No box sees the parent, so none can hold it.
		if t.parent, err = safefs.Open(safefs.Cwd, filepath.Dir(t.path), safefs.ForListing); err != nil {
			t.parent = -1
			return err
		}
		if err := lock(t.ctx, t.parent); err != nil {
			return err
		}
		return t.clear(dir, name, want)
	case found == unix.S_IFDIR || found == unix.S_IFREG && st.Size > 0:
		return unix.Renameat(dir, name, dir, name[:min(len(name), 200)]+safefs.TempName())
	default:
		return unix.Unlinkat(dir, name, 0)
	}
}

func (t *tree) error(op, path string, err error) error {
	return safefs.PathError(op, filepath.Join(t.path, path), err)
}
