package snapshot

import (
	"context"
	"errors"
	"time"

	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/merge"
	"github.com/nsbox/nsbox/session/internal/snapshot/record"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// Checkpoint records the project as the start of the session's next turn. Any goroutine may call it, with a label
// straight from a box. Past a limit it fails with [store.ErrLimit], and the session goes on as it was.
func (r *Run) Checkpoint(ctx context.Context, label string) (store.Checkpoint, error) {
	return r.checkpoint(ctx, label, byPrompt)
}

// An occasion is why a checkpoint is taken.
type occasion int

const (
	byPrompt occasion = iota
	byClock           // if something changed
	inStep            // another folder of the box has got one by the clock
)

// clockLabel is that of a turn which no prompt began.
const clockLabel = "(by the clock)"

// CheckpointIfChanged begins a turn unless the project is as the last checkpoint has it. If it does, so does
// the run of the project's repository, which may be nil, so that a turn covers the same time in both.
func (r *Run) CheckpointIfChanged(ctx context.Context, repository *Run) error {
	c, err := r.checkpoint(ctx, clockLabel, byClock)
	if c.Turn != 0 && repository != nil {
		_, err = repository.checkpoint(ctx, clockLabel, inStep)
	}
	return err
}

func (r *Run) checkpoint(ctx context.Context, label string, why occasion) (store.Checkpoint, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.over {
		return store.Checkpoint{}, errors.New("the session has ended")
	}
	if r.forget != nil {
		defer r.forget.Reset(time.Second)
	}
	var err error
	w := record.New(r.store.walk, record.ToFollow) // it reports no progress, since the box has the terminal
	if w.Store, err = r.store.TurnWriter(ctx, r.hold); err != nil {
		return store.Checkpoint{}, err
	}
	defer w.Store.Close()
	_, now, err := follow(ctx, w, r.root)
	if err != nil {
		return store.Checkpoint{}, err
	}
	if why == byClock {
		last, err := r.store.ReadCheckpoint(r.hold.Record, r.hold.Checkpoints()[len(r.hold.Turns)])
		if err == nil && merge.Equal(last, now) {
			return store.Checkpoint{}, nil
		}
	}
	if why != byPrompt {
		if err := r.hold.EnsureTurn(label); err != nil { // the work so far needs an ID too
			return store.Checkpoint{}, err
		}
	}
	return w.Store.CommitTurn(ctx, label, now)
}

// recordEnd stores the open project as a session's end, and compares that with its start.
func (s *Store) recordEnd(ctx context.Context, root int, hold *store.Hold) (_ *compare.Result, err error) {
	w := record.New(s.walk, record.ToFollow)
	defer w.ReportProgress()()
	if w.Store, err = s.EndWriter(ctx, hold); err != nil {
		return nil, err
	}
	defer w.Store.Close()
	start, now, err := follow(ctx, w, root)
	if err != nil {
		return nil, err
	}
	return s.differences(w, hold.Session, start, now, nil), w.Store.CommitEnd(ctx, now)
}

// follow walks against the session's start, and not its last turn, so that no turn can get a path left out.
func follow(ctx context.Context, w *record.Walker, root int) (start, now *tree.Node, err error) {
	if start = w.Store.Cache(); start == nil {
		return nil, nil, store.ErrDamaged
	}
	w.Since = w.Store.Last.Started
	now, err = w.Walk(ctx, root, start)
	return start, now, err
}
