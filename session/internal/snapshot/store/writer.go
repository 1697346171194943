package store

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"math"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A Writer adds one session, and holds the store's lock until Close. New objects gather in tmp/ and get their
// names only once they are on disk, so a crash leaves no torn object behind.
type Writer struct {
	Last    Record // the session that it adds to, or else the newest one, or the zero one
	Mending bool   // the store may have lost content, so the caller must add every file again

	store   *Store
	unlock  func()
	cached  *tree.Node   // what Cache returned
	prepare func() error // makes tmp/
	serial  atomic.Int64 // the number of the last file in tmp/

	session  *Hold // the one that gets a turn or its end, or nil
	room     int64 // bytes that may be added
	noRoom   error // says why no more
	reserved atomic.Int64
	named    int64 // bytes that stay in the store

	mu     sync.Mutex
	staged map[tree.Digest]int64 // to the number of the file in tmp/
	bytes  int64
}

// NewWriter waits for its turn, and creates the store if there is none. The writer is for [Writer.Commit].
func (s *Store) NewWriter(ctx context.Context) (*Writer, error) {
	w, err := s.newWriter(ctx, forever)
	if err != nil {
		return nil, err
	}
	records, err := s.records()
	if err != nil {
		w.Close()
		return nil, err
	}
	if len(records) > 0 {
		w.Last = s.detailed(records[len(records)-1])
	}
	return w, nil
}

func (s *Store) newWriter(ctx context.Context, wait time.Duration) (*Writer, error) {
	unlock, err := s.lock(ctx, wait)
	if err != nil {
		return nil, err
	}
	w := &Writer{store: s, unlock: unlock, staged: map[tree.Digest]int64{}, room: math.MaxInt64}
	w.prepare = sync.OnceValue(func() error {
		return cmp.Or(os.RemoveAll(s.path("tmp")), os.Mkdir(s.path("tmp"), 0o700))
	})
	return w, nil
}

// Cache returns the tree from the start of Last, or nil. For a new session it also sets Mending.
func (w *Writer) Cache() *tree.Node {
	if w.session == nil {
		w.store.Forget() // what is in memory says nothing of damage on disk
	}
	if w.Last.ID != 0 {
		w.cached, _ = w.store.ReadTree(w.Last) // without it, the walk is only slower
	}
	w.Mending = w.session == nil && unix.Access(w.store.path("damaged"), unix.F_OK) == nil
	return w.cached
}

// Commit starts a session at root, and returns once that is on disk. It sets the session's ID and start.
func (w *Writer) Commit(ctx context.Context, session Session, root *tree.Node) (h *Hold, err error) {
	session.ID, session.Started = w.Last.ID+1, time.Now()
	r := Record{Session: session, like: w.Last.like}
	if r.tree, err = w.save(ctx, root); err != nil {
		return nil, err
	}
	if !sameFiles(w.cached, root) {
		r.like = r.tree
	}
	// If nothing is new, the last session's record already keeps this tree through a power cut.
	h, err = w.store.publish(r, r.tree != w.Last.tree || w.Last.Ended.IsZero())
	if err != nil {
		return nil, err
	}
	if w.Mending {
		_ = os.Remove(w.store.path("damaged"))
	}
	w.store.last.Store(&storedTree{r.tree, root})
	return h, nil
}

// save puts a tree and all that was added on disk.
func (w *Writer) save(ctx context.Context, root *tree.Node) (tree.Digest, error) {
	if root == w.cached && !w.Mending {
		return w.Last.tree, nil
	}
	data := appendNode(nil, root)
	sum, _, err := w.Add(ctx, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), -1)
	if err != nil {
		return sum, err
	}
	w.named = w.bytes
	return sum, w.nameObjects(ctx)
}

// sameFiles reports whether two trees differ at most in times, owners and inodes.
func sameFiles(a, b *tree.Node) bool {
	if a == b || a == nil || b == nil {
		return a == b
	}
	sameItself := a.Name == b.Name && a.Mode == b.Mode && a.LeftOut == b.LeftOut && a.Sum == b.Sum && a.Target == b.Target
	return sameItself && slices.EqualFunc(a.Children, b.Children, sameFiles)
}

// reserve counts an object against the writer's room, before it is written.
func (w *Writer) reserve(size int64) error {
	if w.reserved.Add(size+4096) > w.room {
		return w.noRoom
	}
	return nil
}

// Close frees what was not committed, and unlocks the store. What it misses, the next writer removes.
func (w *Writer) Close() {
	if w.serial.Load() > 0 {
		_ = os.RemoveAll(w.store.path("tmp"))
	}
	w.unlock()
}
