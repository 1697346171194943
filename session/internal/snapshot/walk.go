package snapshot

import (
	"context"
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

var errTooMany = errors.New("the project has more than 5,000,000 files and folders")

type purpose int

const (
	toLook   purpose = iota // find what differs from a snapshot
	toRecord                // take a snapshot; the old one is only a cache
	toRescue                // as toLook, and store what differs, also where the box took away the permission to read
)

// A walker reads the project into a tree, and shares each node that is the same with an old tree.
type walker struct {
	store        *Store
	purpose      purpose
	batch        *batch // takes new content, unless the purpose is toLook
	reread       bool   // the store may have lost objects that the stat cache vouches for
	markersAfter int64  // see marked
	risky        riskyPaths

	ctx           context.Context
	fail          context.CancelCauseFunc
	started       int64
	uid           uint32
	state         unix.Stat_t
	helpers       chan struct{}
	entries, read atomic.Int64
	rescued       atomic.Int64

	mu      sync.Mutex
	leftOut []Omission
	links   map[string]string // by path
}

// A place is where in the project a name is.
type place struct {
	path     string
	depth    int
	inTheWay bool // in a folder that stands where the old tree has a file
}

func (s *Store) newWalker(p purpose) *walker {
	return &walker{store: s, purpose: p, markersAfter: math.MaxInt64, risky: s.inProject(s.opts.Risky), links: map[string]string{}}
}

func (w *walker) walk(ctx context.Context, root int, old *node) (*node, error) {
	w.ctx, w.fail = context.WithCancelCause(ctx)
	defer w.fail(nil)
	w.started, w.uid = time.Now().UnixNano(), uint32(unix.Geteuid())
	w.helpers = make(chan struct{}, min(2*runtime.GOMAXPROCS(0), 12))
	if err := unix.Stat(w.store.state, &w.state); err != nil {
		return nil, fmt.Errorf("%q: %w", w.store.state, err)
	}
	tree := w.entry(root, ".", old, place{path: ".", depth: -1})
	if err := context.Cause(w.ctx); err != nil {
		return nil, err
	}
	if tree == nil || tree.omitted() && w.purpose != toLook {
		return nil, fmt.Errorf("cannot read the project %q", w.store.project)
	}
	slices.SortFunc(w.leftOut, func(a, b Omission) int { return strings.Compare(a.Path, b.Path) })
	return tree, nil
}

// entry reads one name in the folder at parent. It returns nil if the name is gone or the walk has failed.
func (w *walker) entry(dir int, name string, old *node, parent place) *node {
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
		if err == nil && old.hasObject() && old.meta == metaOf(&st) && old.ctime != 0 && !w.reread {
			return old
		}
		n := &node{name: name, meta: metaOf(&st)}
		at := place{join(parent.path, name), parent.depth + 1, parent.inTheWay}
		if err == nil {
			err = w.fill(dir, n, old, at)
		}
		switch {
		case err == nil:
		case errors.Is(err, unix.EACCES):
			n.omit = Unreadable
		case !swapped(err):
			w.fail(fmt.Errorf("%q: %w", at.path, err))
			return nil
		case try < 4:
			continue
		default:
			n.omit = Unsteady
		}
		return w.finish(n, old, at)
	}
	return nil
}

// swapped reports whether an error came of another process changing a name under the walk.
func swapped(err error) bool {
	var errno unix.Errno
	errors.As(err, &errno)
	return errors.Is(err, errSwapped) || slices.Contains([]unix.Errno{
		unix.ENOENT, unix.ENOTDIR, unix.ELOOP, unix.ENXIO, unix.EAGAIN, unix.ESTALE, unix.EINTR}, errno)
}

func (w *walker) fill(dir int, n, old *node, at place) error {
	if old.omitted() && w.purpose != toRecord {
		n.omit = old.omit
		return nil
	}
	switch n.kind() {
	case unix.S_IFREG:
		return w.file(dir, n, old, at)
	case unix.S_IFDIR:
		return w.folder(dir, n, old, at)
	case unix.S_IFLNK:
		return readLink(dir, n)
	case unix.S_IFIFO:
	default:
		n.omit = Special
	}
	return nil
}

func (w *walker) finish(n, old *node, at place) *node {
	if n.omitted() || n.is(unix.S_IFLNK) {
		w.mu.Lock()
		if n.omitted() {
			w.leftOut = append(w.leftOut, Omission{at.path, n.omit, !old.omitted()})
		} else {
			w.links[at.path] = n.target
		}
		w.mu.Unlock()
	}
	if old != nil && n.meta == old.meta && n.sum == old.sum && n.target == old.target && slices.Equal(n.kids, old.kids) {
		return old
	}
	return n
}

func (w *walker) folder(parent int, n, old *node, at place) error {
	at.inTheWay = at.inTheWay || w.purpose != toRecord && old != nil && !old.isDir()
	if at.depth >= maxDepth {
		n.omit = TooDeep
		return nil
	}
	if n.name == "node_modules" && (!old.isDir() || !old.recorded()) && w.mayBeRebuildable(at) {
		n.omit = Rebuildable
		return nil
	}
	fd, st, done, err := w.open(parent, n, dirFlags)
	if err != nil {
		return err
	}
	defer done()
	if st.Dev == w.state.Dev && st.Ino == w.state.Ino {
		n.omit = StateFolder
		return nil
	}
	names, err := listDir(fd)
	if err != nil {
		return err
	}
	if w.marked(fd, names, old) && w.mayBeRebuildable(at) {
		n.omit = Rebuildable
		return nil
	}
	if w.entries.Add(int64(len(names))) > maxEntries {
		return errTooMany
	}
	n.kids = w.children(fd, names, old, at)
	return nil
}

// children reads the names in runs, and hands a run to another goroutine if one is free.
func (w *walker) children(dir int, names []string, old *node, at place) []*node {
	kids := make([]*node, len(names))
	visit := func(from, to int) {
		for i := from; i < to; i++ {
			kids[i] = w.entry(dir, names[i], old.child(names[i]), at)
		}
	}
	var wg sync.WaitGroup
	for from, to := 0, 0; from < len(names); from = to {
		// A run ends after 64 files, or after a name that is or may be a folder.
		for to++; to < len(names) && to-from < 64 && old.child(names[to-1]).is(unix.S_IFREG); {
			to++
		}
		// Waking a thread costs more than a small project's whole walk.
		if to < len(names) && (w.entries.Load() > 200 || w.read.Load() > 1<<20) {
			select {
			case w.helpers <- struct{}{}:
				end := to
				wg.Go(func() { visit(from, end); <-w.helpers })
				continue
			default:
			}
		}
		visit(from, to)
	}
	wg.Wait()
	return slices.DeleteFunc(kids, func(n *node) bool { return n == nil })
}
