package record

import (
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// mountAt returns a number for the file system that is mounted on an open file or folder, or 0 if none is. It uses the
// file system's ID and not the mount's, so the number usually survives a reboot.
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

// onOtherMount reports whether an open folder shows another file system than it did in the snapshot. A box cannot mount
// on the host, so the user has mounted or unmounted a drive, and an undo must leave the files alone.
func (w *Walker) onOtherMount(fd int, n, old *tree.Node, at place) bool {
	if w.purpose == ToStart || at.depth == 0 {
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
