// Package turns follows an agent's prompts and tool calls, and takes a checkpoint of the project
// between them. That is how an undo tells the agent's work from the user's.
//
// All that it knows comes from the agent's hooks, and a box can lie. So nothing about safety rests on it.
package turns

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/snapshot"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/words"
)

// Every is the time between the checkpoints of an agent that does not tell of its prompts.
const Every = 5 * time.Minute

// Tracker takes the checkpoints of one session. Until [Tracker.Begin] it stores nothing. Any goroutine may use it.
type Tracker struct {
	// Processes returns the IDs of the box's processes, which rise with each new one.
	Processes func() []int
	// BeforeCheckpoint, if set, is called whenever a checkpoint is due, also in a session without snapshots.
	BeforeCheckpoint func()
	// MayLackHooks says that the agent may make tool calls and run no hook for them, as Gemini CLI does for an
	// editor. Until a call shows otherwise, all of a turn is the agent's, or a revert would take back nothing.
	MayLackHooks bool

	mu     sync.Mutex
	ctx    context.Context
	began  time.Time
	runs   []*snapshot.Run // one for each folder, and the project's comes first
	missed int             // checkpoints that could not be stored
	cause  error           // of the first of those

	// An agent whose hooks work, and that has had no prompt and made no call, has done nothing.
	greeted, worked bool

	rest store.Mark // why the agent is not working; empty while it is
	calls
}

// Begin starts to take checkpoints for the runs, and with byClock also takes one at intervals of [Every].
// The error of end names those that were missed. That waits until then, since the agent has the terminal.
func (t *Tracker) Begin(ctx context.Context, byClock bool, runs ...*snapshot.Run) (end func() error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	t.ctx, t.runs = ctx, slices.DeleteFunc(runs, func(r *snapshot.Run) bool { return r == nil })
	t.began = time.Now()
	if byClock {
		go t.tick(ctx)
	}
	return func() error {
		cancel()
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.greeted && !t.worked && !byClock {
			t.setQuiet(true, t.began)
		}
		if t.missed == 0 {
			return nil
		}
		return hint.Errorf("%s could not be stored, so that work counts with the turn before: %w", words.Plural(t.missed, "checkpoint"), t.cause)
	}
}

// AddPart makes a folder a part of the session, between two checkpoints.
func (t *Tracker) AddPart(ctx context.Context, part store.Part) (*snapshot.Run, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	run, err := t.runs[0].Cover(ctx, part)
	if run != nil {
		t.runs = append(t.runs, run)
	}
	return run, err
}

func (t *Tracker) tick(ctx context.Context) {
	for ticks := time.Tick(Every); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			t.mu.Lock()
			if t.rest == "" {
				t.take(func(r *snapshot.Run) (store.Checkpoint, error) { return r.CheckpointIfChanged(ctx) })
			}
			t.mu.Unlock()
		}
	}
}

// Greet notes that the agent has started, which shows that its hooks work.
func (t *Tracker) Greet() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.greeted = !t.MayLackHooks
}

// Prompt begins a turn, and returns once the project is stored.
func (t *Tracker) Prompt(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.worked = true
	if len(t.running) > 0 && t.rest == "" {
		// The turn was interrupted in a call, and nothing showed when. What changed since may be the user's.
		t.setQuiet(true, t.lastCall)
	}
	t.rest, t.running, t.seemedOver, t.prompted = "", nil, time.Time{}, time.Now()
	t.take(func(r *snapshot.Run) (store.Checkpoint, error) { return r.Checkpoint(t.ctx, text) })
	t.setQuiet(false, t.prompted) // an agent that tells of its calls says next that none runs
}

// Stop ends the turn, and returns once the project is stored.
func (t *Tracker) Stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.leftAProcess() {
		t.mark(store.Linger)
	} else {
		t.mark(store.Stop)
	}
}

// Suspend notes a Ctrl-Z. The box is paused, so all that changes until [Tracker.Resume] is the user's.
func (t *Tracker) Suspend() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.mark(store.Suspend)
}

// Resume ends a suspension.
func (t *Tracker) Resume() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.rest == store.Suspend {
		t.mark(store.Resume)
	}
}

// mark takes a checkpoint at which the agent stops or goes on, unless it has done so already.
func (t *Tracker) mark(mark store.Mark) {
	if mark.Rests() == t.rest.Rests() {
		return
	}
	if t.rest = ""; mark.Rests() {
		t.rest = mark
	}
	t.take(func(r *snapshot.Run) (store.Checkpoint, error) { return r.Mark(t.ctx, mark) })
}

// take stores a checkpoint of the project, and then a matching one of each other folder.
func (t *Tracker) take(checkpoint func(*snapshot.Run) (store.Checkpoint, error)) {
	if t.BeforeCheckpoint != nil {
		t.BeforeCheckpoint()
	}
	if len(t.runs) == 0 || t.ctx.Err() != nil {
		return
	}
	c, err := checkpoint(t.runs[0])
	if c.Mark == "" && t.rest == "" {
		c.Mark = store.Resume // the agent works in the other folders all the same
	}
	for _, r := range t.runs[1:] {
		if c.Mark != "" {
			err = cmp.Or(err, r.Follow(t.ctx, c))
		}
	}
	if err != nil && !errors.Is(err, context.Canceled) {
		t.missed, t.cause = t.missed+1, cmp.Or(t.cause, err)
	}
}
