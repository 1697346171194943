package snapshot

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/words"

	"github.com/nsbox/nsbox/session/internal/snapshot/record"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// Checkpoint records the project as the start of the session's next turn. Any goroutine may call it, and the label may
// come straight from a box. Past a limit it fails with [store.ErrLimit], and the work then counts with the turn before.
func (r *Run) Checkpoint(ctx context.Context, label string) (store.Checkpoint, error) {
	return r.checkpoint(ctx, store.Checkpoint{Mark: store.Prompt, Label: label}, false)
}

// clockLabel is the label of a turn that a timer began, and not a prompt.
const clockLabel = "(by the clock)"

// CheckpointIfChanged begins a turn unless the project is as the last checkpoint has it. Then the result is zero.
func (r *Run) CheckpointIfChanged(ctx context.Context) (store.Checkpoint, error) {
	return r.checkpoint(ctx, store.Checkpoint{Mark: store.Prompt, Label: clockLabel}, true)
}

// Mark records the project when the agent stops, goes on without a prompt, or begins or ends a series of tool calls.
// The result is zero if the mark is not needed.
func (r *Run) Mark(ctx context.Context, mark store.Mark) (store.Checkpoint, error) {
	return r.checkpoint(ctx, store.Checkpoint{Mark: mark}, false)
}

// Follow adds to the run of a part the checkpoint that the project has just got. If the part cannot be stored, its last
// tree stands in, so that each turn has the same number in both.
func (r *Run) Follow(ctx context.Context, c store.Checkpoint) error {
	_, err := r.checkpoint(ctx, c, false)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil && !r.over && len(r.pin.Turns) < c.Turn {
		same := r.pin.Latest()
		same.Mark, same.Label, same.Time = c.Mark, c.Label, c.Time
		_ = r.pin.AddMark(same) // the first error is the one to report
	}
	return err
}

// SetQuiet notes the time from which none of the agent's tool calls runs or, if quiet is false, from which one may.
func (r *Run) SetQuiet(quiet bool, at time.Time) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.pin.SetQuiet(quiet, at)
}

func (r *Run) checkpoint(ctx context.Context, c store.Checkpoint, ifChanged bool) (_ store.Checkpoint, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	last := r.pin.Latest()
	if r.over {
		return store.Checkpoint{}, errors.New("the session has ended")
	} else if !isNeeded(c.Mark, last.Mark, r.store.opts.Chats) {
		return store.Checkpoint{}, nil
	}
	defer r.limitMemory()
	defer func() {
		if err != nil && last.Mark.Rests() { // the agent goes on, and its work must not count as the user's
			last.Mark = store.Resume
			_ = r.pin.AddMark(last) // the first error is the one to report
		}
	}()
	w := record.New(r.store.walk, record.ToCheckpoint) // it reports no progress, since the box has the terminal
	if w.Store, err = r.store.TurnWriter(ctx, r.pin, c.Mark); err != nil {
		return store.Checkpoint{}, err
	}
	defer w.Store.Close()
	c.Time = time.Now()
	now, err := walkSinceStart(ctx, w, r.root)
	if err != nil {
		return store.Checkpoint{}, err
	}
	if ifChanged {
		if before, err := r.store.ReadCheckpoint(r.pin.Record, last); err == nil && tree.Equal(before, now) {
			return store.Checkpoint{}, nil
		}
	}
	if c.Label == clockLabel && len(r.pin.Marks) == 0 { // the work so far becomes turn 1, so that it has an ID too
		last.Mark, last.Label = c.Mark, c.Label
		err = r.pin.AddMark(last)
	}
	if err == nil {
		err = w.Store.CommitMark(ctx, c, now)
	}
	if err != nil {
		return store.Checkpoint{}, err
	}
	r.separateLinks(ctx, last, now)
	return r.pin.Latest(), nil
}

// isNeeded reports whether a mark is worth a checkpoint after the last one.
func isNeeded(mark, last store.Mark, inChats bool) bool {
	if mark == store.Edge {
		return !last.Rests() && !inChats // an agent writes its chats between its tool calls too
	}
	return mark == store.Prompt || mark.Rests() != last.Rests()
}

// separateLinks takes back what the agent has written to files outside the project, through hard links, since a checkpoint.
func (r *Run) separateLinks(ctx context.Context, since store.Checkpoint, now *tree.Node) {
	paths, err := r.links.Separate(ctx, r.store.Store, r.pin.Record, since, now)
	if err != nil {
		r.Notes = append(r.Notes, hint.Errorf("a file outside the project may have changed, through the hard link %w", err))
	} else if len(paths) > 0 {
		r.Notes = append(r.Notes, hint.Errorf("the box changed %s with a hard link outside the project, such as %q; only the project keeps the change",
			words.Plural(len(paths), "file"), slices.Min(paths)))
	}
}

// storeEnd stores the open project as the end of a session. Enters is as for [Store.scan].
func (s *Store) storeEnd(ctx context.Context, root int, pin *store.Pin, enters func(folder string) bool) (now *tree.Node, err error) {
	w := record.New(s.walk, record.ToCheckpoint)
	w.Enters = enters
	defer w.ReportProgress()()
	if w.Store, err = s.EndWriter(ctx, pin); err != nil {
		return nil, err
	}
	defer w.Store.Close()
	if now, err = walkSinceStart(ctx, w, root); err != nil {
		return nil, err
	}
	return now, w.Store.CommitEnd(ctx, now)
}

// walkSinceStart walks with the session's start as the old tree. If it used the last turn, a box could get a path left
// out in one turn, and then change it unseen in the next.
func walkSinceStart(ctx context.Context, w *record.Walker, root int) (*tree.Node, error) {
	start := w.Store.Cache()
	if start == nil {
		return nil, store.ErrDamaged
	}
	return w.Walk(ctx, root, start)
}
