package record

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// isDead reports the errors of a mount whose server is gone.
func isDead(err error) bool {
	var errno unix.Errno
	errors.As(err, &errno)
	return slices.Contains([]unix.Errno{unix.ENOTCONN, unix.ECONNABORTED, unix.EHOSTDOWN, unix.EHOSTUNREACH, unix.ENODEV, unix.ETIMEDOUT}, errno)
}

// mountAt returns a number for what is mounted on an open file or folder, or 0 if nothing is. The number comes from
// the file system's own ID and not the mount's, so it mostly lasts through a restart.
func mountAt(fd int) uint64 {
	var st unix.Statx_t
	if err := unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_INO, &st); err != nil || st.Attributes&unix.STATX_ATTR_MOUNT_ROOT == 0 {
		return 0
	}
	var fs unix.Statfs_t
	_ = unix.Fstatfs(fd, &fs) // the inode alone still tells most apart
	id := uint64(uint32(fs.Fsid.Val[0]))<<32 | uint64(uint32(fs.Fsid.Val[1]))
	return max(id^st.Ino, 1)
}

// onOtherMount reports whether an open folder shows another file system than it did in the snapshot. A box cannot
// mount on the host, so that is the user's drive, and neither its files nor those that it covers have changed.
func (w *Walker) onOtherMount(fd int, n, old *tree.Node, at place) bool {
	if w.purpose == ToRecord || at.depth == 0 {
		return false
	}
	if old == nil {
		return n.Mount != 0
	}
	recordsNoMounts := old.Inode == 0 // as in format 1
	if recordsNoMounts {
		return n.Mount != 0 && !sharesAFile(fd, ".", old)
	}
	return n.Mount != old.Mount
}

// sharesAFile reports whether a folder still holds one of the very files that an old tree has for it.
func sharesAFile(dir int, path string, old *tree.Node) bool {
	return slices.ContainsFunc(old.Children, func(child *tree.Node) bool {
		var st unix.Stat_t
		path := tree.Join(path, child.Name)
		if unix.Fstatat(dir, path, &st, unix.AT_SYMLINK_NOFOLLOW) != nil || tree.MetaOf(&st).Kind() != child.Kind() {
			return false
		}
		return child.Is(tree.File) && child.Inode == st.Ino || sharesAFile(dir, path, child)
	})
}
