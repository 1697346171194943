package session

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/snapshot"
	"github.com/nsbox/nsbox/session/internal/words"
)

// turnEvery is the time between the checkpoints of an agent that does not tell of its prompts.
const turnEvery = 5 * time.Minute

// turns takes a session's checkpoints. Its zero value takes none.
type turns struct {
	mu          sync.Mutex
	ctx         context.Context
	project     *snapshot.Run
	repository  *snapshot.Run // nil unless that lies outside the project
	before      func()        // if set, it is called at each checkpoint, also without snapshots
	afterPrompt func()        // if set, it is called before the agent gets to work
	missed      int
	cause       error // of the first miss
}

// begin returns what ends the checkpoints, and tells of those that were missed. It says so only then, since the
// agent has the terminal meanwhile.
func (t *turns) begin(ctx context.Context, byClock bool, project, repository *snapshot.Run) (end func() error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	t.ctx, t.project, t.repository = ctx, project, repository
	if byClock {
		go t.tick(ctx)
	}
	return func() error {
		cancel()
		t.mu.Lock()
		defer t.mu.Unlock()
		if t.missed == 0 {
			return nil
		}
		return hint.Errorf("%s could not be stored, so that work counts with the turn before: %w", words.Plural(t.missed, "checkpoint"), hint.Of(t.cause).Cause)
	}
}

func (t *turns) tick(ctx context.Context) {
	for ticks := time.Tick(turnEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			t.take(func() error { return t.project.CheckpointIfChanged(ctx, t.repository) })
		}
	}
}

// mark begins a turn, and returns once the project is stored.
func (t *turns) mark(prompt string) {
	t.take(func() error {
		_, err := t.project.Checkpoint(t.ctx, prompt)
		if err == nil && t.repository != nil {
			_, err = t.repository.Checkpoint(t.ctx, prompt)
		}
		return err
	})
	if t.afterPrompt != nil {
		t.afterPrompt()
	}
}

func (t *turns) take(checkpoint func() error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.before != nil {
		t.before()
	}
	if t.project == nil || t.ctx.Err() != nil {
		return
	}
	if err := checkpoint(); err != nil && !errors.Is(err, context.Canceled) {
		t.missed++
		if t.cause == nil {
			t.cause = err
		}
	}
}
