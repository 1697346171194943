package session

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

// turnEvery is the time between the checkpoints of an agent that does not tell of its prompts.
const turnEvery = 5 * time.Minute

// turns takes a session's checkpoints, and notes when the agent's tool calls run. Its zero value stores nothing.
// The box tells of all this and can lie, so it decides only whose work a change counts as.
type turns struct {
	mu          sync.Mutex
	ctx         context.Context
	began       time.Time
	runs        []*snapshot.Run // the project's comes first
	before      func()          // if set, it is called at each checkpoint, also without snapshots
	afterPrompt func()          // if set, it is called before the agent gets to work
	missed      int
	cause       error // of the first miss

	// An agent whose hooks work, and that has had no prompt and made no call, has done nothing.
	greeted, worked bool

	rest store.Mark // why the agent does not work; empty while it does
	calls
}

// begin returns what ends the checkpoints, and tells of those that were missed. It says so only then, since the
// agent has the terminal meanwhile.
func (t *turns) begin(ctx context.Context, byClock bool, runs ...*snapshot.Run) (end func() error) {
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

// cover makes a folder a part of the session, between two checkpoints.
func (t *turns) cover(ctx context.Context, part store.Part) (*snapshot.Run, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	run, err := t.runs[0].Cover(ctx, part)
	if run != nil {
		t.runs = append(t.runs, run)
	}
	return run, err
}

func (t *turns) tick(ctx context.Context) {
	for ticks := time.Tick(turnEvery); ; {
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

// greet comes when the agent starts.
func (t *turns) greet() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.greeted = !t.mayBeUntold
}

// prompt begins a turn, and returns once the project is stored.
func (t *turns) prompt(text string) {
	t.mu.Lock()
	t.worked = true
	if len(t.running) > 0 && t.rest == "" {
		// The turn was interrupted in a call, and nothing showed when. What changed since may be the user's.
		t.setQuiet(true, t.lastCall)
	}
	t.rest, t.running, t.seemedOver, t.prompted = "", nil, time.Time{}, time.Now()
	t.take(func(r *snapshot.Run) (store.Checkpoint, error) { return r.Checkpoint(t.ctx, text) })
	t.setQuiet(false, t.prompted) // an agent that tells of its calls says next that none runs
	t.mu.Unlock()
	if t.afterPrompt != nil {
		t.afterPrompt()
	}
}

// stop ends the turn, and returns once the project is stored.
func (t *turns) stop() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.leftAProcess() {
		t.mark(store.Linger)
	} else {
		t.mark(store.Stop)
	}
}

// suspend and resume come around Ctrl-Z. The box is paused, so all that changes between them is the user's.
func (t *turns) suspend() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.mark(store.Suspend)
}

func (t *turns) resume() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.rest == store.Suspend {
		t.mark(store.Resume)
	}
}

// mark takes a checkpoint, unless the agent already rests or works as the mark says.
func (t *turns) mark(mark store.Mark) {
	if mark.Rests() == t.rest.Rests() {
		return
	}
	if t.rest = ""; mark.Rests() {
		t.rest = mark
	}
	t.take(func(r *snapshot.Run) (store.Checkpoint, error) { return r.Mark(t.ctx, mark) })
}

// take gives the project a checkpoint, and then the other folders the same.
func (t *turns) take(checkpoint func(*snapshot.Run) (store.Checkpoint, error)) {
	if t.before != nil {
		t.before()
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
