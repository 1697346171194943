package store

import (
	"context"
	"math"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A Writer adds one checkpoint, and holds the store's lock until Close.
type Writer struct {
	Last      Record // the session that it adds to, or else the newest one, or the zero one
	Repairing bool   // the store may have lost content, so the caller must add every file again

	store   *Store
	unlock  func()
	batch   *batch
	session *Pin       // the one that gets a turn or its end, or nil
	cached  *tree.Node // what Cache returned

	room     int64 // bytes that may be added
	noRoom   error // says why no more
	disk     disk  // as it was when the writer began
	oneHuge  sync.Mutex
	reserved atomic.Int64
	kept     int64 // bytes that stay in the store, even if the commit failed

	cannotClone, reusesLoose atomic.Bool
	offers                   func() map[uint64]*offer
}

// NewWriter waits for the store's lock, and creates the store if there is none. The writer is for [Writer.Commit].
func (s *Store) NewWriter(ctx context.Context) (*Writer, error) { return s.startWriter(ctx, forever) }

// UndoWriter is NewWriter for a caller that has paused boxes. Instead of waiting long, it fails with [ErrLocked].
func (s *Store) UndoWriter(ctx context.Context) (*Writer, error) { return s.startWriter(ctx, patience) }

func (s *Store) startWriter(ctx context.Context, wait time.Duration) (*Writer, error) {
	w, err := s.newWriter(ctx, wait)
	if err != nil {
		return nil, err
	}
	if w.Last, err = s.newest(); err == nil {
		err = s.noteOwnLimits()
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

func (s *Store) newWriter(ctx context.Context, wait time.Duration) (*Writer, error) {
	unlock, version, err := s.lock(ctx, wait)
	if err != nil {
		return nil, err
	}
	if version < formatVersion {
		if err := s.layOut(); err != nil {
			unlock()
			return nil, err
		}
	}
	s.listed.Store(nil) // others may have written since
	var fs unix.Statfs_t
	_ = unix.Statfs(s.path("packs"), &fs) // then it has no size
	return &Writer{store: s, unlock: unlock, batch: s.newBatch(contentPack), room: math.MaxInt64,
		disk: disk{int64(fs.Blocks) * fs.Bsize, int64(fs.Bavail) * fs.Bsize}, offers: sync.OnceValue(s.offers)}, nil
}

// Cache returns the tree from the start of Last, or nil. For a new session it also sets Repairing.
func (w *Writer) Cache() *tree.Node {
	if w.Last.ID != 0 {
		w.cached, _ = w.store.ReadTree(w.Last) // without it, the walk is only slower
	}
	w.Repairing = w.session == nil && unix.Access(w.store.path("damaged"), unix.F_OK) == nil
	return w.cached
}

// Recent returns the last tree of Last, or nil. It is a second cache, for what has changed since that session's start.
func (w *Writer) Recent() *tree.Node { return w.store.lastTree(w.Last) }

// Commit starts a session at root, and returns once that is on disk. It sets the session's ID and start.
func (w *Writer) Commit(ctx context.Context, session Session, root *tree.Node) (*Pin, error) {
	saved, err := w.save(ctx, root)
	if err != nil {
		return nil, err
	}
	session.ID, session.Started = w.Last.ID+1, time.Now()
	r := Record{Session: session, tree: saved, like: saved}
	if tree.Equal(w.cached, root) {
		r.like = w.Last.like
	}
	// The record need not be flushed if the last session has the same tree, since that one survives a power cut.
	isKept := !w.Last.Ended.IsZero() && (r.tree == w.Last.tree || r.tree == w.Last.final)
	p, err := w.store.publish(r, !isKept)
	if err != nil {
		return nil, err
	}
	if w.Repairing {
		_ = os.Remove(w.store.path("damaged"))
	}
	return p, nil
}

// save puts a tree and all that was added on disk, and returns the tree's name.
func (w *Writer) save(ctx context.Context, root *tree.Node) (tree.Digest, error) {
	saved, err := w.addTree(ctx, root)
	if err != nil {
		return saved, err
	}
	w.kept = w.reserved.Load()
	if w.kept == 0 && (saved == w.Last.tree || saved == w.Last.Latest().tree || saved == w.Last.final) {
		return saved, nil // nothing is new, so nothing has to be flushed
	}
	u := w.store.readUsage()
	u.added += w.kept
	w.store.writeUsage(u)
	if err := w.batch.commit(ctx, w.reusesLoose.Load()); err != nil {
		return saved, err
	}
	_ = w.store.mergeSmallPacks(ctx) // the checkpoint is complete without that
	return saved, nil
}

// Close frees what was not committed, and unlocks the store.
func (w *Writer) Close() {
	w.batch.discard()
	w.unlock()
}
