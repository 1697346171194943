package record

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A place is where in the project a name is.
type place struct {
	path         string
	depth        int
	inGit        bool
	inCache      bool       // in a cache folder, of which only names, sizes and times are recorded
	replacesFile bool       // in a folder that stands where the old tree has a file
	recent       *tree.Node // what [Walker.Recent] has there
}

// entry reads one name in the folder at parent. It returns nil if the name is gone or the walk has failed.
func (w *Walker) entry(dir int, name string, old *tree.Node, parent place) *tree.Node {
	for try := 1; w.ctx.Err() == nil; try++ {
		var st unix.Stat_t
		var err error
		if parent.depth < 0 {
			err = unix.Fstat(dir, &st) // even "." cannot be looked up in a folder without permissions
		} else {
			err = unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW)
		}
		if errors.Is(err, unix.ENOENT) {
			return nil
		}
		if err == nil && w.isUntouched(old, &st, parent) {
			return old
		}
		recent := parent.recent.Child(name)
		// A backup skips this cache. It reads what the undo will remove again, and so verifies the stored copy.
		if err == nil && w.purpose != ToBackUp && !old.Omitted() && w.isUntouched(recent, &st, parent) && w.fits(st.Size, nil, parent) {
			return recent
		}
		n := &tree.Node{Name: name, Meta: tree.MetaOf(&st)}
		inGit := parent.inGit || name == ".git" || w.Project.GitDir
		at := place{tree.Join(parent.path, name), parent.depth + 1, inGit, parent.inCache, parent.replacesFile, recent}
		if n.IsDir() && w.Enters != nil && parent.depth >= 0 && !w.Enters(at.path) {
			return old
		} else if n.IsDir() {
			n.Ctime = w.folderCtime(&st, at)
		}
		if err == nil {
			err = w.fill(dir, n, old, at)
		}
		switch reason := ReasonFor(err); {
		case at.inCache:
			n.LeftOut = tree.Rebuildable
		case err == nil:
		case reason == 0:
			w.fail(fmt.Errorf("%q: %w", at.path, err))
			return nil
		case reason == tree.Unsteady && try < MaxTries:
			continue
		case reason == tree.Mounted: // even its status may be unknown
			n.Mode, n.LeftOut = cmp.Or(n.Mode, uint32(tree.Folder)), reason
		default:
			n.LeftOut = reason
		}
		return w.reuse(n, old, recent)
	}
	return nil
}

// isUntouched reports whether a file is still what a cached node says.
func (w *Walker) isUntouched(cached *tree.Node, st *unix.Stat_t, parent place) bool {
	if !cached.Is(tree.File) || cached.Ctime == 0 || w.Store != nil && w.Store.Repairing {
		return false
	}
	now := tree.MetaOf(st)
	if parent.inCache {
		now.LeftOut = tree.Rebuildable
	}
	return cached.Meta == now
}

// MaxTries bounds how often a name is read while another process keeps replacing it.
const MaxTries = 4

// ReasonFor returns why a name is left out after an error in reading it, or 0 if the error must end the walk.
// [tree.Unsteady] means that another process has just replaced it, so it is worth another try.
func ReasonFor(err error) tree.Reason {
	if errors.Is(err, project.ErrChanged) {
		return tree.Unsteady
	}
	switch errno, _ := errors.AsType[unix.Errno](err); errno {
	case unix.ENOENT, unix.ENOTDIR, unix.ELOOP, unix.ENXIO, unix.EAGAIN, unix.ESTALE, unix.EINTR:
		return tree.Unsteady
	case unix.EACCES:
		return tree.Unreadable
	case unix.ENOTCONN, unix.ECONNABORTED, unix.EHOSTDOWN, unix.EHOSTUNREACH, unix.ENODEV, unix.ETIMEDOUT:
		return tree.Mounted // the server of a mount is gone
	default:
		return 0
	}
}

