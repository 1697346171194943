package mounts

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

// errDeleted is the kernel's refusal to attach or change a mount of, or in, something deleted.
var errDeleted = fmt.Errorf("it was deleted meanwhile: %w", unix.ENOENT)

// bind tries again if the host deletes or replaces the source, or the folder of
// the mount point, while it is being mounted.
func (r *Root) bind(m Mount) (err error) {
	for range 5 {
		if err = r.bindOnce(m); !errors.Is(err, errDeleted) {
			break
		}
		r.parent.close() // its path may lead to a new folder by now
	}
	return err
}

func (r *Root) bindOnce(m Mount) error {
	tree, err := r.cloneSource(m)
	if m.Optional && isMissing(err) {
		return nil
	}
	if err != nil {
		return failed("open source", m.Source, err)
	}
	defer unix.Close(tree)
	isDir, err := isFolder(tree)
	if err != nil {
		return err
	}
	if err = r.attach(tree, isDir, m.Target); err == nil {
		err = r.restrict(tree, m.Source, m.attributes())
	}
	// A deleted mount point loses its mount, which then gives EINVAL.
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EINVAL) {
		if isDeleted(tree) || isDeleted(r.parent.fd) {
			return errDeleted
		}
	}
	return err
}

func isDeleted(fd int) bool {
	var st unix.Stat_t
	return unix.Fstat(fd, &st) == nil && st.Nlink == 0
}

func (r *Root) cloneSource(m Mount) (int, error) {
	if r.extension != nil {
		return dup(r.extension.source)
	}
	if !m.NoFollow {
		return unix.OpenTree(unix.AT_FDCWD, m.Source, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	}
	source, err := unix.Openat2(unix.AT_FDCWD, m.Source, &unix.OpenHow{
		Flags:   unix.O_PATH | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
	if err != nil {
		return -1, err
	}
	defer unix.Close(source)
	return cloneTree(source, "")
}

// attributes are the restrictions that m adds to those of the host's mount.
func (m Mount) attributes() uint64 {
	attrs := uint64(unix.MOUNT_ATTR_NOSUID)
	if !m.Devices {
		attrs |= unix.MOUNT_ATTR_NODEV
	}
	if !m.Writable {
		attrs |= unix.MOUNT_ATTR_RDONLY
	}
	if m.NoExec {
		attrs |= unix.MOUNT_ATTR_NOEXEC
	}
	return attrs
}

// pin mounts the target on itself: the kernel refuses to rename a mount point.
func (r *Root) pin(m Mount) error {
	dir, name, err := r.openParent(m.Target, false)
	if err != nil {
		return ignoreMissing(err)
	}
	tree, err := r.cloneInPlace(dir, name)
	if err != nil {
		return ignoreMissing(err)
	}
	return unix.Close(tree)
}

// cloneInPlace mounts dir/name on itself and returns the new mount.
func (r *Root) cloneInPlace(dir int, name string) (int, error) {
	tree, err := unix.OpenTree(dir, name, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_SYMLINK_NOFOLLOW)
	if err != nil {
		return -1, err
	}
	if err := r.place(tree, dir, name); err != nil {
		unix.Close(tree)
		return -1, err
	}
	return tree, nil
}

func isMissing(err error) bool { return errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) }

func ignoreMissing(err error) error {
	if isMissing(err) {
		return nil
	}
	return err
}
