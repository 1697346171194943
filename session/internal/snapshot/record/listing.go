package record

import (
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// These file systems move a folder's ctime whenever a name in it comes or goes, and no program can set it back.
// FUSE, network file systems and overlayfs make no such promise.
var withFolderCtimes = []uint32{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.TMPFS_MAGIC}

// ctimeDevice returns the device of an open folder if its file system is one of those, and otherwise 0.
func ctimeDevice(dir int) uint64 {
	var fs unix.Statfs_t
	var st unix.Stat_t
	if unix.Fstatfs(dir, &fs) != nil || !slices.Contains(withFolderCtimes, uint32(fs.Type)) || unix.Fstat(dir, &st) != nil {
		return 0
	}
	return st.Dev
}

// folderCtime returns the ctime of a folder if an unchanged ctime will show that its names are unchanged, and otherwise
// 0. A folder in which git merges files is always listed again.
func (w *Walker) folderCtime(st *unix.Stat_t, at place) int64 {
	if st.Dev != w.ctimeDevice || at.inGit && IsMergedByGit(filepath.Base(at.path)) {
		return 0
	}
	return w.trustedCtime(st.Ctim.Nano())
}

// list opens the folder n, fills in its attributes, and returns the names in it. If the folder's ctime is unchanged, it
// takes both from a cached tree. It may mark n as left out instead. Unless it fails, call done.
func (w *Walker) list(parent int, n, old *tree.Node, at place) (fd int, names []string, done func(), err error) {
	for _, cached := range [...]*tree.Node{old, at.recent} {
		isListed := cached.IsDir() && cached.Links != 0 && (cached.Recorded() || cached.IsCache())
		if !isListed || n.Ctime == 0 || n.Ctime != cached.Ctime || n.Inode != cached.Inode || cached.Mount != 0 || at.depth == 0 {
			continue
		}
		// The cached names of a folder that is closed to its owner come from a backup. Other walks must find it unreadable.
		if n.Mode&0o500 != 0o500 || old != nil && old.Mount != 0 {
			break
		}
		n.Xattrs, names = cached.Xattrs, make([]string, len(cached.Children))
		for i, child := range cached.Children {
			names[i] = child.Name
		}
		fd, err = safefs.Open(parent, n.Name, safefs.AsFolder)
		return fd, names, func() { unix.Close(fd) }, err
	}
	fd, st, done, err := w.open(parent, n, safefs.ForListing)
	if err != nil {
		return fd, nil, nil, err
	}
	if n.Mount = mountAt(fd); w.onOtherMount(fd, n, old, at) {
		n.LeftOut = tree.Mounted
	} else if st.Dev == w.state.Dev && st.Ino == w.state.Ino {
		n.LeftOut = tree.StateFolder
	} else if n.Xattrs, err = tree.ReadXattrs(fd); err == nil {
		n.Ctime = w.folderCtime(&st, at)
		names, err = safefs.List(fd)
	}
	if err != nil {
		done()
	}
	return fd, names, done, err
}
