package copier

import (
	"errors"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// chunk is how many bytes are copied between two checks of the context.
const chunk = 16 << 20

// An identity is the same for all hard links to a file. It includes the ctime, because a file system reuses the number
// of a deleted inode at once.
type identity struct {
	device, inode uint64
	changed       unix.Timespec
}

type firstCopy struct {
	sync.Mutex
	path string // from the origin
}

// file copies a regular file. Hard links to one file become hard links to one copy. It never links to the original,
// which a box could then write.
func (c *Copier) file(at place, name string, st *unix.Stat_t) error {
	if st.Nlink == 1 {
		return c.copyFile(at, name, st)
	}
	entry, _ := at.origin.linked.LoadOrStore(identity{st.Dev, st.Ino, st.Ctim}, new(firstCopy))
	first := entry.(*firstCopy)
	first.Lock()
	defer first.Unlock()
	if fd, err := safefs.Open(at.origin.to, first.path, safefs.AsIs); err == nil {
		defer unix.Close(fd)
		if unix.Linkat(safefs.Cwd, safefs.ProcPath(fd), at.to, name, unix.AT_SYMLINK_FOLLOW) == nil {
			return nil
		}
	}
	err := c.copyFile(at, name, st)
	if err == nil {
		first.path = strings.TrimPrefix(tree.Join(at.path, name), at.origin.path+"/")
	}
	return err
}

func (c *Copier) copyFile(at place, name string, st *unix.Stat_t) error {
	from, err := safefs.Open(at.from, name, safefs.ForReading)
	if err != nil {
		return err
	}
	defer unix.Close(from)
	if *st, err = project.StatAs(from, tree.File); err != nil {
		return err
	}
	const fresh = unix.O_WRONLY | unix.O_CREAT | unix.O_EXCL
	to, err := safefs.Open(at.to, name, fresh)
	if errors.Is(err, unix.EEXIST) && unix.Unlinkat(at.to, name, 0) == nil { // a worktree's own file replaces the repository's
		to, err = safefs.Open(at.to, name, fresh)
	}
	if err != nil {
		return err
	}
	if err = c.content(from, to, st); err == nil {
		err = c.setAccess(to, st)
	}
	return errors.Join(err, unix.Close(to))
}

func (c *Copier) content(from, to int, st *unix.Stat_t) error {
	if st.Size == 0 {
		return nil
	}
	if !c.noReflink.Load() {
		if unix.IoctlFileClone(to, from) == nil {
			c.bytes.Add(st.Size)
			return nil
		}
		c.noReflink.Store(true)
	}
	if sparse := st.Blocks*512 < st.Size; !sparse {
		return c.span(from, to, 0, st.Size)
	}
	// Holes stay holes, since a box can make a sparse file of a terabyte in a moment.
	for offset := int64(0); offset < st.Size; {
		start, err := unix.Seek(from, offset, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			break
		} else if err != nil {
			return err
		}
		if offset, err = unix.Seek(from, start, unix.SEEK_HOLE); err != nil {
			return err
		}
		if err := c.span(from, to, start, min(offset, st.Size)); err != nil {
			return err
		}
	}
	return unix.Ftruncate(to, st.Size)
}

// span copies the bytes from start to end, or as many as the file still has.
func (c *Copier) span(from, to int, start, end int64) error {
	if start > 0 {
		if _, err := unix.Seek(to, start, io.SeekStart); err != nil {
			return err
		}
	}
	for start < end && c.ctx.Err() == nil {
		// Unlike copy_file_range, this works between any two file systems.
		n, err := unix.Sendfile(to, from, &start, int(min(end-start, chunk)))
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || n == 0 {
			return os.NewSyscallError("copy", err)
		}
		c.bytes.Add(int64(n))
	}
	return c.ctx.Err()
}
