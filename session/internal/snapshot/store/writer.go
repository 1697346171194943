package store

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A Writer adds one session, and holds the store's lock until Close. New objects gather in tmp/ and get their
// names only once they are on disk, so a crash leaves no torn object behind.
type Writer struct {
	Last    Record // the newest session, or the zero one
	Mending bool   // the store may have lost content, so the caller must add every file again

	store   *Store
	unlock  func()
	cached  *tree.Node   // what Cache returned
	prepare func() error // makes tmp/
	serial  atomic.Int64 // the number of the last file in tmp/

	mu     sync.Mutex
	staged map[tree.Digest]int64 // to the number of the file in tmp/
	bytes  int64
}

// NewWriter waits for its turn, and creates the store if there is none.
func (s *Store) NewWriter(ctx context.Context) (*Writer, error) {
	unlock, err := s.lock(ctx)
	if err != nil {
		return nil, err
	}
	records, err := s.records()
	if err != nil {
		unlock()
		return nil, err
	}
	w := &Writer{store: s, unlock: unlock, staged: map[tree.Digest]int64{}}
	if len(records) > 0 {
		w.Last = s.detailed(records[len(records)-1])
	}
	w.prepare = sync.OnceValue(func() error {
		return cmp.Or(os.RemoveAll(s.path("tmp")), os.Mkdir(s.path("tmp"), 0o700))
	})
	return w, nil
}

// Cache returns the last session's tree, or nil, and sets Mending.
func (w *Writer) Cache() *tree.Node {
	if w.Last.ID != 0 {
		w.cached, _ = w.store.ReadTree(w.Last) // without it, the walk is only slower
	}
	w.Mending = unix.Access(w.store.path("damaged"), unix.F_OK) == nil
	return w.cached
}

// Commit starts a session at root, and returns once that is on disk. It sets the session's ID and start.
func (w *Writer) Commit(ctx context.Context, session Session, root *tree.Node) (h *Hold, err error) {
	session.ID, session.Started = w.Last.ID+1, time.Now()
	r := Record{session, w.Last.tree}
	isNew := root != w.cached || w.Mending
	if isNew {
		data := appendNode(nil, root)
		if r.tree, _, err = w.Add(ctx, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), -1); err != nil {
			return nil, err
		}
		if err := w.nameObjects(ctx); err != nil {
			return nil, err
		}
	}
	// If nothing is new, the last session's record already keeps this tree through a power cut.
	h, err = w.store.publish(r, isNew || w.Last.Ended.IsZero())
	if err == nil && w.Mending {
		_ = os.Remove(w.store.path("damaged"))
	}
	return h, err
}

// Close frees what was not committed, and unlocks the store. What it misses, the next writer removes.
func (w *Writer) Close() {
	if w.serial.Load() > 0 {
		_ = os.RemoveAll(w.store.path("tmp"))
	}
	w.unlock()
}