// fill completes a node of which only the status is known.
func (w *Walker) fill(dir int, n, old *tree.Node, at place) error {
	staysOut := old.Omitted() && w.purpose != ToStart
	switch {
	case n.IsDir() && (at.inCache || staysOut && old.IsCache()):
		at.inCache = true
		if w.folder(dir, n, old, at) != nil {
			n.Ctime = 0 // its files count as gone, and the next walk lists it again
		}
		n.LeftOut = cmp.Or(n.LeftOut, tree.Rebuildable)
		return nil
	case staysOut && old.Links == 0:
		n.LeftOut, n.Links = old.LeftOut, 0 // it must compare equal to what format 1 or 2 stored
		return nil
	case staysOut:
		n.LeftOut = old.LeftOut
		return nil
	case at.inCache:
		return nil
	}
	switch n.Kind() {
	case tree.File:
		return w.file(dir, n, old, at)
	case tree.Folder:
		return w.folder(dir, n, old, at)
	case tree.Link:
		return readLink(dir, n)
	case tree.FIFO:
	default:
		n.LeftOut = tree.Special
	}
	return nil
}

// reuse returns a cached node in place of a new one that is the same, so that the store need not write it again.
func (w *Walker) reuse(n *tree.Node, caches ...*tree.Node) *tree.Node {
	for _, cached := range caches {
		if cached == nil {
			continue
		}
		like := *n
		if n.IsDir() && (cached.Ctime != 0 || w.purpose != ToStart) {
			like.Ctime = cached.Ctime // a name that came and went is not worth a new tree
		}
		if identical(&like, cached) {
			return cached
		}
	}
	return n
}

// identical reports whether two trees would be stored as the same bytes.
func identical(a, b *tree.Node) bool {
	return a == b || a.Meta == b.Meta && a.Sum == b.Sum && a.Name == b.Name && a.Target == b.Target && a.Xattrs == b.Xattrs &&
		slices.EqualFunc(a.Children, b.Children, identical)
}

func (w *Walker) folder(parent int, n, old *tree.Node, at place) error {
	if w.purpose != ToStart && old != nil && !old.IsDir() {
		at.replacesFile = true
	}
	if at.depth >= tree.MaxDepth {
		n.LeftOut, n.Ctime = tree.TooDeep, 0
		return nil
	}
	fd, names, done, err := w.list(parent, n, old, at)
	if err != nil {
		return err
	}
	defer done()
	if n.Omitted() {
		return nil
	}
	if at.inCache || w.isCache(fd, names, old, at) {
		n.LeftOut, at.inCache = tree.Rebuildable, true
	}
	if w.Entries.Add(int64(len(names))) > safefs.MaxNames {
		return fmt.Errorf("the project has %w", safefs.ErrTooMany)
	}
	if at.inGit && !at.inCache {
		n.Children, err = w.gitChildren(fd, names, old, at)
		return err
	}
	n.Children = w.children(fd, names, old, at)
	return nil
}

// runSize is how many names are worth another goroutine, if each needs only a stat.
const runSize = 256

// expectedWork counts the names that the old tree has at and beneath a node, up to a limit. A new name may be anything.
func expectedWork(old *tree.Node, limit int) int {
	if old == nil {
		return limit
	}
	work := 1
	for i := 0; i < len(old.Children) && work < limit; i++ {
		work += expectedWork(old.Children[i], limit-work)
	}
	return work
}

// children reads the names in runs, and hands a run to another goroutine if one is free.
func (w *Walker) children(dir int, names []string, old *tree.Node, at place) []*tree.Node {
	children := old.ChildrenNamed(names) // each is replaced by what is there now
	visit := func(from, to int) {
		for i := from; i < to; i++ {
			children[i] = w.entry(dir, names[i], children[i], at)
		}
	}
	var wg sync.WaitGroup
	for from, to := 0, 0; from < len(names); from = to {
		for work := 0; to < len(names) && work < runSize; to++ {
			work += expectedWork(children[to], runSize)
		}
		// Waking a thread costs more than a small project's whole walk.
		if to < len(names) && (w.Entries.Load() > 200 || w.BytesRead.Load() > 1<<20) {
			select {
			case w.workers <- struct{}{}:
				end := to
				wg.Go(func() { visit(from, end); <-w.workers })
				continue
			default:
			}
		}
		visit(from, to)
	}
	wg.Wait()
	return slices.DeleteFunc(children, func(n *tree.Node) bool { return n == nil })
}
