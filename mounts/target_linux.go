package mounts

import (
	"errors"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// folder is an open folder of the new root.
type folder struct {
	path string
	fd   int
}

func (f *folder) close() {
	if f.fd >= 0 {
		unix.Close(f.fd)
	}
	*f = folder{fd: -1}
}

// openParent returns the folder that holds target, and the name in it. The root
// owns the descriptor. Runs of mounts in one folder look it up once.
func (r *Root) openParent(target string, create bool) (dir int, name string, err error) {
	parent, name := path.Dir(target), path.Base(target)
	if target == "/" {
		name = "."
	}
	if r.parent.path != parent {
		r.parent.close()
		if dir, err = r.openFolder(parent, create); err != nil {
			return -1, "", err
		}
		r.parent = folder{parent, dir}
	}
	return r.parent.fd, name, nil
}

// openFolder resolves unsafePath inside the new root.
func (r *Root) openFolder(unsafePath string, create bool) (int, error) {
	fd, err := r.openExact(unsafePath)
	hasLink, mustCreate := errors.Is(err, unix.ELOOP), create && errors.Is(err, unix.ENOENT)
	if !hasLink && !mustCreate {
		return fd, err
	}
	if mustCreate && r.makeFolders(unsafePath) == nil {
		return r.openExact(unsafePath)
	}
	reached, err := r.walk(unsafePath, create)
	if err != nil {
		return -1, err
	}
	return r.openExact(reached)
}

// makeFolders makes p and its missing parents. It fails at a link, which only walk may follow.
func (r *Root) makeFolders(p string) error {
	parent := path.Dir(p)
	dir, err := r.openExact(parent)
	if errors.Is(err, unix.ENOENT) && parent != "/" && r.makeFolders(parent) == nil {
		dir, err = r.openExact(parent)
	}
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return unix.Mkdirat(dir, path.Base(p), r.parentMode)
}

// walk returns the path, free of links, that unsafePath leads to in the new root.
func (r *Root) walk(unsafePath string, create bool) (string, error) {
	reached, links := "/", 0
	own := strings.Count(unsafePath, "/") + 1 // the parts left that no link has added
	for rest := strings.Split(unsafePath, "/"); len(rest) > 0; {
		next := path.Join(reached, rest[0])
		linked := len(rest) > own
		rest = rest[1:]
		own = min(own, len(rest))
		// Like bubblewrap, an OpenRoot does not create what a link points to.
		mustExist := r.open && linked
		link, err := r.step(next, create && !mustExist)
		switch {
		case err != nil:
			return "", err
		case link == "":
			reached = next
			continue
		case links == maxLinks:
			return "", unix.ELOOP
		case path.IsAbs(link):
			reached = "/"
		}
		links++
		rest = append(strings.Split(link, "/"), rest...)
	}
	return reached, nil
}

// step looks at the last part of a path whose parent is a real folder. It
// returns the content of a link that may be followed, or "" for anything else.
func (r *Root) step(p string, create bool) (link string, err error) {
	if p == "/" {
		return "", nil
	}
	dir, err := r.openExact(path.Dir(p))
	if err != nil {
		return "", err
	}
	defer unix.Close(dir)
	link, err = readlink(dir, path.Base(p))
	switch {
	case errors.Is(err, unix.EINVAL):
		return "", nil
	case errors.Is(err, unix.ENOENT) && create:
		return "", ignoreExist(unix.Mkdirat(dir, path.Base(p), r.parentMode))
	case err != nil:
		return "", err
	}
	// A planted link could steer a mount point into the project or a shared folder.
	var fs unix.Statfs_t
	if err := unix.Fstatfs(dir, &fs); err != nil {
		return "", err
	}
	if r.open || fs.Flags&unix.ST_RDONLY != 0 {
		return link, nil
	}
	id, err := mountID(dir)
	if err == nil && !slices.Contains(r.own, id) {
		err = failed("follow a link in a writable folder:", p, unix.ELOOP)
	}
	return link, err
}

func (r *Root) openExact(p string) (int, error) {
	return unix.Openat2(r.root, "."+p, &unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_NO_SYMLINKS, // p is clean, so it has no ".."
	})
}

// attach puts the detached mount tree at target, on a new mount point if needed.
func (r *Root) attach(tree int, isDir bool, target string) error {
	dir, name, err := r.openParent(target, true)
	if err != nil {
		return err
	}
	if isDir {
		err = unix.Mkdirat(dir, name, 0o755)
	} else {
		err = unix.Mknodat(dir, name, unix.S_IFREG|0o444, 0)
	}
	if err = ignoreExist(err); err != nil {
		return failed(stepMountPoint, target, err)
	}
	if err := r.place(tree, dir, name); err != nil {
		return explainMismatch(dir, name, isDir, err)
	}
	if target == "/" {
		r.parent.close()
		unix.Close(r.root)
		r.root, err = dup(tree)
	}
	return err
}

// explainMismatch replaces the EINVAL that move_mount gives for a mount point of
// the wrong type.
func explainMismatch(dir int, name string, isDir bool, err error) error {
	var st unix.Stat_t
	if unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return err
	}
	switch kind := st.Mode & unix.S_IFMT; {
	case isDir && kind == unix.S_IFLNK:
		return unix.ELOOP
	case isDir && kind != unix.S_IFDIR:
		return unix.ENOTDIR
	case !isDir && kind == unix.S_IFDIR:
		return unix.EISDIR
	}
	return err
}
