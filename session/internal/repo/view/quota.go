package view

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// The limits of a box. Past one, a call fails and the supervisor goes on.
const (
	maxHandles = 4096      // open files and folders
	maxMemory  = 512 << 20 // drafts, listings and the names that the kernel remembers
	maxPrivate = 1 << 30   // the private files of one git directory
	nameCost   = 64 << 10  // what each of those counts for, beyond its content
	maxOpened  = 16        // config files whose last text is remembered
	maxPath    = 1024
	maxDepth   = 32
	maxText    = 4 << 20   // a checked file
	maxData    = 256 << 20 // an index, packed-refs, or a file that is copied between the layers

	// bookkeeping is the memory for a node, a draft or a listed name, beyond its path.
	bookkeeping = 256
)

// Quota bounds what all the views of one box take from the supervisor.
type Quota struct {
	onLimit         func(text string)
	maxHandles      int64
	handles, memory atomic.Int64
}

// NewQuota returns a quota that tells onLimit which limit a call has met.
func NewQuota(onLimit func(text string)) *Quota {
	files := unix.Rlimit{Cur: 1024}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &files) // it fails only for a bad argument
	// The network can take five eighths of the descriptors, and the supervisor needs some for its other work.
	return &Quota{onLimit: onLimit, maxHandles: int64(min(maxHandles, files.Cur/4))}
}

func (q *Quota) exceeded(errno unix.Errno, limit string, args ...any) error {
	q.onLimit("the box met a limit in a git directory: " + fmt.Sprintf(limit, args...))
	return errno
}

func (q *Quota) takeHandle() error {
	if q.handles.Add(1) > q.maxHandles {
		q.handles.Add(-1)
		return q.exceeded(unix.EMFILE, "%d open files", q.maxHandles)
	}
	return nil
}

// takeMemory gives memory back if size is negative.
func (q *Quota) takeMemory(size int) error {
	if q.memory.Add(int64(size)) > maxMemory && size > 0 {
		q.freeMemory(size)
		return q.exceeded(unix.ENOMEM, "%d MiB of unfinished files and listings", maxMemory>>20)
	}
	return nil
}

func (q *Quota) freeMemory(size int) { q.memory.Add(-int64(size)) }

// reservePrivate makes sure that the private files may grow by size. It does not track
// what the box removes, and instead measures the files again before it refuses.
func (o *overlay) reservePrivate(size int64) error {
	if o.ownUsed < 0 || size > maxPrivate-o.ownUsed {
		o.ownUsed = o.measurePrivate()
	}
	if size > maxPrivate-o.ownUsed {
		return o.Quota.exceeded(unix.EDQUOT, "%d GiB or %d files of its own, such as hooks", maxPrivate>>30, maxPrivate/nameCost)
	}
	o.ownUsed += size
	return nil
}

// reserveGrowth counts a write to a private file, with the hole that it leaves.
func (o *overlay) reserveGrowth(l *layer, fd int, offset uint64, size int) error {
	if l != &o.own {
		return nil
	}
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return err
	}
	return o.reservePrivate(min(max(int64(offset)-st.Size, 0), maxPrivate) + int64(size))
}

func (o *overlay) measurePrivate() (used int64) {
	_ = filepath.WalkDir(o.own.path, func(_ string, entry fs.DirEntry, err error) error { // it returns no error
		if err == nil {
			if info, err := entry.Info(); err == nil {
				used += nameCost + info.Size()
			}
		}
		return nil
	})
	return used + o.unlinkedSize()
}
