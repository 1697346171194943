package snapshot

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hint"
)

// A Run is a session that has begun.
type Run struct {
	ID      int
	LeftOut []Omission

	store  *Store
	record record
	pin    pin
	tree   atomic.Pointer[node]
	forget *time.Timer
}

// Begin takes a snapshot, and returns once it is on disk. The label names the session in lists.
// Call Finish on the result, also if the box then fails to start.
func (s *Store) Begin(ctx context.Context, label string) (*Run, error) {
	run, err := s.begin(ctx, label)
	if err == nil {
		return run, nil
	}
	err = fmt.Errorf("cannot take a snapshot: %w", err)
	if ctx.Err() != nil {
		return nil, err
	}
	fix := "start without one, and so without undo, with --no-snapshot"
	if diskFull(err) {
		fix = "make room with nsbox gc, or " + fix
	}
	if hinted := hint.Default(err, fix); !errors.Is(err, hinted) {
		return nil, hinted
	}
	return nil, fmt.Errorf("%w, or %s", err, fix)
}

func diskFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

func (s *Store) begin(ctx context.Context, label string) (*Run, error) {
	root, err := s.openProject()
	if err != nil {
		return nil, err
	}
	defer unix.Close(root)
	w := s.newWalker(toRecord)
	defer w.reportProgress()()
	unlock, err := s.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if err := s.noteKind(); err != nil {
		return nil, err
	}
	last, err := s.latest()
	if err != nil {
		return nil, err
	}
	var old *node
	if last.ID != 0 {
		old, _ = s.readTree(last) // only a cache here
	}
	if !last.Ended.IsZero() {
		w.markersAfter = last.Ended.UnixNano()
	}
	w.reread = unix.Access(s.path("damaged"), unix.F_OK) == nil
	w.batch = s.newBatch()
	defer w.batch.discard()
	tree, err := w.walk(ctx, root, old)
	if err != nil {
		return nil, err
	}

	r := record{Session{ID: last.ID + 1, Label: label, Started: time.Now()}, last.tree}
	fresh := tree != old || w.reread
	if fresh {
		if r.tree, err = w.batch.commitTree(ctx, tree); err != nil {
			return nil, err
		}
	}
	// If nothing is new, the last session's record already keeps this tree through a power cut.
	p, err := s.publish(r, fresh || last.Ended.IsZero())
	if err != nil {
		return nil, err
	}
	if w.reread {
		_ = os.Remove(s.path("damaged"))
	}
	run := &Run{ID: r.ID, LeftOut: w.leftOut, store: s, record: r, pin: p}
	run.tree.Store(tree)
	if w.entries.Load() > 2000 {
		// A session can last for days, and reading the tree again takes milliseconds.
		run.forget = time.AfterFunc(time.Second, func() { run.tree.Store(nil); debug.FreeOSMemory() })
	}
	return run, nil
}

// latest returns the newest record, or the zero one.
func (s *Store) latest() (record, error) {
	records, err := s.records()
	if err != nil || len(records) == 0 {
		return record{}, err
	}
	return s.detailed(records[len(records)-1]), nil
}

func (b *batch) commitTree(ctx context.Context, tree *node) (digest, error) {
	data := appendNode(nil, tree)
	sum, _, err := b.add(ctx, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), -1)
	if err != nil {
		return sum, err
	}
	return sum, b.commit(ctx)
}

// Finish reports what changed since Begin, ends the session and applies retention.
// If only the bookkeeping fails, the Summary is valid beside the error.
func (r *Run) Finish(ctx context.Context) (Summary, error) {
	defer r.pin.release()
	if r.forget != nil {
		r.forget.Stop()
	}
	summary, err := r.summarize(ctx)
	if err != nil {
		return Summary{}, hint.Default(fmt.Errorf("cannot tell what changed: %w", err), "try nsbox diff")
	}
	if err := cmp.Or(r.pin.end(summary.Counts), r.store.retain(ctx)); err != nil {
		return summary, hint.Default(fmt.Errorf("cannot update the snapshot store: %w", err), "run nsbox gc")
	}
	return summary, nil
}

func (r *Run) summarize(ctx context.Context) (Summary, error) {
	root, err := r.store.openProject()
	if err != nil {
		return Summary{}, err
	}
	defer unix.Close(root)
	old := r.tree.Swap(nil)
	if old == nil {
		if old, err = r.store.readTree(r.record); err != nil {
			return Summary{}, err
		}
	}
	c, err := r.store.look(ctx, root, old, nil)
	if err != nil {
		return Summary{}, err
	}
	return c.summary(), nil
}
