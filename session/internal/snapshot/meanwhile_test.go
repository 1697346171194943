package snapshot

import (
	"context"
	"errors"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nsbox/nsbox/session/internal/snapshot/store"
)

// A session that was killed has no end. The next one stands in, but not one that began before its last turn.
func TestLastTurnOfAKilledSession(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Options{})
	run, err := f.Begin(t.Context(), "test")
	f.ok(err)
	for _, name := range []string{"a", "b", "c"} {
		_, err = run.Checkpoint(t.Context(), name)
		f.ok(err)
		f.write(name, name)
		if name == "a" {
			f.session(func() {})
			f.write("a2", "a2")
		}
	}
	run.pin.Release()
	f.ok(f.tryRevert(1, 3))
	equal(t, "without the last turn", f.sh("echo *"), "a a2 b")
	f.ok(f.tryRevert(1, 0))
	equal(t, "without the session", f.sh("ls"), "")
}

// A meddler does something each time that it is asked whether to go on.
type meddler struct {
	context.Context
	meddle func()
}

func (m meddler) Err() error {
	m.meddle()
	return m.Context.Err()
}

// No session names what a merge has made until that is in the project.
func TestCollectionSparesWhatAMergeWillWrite(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Options{})
	f.sh("seq 20 >n")
	f.turns("sed -i s/^2$/two/ n", "sed -i s/^18$/eighteen/ n")
	plan, err := f.PlanRevert(t.Context(), Query{ID: 1, Turn: 1})
	f.ok(err)
	defer plan.Close()
	_, err = plan.Apply(meddler{t.Context(), func() {
		_, err := New(f.state, f.project.Path, Options{KeepSize: 1}).Retain(t.Context())
		f.ok(err)
	}})
	f.ok(err)
	equal(t, "content", f.sh("grep '[a-z]' n"), "eighteen")
}

// Ctrl-Z can stop a supervisor in the middle of a checkpoint, and the other boxes are paused while the undo waits.
func TestUndoGivesUpOnAStoppedWriter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Options{})
		f.session(func() { f.write("a", "new") })
		stopped, err := New(f.state, f.project.Path, Options{}).NewWriter(t.Context())
		f.ok(err)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		plan, err := f.PlanUndo(ctx, Query{})
		f.ok(err)
		defer plan.Close()
		_, err = plan.Apply(ctx)
		equal(t, "gave up", errors.Is(err, store.ErrLocked), true)
		wantError(t, err, "nothing was undone", "\nhint: ")
		stopped.Close()
		f.undo(0)
		equal(t, "files", f.sh("ls"), "")
	})
}

func TestUnreadableRecordLosesNoTurn(t *testing.T) {
	if ranUnprivileged(t) {
		return
	}
	f := newFixture(t, Options{})
	f.turns("printf only >a", "rm a")
	record := f.files("sessions/1-*")[0]
	f.ok(os.Chmod(record, 0))
	_, refusal := f.GC(t.Context())
	f.ok(os.Chmod(record, 0o600))
	equal(t, "the turn's content is kept", f.stores("only"), true)
	wantError(t, refusal, record)
}
