package record

import (
	"errors"
	"io"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A comparison does not hash a file of more than maxCompared bytes if its size already shows that it differs.
const maxCompared = 100 << 20

// file fills in the node of a regular file, and stores its content unless the walk only compares.
func (w *Walker) file(dir int, n, old *tree.Node, at place) error {
	if !w.fits(n.Size, old, at) {
		n.LeftOut = tree.TooLarge
		return nil
	}
	fd, _, done, err := w.open(dir, n, safefs.ForReading)
	if err != nil {
		return err
	}
	defer done()
	if !w.fits(n.Size, old, at) {
		return project.ErrChanged
	}
	if w.purpose != ToStart && (old == nil || old.Inode != n.Inode) && mountAt(fd) != 0 {
		n.LeftOut = tree.Mounted
		return nil
	}
	if n.Xattrs, err = tree.ReadXattrs(fd); err != nil {
		return err
	}
	earlier := at.recent
	if !earlier.HasContent() || old.HasContent() && old.Size == n.Size {
		earlier = old
	}
	content, size := io.NewSectionReader(descriptor{fd, &w.BytesRead}, 0, n.Size), n.Size // a growing file is read only this far
	if w.purpose == ToCompare {
		if size <= maxCompared || earlier.HasContent() && earlier.Size == size {
			n.Sum, n.Size, err = tree.HashCopy(w.ctx, nil, content)
		}
		n.Ctime = w.trustedCtime(n.Ctime)
		return err
	}
	showsWrites, hasWriter := showsNextWrite(fd)
	if isGitFile(size, at) {
		n.Sum, n.Size, err = w.Store.Add(w.ctx, content, fd)
	} else if n.Sum, n.Size, err = w.Store.AddFile(w.ctx, content, fd, earlier); errors.Is(err, store.ErrNoRoom) {
		n.LeftOut, n.Size = tree.TooLarge, size
		return nil
	}
	var after unix.Stat_t
	if unix.Fstat(fd, &after) == nil && after.Ctim.Nano() != n.Ctime || hasWriter && w.trustedCtime(n.Ctime) == 0 {
		n.Ctime = tree.BeingWritten
	} else if n.Ctime = w.trustedCtime(n.Ctime); !showsWrites {
		n.Ctime = 0
	}
	return err
}

// showsNextWrite tries to make sure that the next write to an open file changes its ctime. A write through a shared
// mapping does so only if the page is clean, so this flushes the pages of a file that may be mapped.
func showsNextWrite(fd int) (shows, hasWriter bool) {
	if hasWriter, err := safefs.HasWriter(fd); err == nil && !hasWriter {
		return true, false
	} else if hasWriter {
		var fs unix.Statfs_t
		neverClean := unix.Fstatfs(fd, &fs) != nil || fs.Type == unix.TMPFS_MAGIC
		return !neverClean && unix.Fdatasync(fd) == nil, true
	}
	// The kernel tells only the owner whether a file has a writer. For a clean file, this flush costs nothing.
	return unix.SyncFileRange(fd, 0, 0, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT) == nil, false
}

// trustedCtime returns a ctime, or 0 if it is too fresh to show that nothing has changed. This is git's rule: a write in
// the same tick of the file system's clock would leave the times as they are.
func (w *Walker) trustedCtime(ctime int64) int64 {
	tick := 20 * time.Millisecond
	if ctime%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	if ctime > w.started-int64(tick) {
		return 0
	}
	return ctime
}

func readLink(dir int, n *tree.Node) (err error) {
	n.Target, err = safefs.Readlink(dir, n.Name)
	if errors.Is(err, unix.EINVAL) {
		return project.ErrChanged
	}
	return err
}

// A descriptor is an open regular file, with a count of the bytes that were read.
type descriptor struct {
	fd   int
	read *atomic.Int64
}

func (d descriptor) ReadAt(p []byte, offset int64) (int, error) {
	n, err := unix.Pread(d.fd, p, offset)
	d.read.Add(int64(max(n, 0)))
	if n == 0 && err == nil {
		err = io.EOF
	}
	return max(n, 0), err
}

// open opens the file or folder that n stands for, and takes n's attributes from what it really opened.
func (w *Walker) open(dir int, n *tree.Node, flags int) (fd int, st unix.Stat_t, done func(), err error) {
	fd, st, err = openAs(dir, n, flags)
	if err == nil {
		surelySearchable := n.Mode&0o100 != 0 && st.Uid == w.owner
		if n.IsDir() && !surelySearchable {
			err = unix.Fstatat(fd, ".", new(unix.Stat_t), 0) // a folder can be readable and yet not searchable
		}
		if err == nil {
			return fd, st, func() { unix.Close(fd) }, nil
		}
		unix.Close(fd)
	}
	if w.purpose != ToBackUp || !errors.Is(err, unix.EACCES) {
		return -1, st, nil, err
	}
	// A box has taken away the owner's permission to read, so grant that until done is called.
	handle, st, err := openAs(dir, n, safefs.AsIs)
	if err != nil {
		return -1, st, nil, err
	}
	need, path := uint32(0o400), safefs.ProcPath(handle)
	if n.IsDir() {
		need, path = 0o500, path+"/."
	}
	revoke := safefs.Grant(handle, need)
	if fd, err = safefs.OpenTrusted(path, flags); err != nil {
		revoke()
		unix.Close(handle)
		return -1, st, nil, err
	}
	return fd, st, func() { unix.Close(fd); revoke(); unix.Close(handle) }, nil
}

func openAs(dir int, n *tree.Node, flags int) (fd int, st unix.Stat_t, err error) {
	if n.Name == "." && flags == safefs.AsIs { // "." cannot be looked up in a folder without permissions
		fd, err = unix.FcntlInt(uintptr(dir), unix.F_DUPFD_CLOEXEC, 0)
	} else {
		fd, err = safefs.Open(dir, n.Name, flags)
	}
	if err != nil {
		return -1, st, err
	}
	if st, err = project.StatAs(fd, n.Kind()); err != nil {
		unix.Close(fd)
		return -1, st, err
	}
	n.Meta = tree.MetaOf(&st)
	return fd, st, nil
}
