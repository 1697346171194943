package mounts

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// scratch is a tmpfs outside the new root, for files that are mounted into it.
// It is made on first use.
type scratch struct {
	fd    int // zero until then
	files int
}

// The masks that are mounted over hidden paths. They have no permissions.
const (
	hiddenFile   = "file"
	hiddenFolder = "folder"
)

func (s *scratch) open(stage int) (err error) {
	if s.fd != 0 {
		return nil
	}
	if s.fd, err = newTmpfs(0o755, 0, 0); err != nil {
		return err
	}
	if err := unix.Mkdirat(stage, "scratch", 0o755); err != nil {
		return err
	}
	if err := moveMount(s.fd, stage, "scratch"); err != nil {
		return err
	}
	if err := unix.Mkdirat(s.fd, hiddenFolder, 0); err != nil {
		return err
	}
	return unix.Mknodat(s.fd, hiddenFile, unix.S_IFREG, 0)
}

// write makes a file in the open scratch folder, and returns its name.
func (s *scratch) write(data string, mode uint32) (name string, err error) {
	s.files++
	name = strconv.Itoa(s.files)
	return name, writeNew(s.fd, name, data, mode)
}

func (s *scratch) close() {
	if s.fd != 0 {
		unix.Close(s.fd)
	}
}

// hide masks what is at the target. It makes no mount point, so a missing path
// leaves no placeholder.
func (r *Root) hide(m Mount) error {
	dir, name, err := r.openParent(m.Target, false)
	if err != nil {
		return ignoreMissing(err)
	}
	var st unix.Stat_t
	if err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return ignoreMissing(err)
	}
	if err := r.scratch.open(r.stage); err != nil {
		return err
	}
	mask := hiddenFile
	switch isFolder := st.Mode&unix.S_IFMT == unix.S_IFDIR; {
	case isFolder && m.IsMasked():
		return nil
	case isFolder:
		mask = hiddenFolder
	case m.IsMasked():
		if mask, err = r.scratch.write(m.Data, permissions(m.Mode, 0)); err != nil {
			return err
		}
	}
	tree, err := cloneTree(r.scratch.fd, mask)
	if err != nil {
		return err
	}
	defer unix.Close(tree)
	if err := r.place(tree, dir, name); err != nil {
		return ignoreMissing(err)
	}
	return r.restrict(tree, "", unix.MOUNT_ATTR_RDONLY)
}
