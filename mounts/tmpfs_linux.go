package mounts

import (
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// tmpfs is a mount of ours that stays writable until the root is complete.
type tmpfs struct {
	fd     int
	id     uint64
	target string
}

// trackTmpfs notes a tmpfs of ours, and has Enter make it read-only unless it is writable.
func (r *Root) trackTmpfs(mount int, target string, writable bool) error {
	id, err := mountID(mount)
	r.own = append(r.own, id)
	if err != nil || writable {
		return err
	}
	fd, err := dup(mount)
	r.readOnly = append(r.readOnly, tmpfs{fd, id, target})
	return err
}

func (r *Root) tmpfs(m Mount) error {
	mount, err := newTmpfs(permissions(m.Mode, 0o755), m.Size, int(m.attributes()&unix.MOUNT_ATTR_NOEXEC))
	if err != nil {
		return err
	}
	defer unix.Close(mount)
	if err := r.attach(mount, true, m.Target); err != nil {
		return err
	}
	return r.trackTmpfs(mount, m.Target, m.Writable)
}

func (r *Root) dir(m Mount) error {
	dir, name, err := r.openParent(m.Target, true)
	if err != nil {
		return err
	}
	return ignoreExist(unix.Mkdirat(dir, name, permissions(m.Mode, 0o755)))
}

func (r *Root) symlink(m Mount) error {
	dir, name, err := r.openParent(m.Target, true)
	if err != nil {
		return err
	}
	err = unix.Symlinkat(m.Source, dir, name)
	if errors.Is(err, unix.EEXIST) {
		if existing, _ := readlink(dir, name); existing == m.Source {
			return nil
		}
	}
	return err
}

// file writes into the root itself where it can, which saves a mount. Elsewhere
// it mounts a scratch file, so that the data never lands on the host.
func (r *Root) file(m Mount) error {
	dir, name, err := r.openParent(m.Target, true)
	if err != nil {
		return err
	}
	id, err := mountID(dir)
	if err != nil {
		return err
	}
	mode := permissions(m.Mode, 0o644)
	if !m.Writable && slices.ContainsFunc(r.readOnly, func(t tmpfs) bool { return t.id == id }) {
		if err := writeNew(dir, name, m.Data, mode); !errors.Is(err, unix.EEXIST) {
			return err
		}
	}
	if err := r.scratch.open(r.stage); err != nil {
		return err
	}
	source, err := r.scratch.write(m.Data, mode)
	if err != nil {
		return err
	}
	tree, err := cloneTree(r.scratch.fd, source)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	if err := r.attach(tree, false, m.Target); err != nil {
		return err
	}
	return r.restrict(tree, "", m.attributes())
}

func writeNew(dir int, name, data string, mode uint32) error {
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	_, err = file.WriteString(data)
	return err
}
