package snapshot

import (
	"errors"
	"io"
	"time"

	"golang.org/x/sys/unix"
)

func (w *walker) file(dir int, n, old *node, at place) error {
	if !w.fits(n.size, old, at) {
		n.omit = TooLarge
		return nil
	}
	mayBeSame := old.hasObject() && old.size == n.size
	if w.purpose == toLook && !mayBeSame {
		return nil
	}
	size := n.size
	fd, _, done, err := w.open(dir, n, fileFlags)
	if err != nil {
		return err
	}
	defer done()
	if n.size != size && (w.purpose == toLook || n.size > w.store.opts.MaxFileSize) {
		return errSwapped
	}
	content := io.NewSectionReader(descriptor(fd), 0, n.size) // a file that keeps growing is read this far
	if w.purpose == toLook {
		n.sum, n.size, err = hashCopy(w.ctx, nil, content)
	} else {
		n.sum, n.size, err = w.batch.add(w.ctx, content, fd)
	}
	w.read.Add(n.size)
	// Git's rule: a write in the same tick of the file system's clock would leave the times as they are.
	tick := 20 * time.Millisecond
	if n.ctime%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	if n.ctime > w.started-int64(tick) {
		n.ctime = 0
	}
	return err
}

// open opens the file or folder that n stands for, and takes n's attributes from what it really opened.
func (w *walker) open(dir int, n *node, flags int) (fd int, st unix.Stat_t, done func(), err error) {
	fd, err = openAt(dir, n.name, flags, 0)
	if err == nil {
		if err = statAs(fd, n, &st); err == nil && n.isDir() && (n.mode&0o100 == 0 || st.Uid != w.uid) {
			err = unix.Fstatat(fd, ".", new(unix.Stat_t), 0) // a folder can be readable and yet not searchable
		}
		if err == nil {
			return fd, st, func() { unix.Close(fd) }, nil
		}
		unix.Close(fd)
	}
	if w.purpose != toRescue || !errors.Is(err, unix.EACCES) {
		return -1, st, nil, err
	}
	return openLocked(dir, n, flags)
}

// openLocked opens what its owner may not read, by allowing that until done is called.
func openLocked(dir int, n *node, flags int) (fd int, st unix.Stat_t, done func(), err error) {
	var handle int
	if n.name == "." {
		handle, err = unix.FcntlInt(uintptr(dir), unix.F_DUPFD_CLOEXEC, 0)
	} else {
		handle, err = openAt(dir, n.name, unix.O_PATH|unix.O_NOFOLLOW, 0)
	}
	if err != nil {
		return -1, st, nil, err
	}
	if err = statAs(handle, n, &st); err != nil {
		unix.Close(handle)
		return -1, st, nil, err
	}
	need, name := uint32(0o400), byDescriptor(handle)
	if n.isDir() {
		need, name = 0o500, name+"/."
	}
	revoke := grant(handle, n.mode, need)
	if fd, err = openAt(unix.AT_FDCWD, name, flags&^unix.O_NOFOLLOW, 0); err != nil {
		revoke()
		unix.Close(handle)
		return -1, st, nil, err
	}
	return fd, st, func() { unix.Close(fd); revoke(); unix.Close(handle) }, nil
}

func statAs(fd int, n *node, st *unix.Stat_t) error {
	if err := unix.Fstat(fd, st); err != nil {
		return err
	}
	if st.Mode&unix.S_IFMT != n.kind() {
		return errSwapped
	}
	n.meta = metaOf(st)
	return nil
}

func readLink(dir int, n *node) error {
	var buf [unix.PathMax]byte
	size, err := unix.Readlinkat(dir, n.name, buf[:])
	if errors.Is(err, unix.EINVAL) {
		return errSwapped
	} else if err != nil {
		return err
	}
	n.target = string(buf[:size])
	return nil
}

// A descriptor is an open regular file.
type descriptor int

func (d descriptor) ReadAt(p []byte, offset int64) (int, error) {
	n, err := unix.Pread(int(d), p, offset)
	if n == 0 && err == nil {
		err = io.EOF
	}
	return max(n, 0), err
}
