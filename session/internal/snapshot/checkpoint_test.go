package snapshot

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// versions returns a file's content at each checkpoint of a session.
func (f *fixture) versions(r store.Record, path string) (all []string) {
	f.t.Helper()
	for _, c := range r.Checkpoints() {
		root, err := f.ReadCheckpoint(r, c)
		f.ok(err)
		data, err := f.Stored(root).Read(path, root.Find(path))
		f.ok(err)
		all = append(all, string(data))
	}
	return all
}

func TestSessionIsARowOfCheckpoints(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Options{})
	f.write("d/a", "start")
	run, err := f.Begin(t.Context(), "test")
	f.ok(err)
	for i, label := range []string{"fix\r\n the \x1b[2Jbug\u202e\xff", strings.Repeat("é", 5000)} {
		f.write("d/a", fmt.Sprint("turn", i+1))
		_, err := run.Checkpoint(t.Context(), label)
		f.ok(err)
		_, err = f.GC(t.Context())
		f.ok(err)
	}
	equal(t, "while it runs", f.versions(f.latest(), "d/a"), []string{"start", "turn1", "turn2"})
	f.write("d/a", "end")
	_, err = run.Finish(t.Context())
	f.ok(err)
	_, err = run.Checkpoint(t.Context(), "late")
	wantError(t, err, "has ended")
	_, err = f.GC(t.Context())
	f.ok(err)
	r := f.latest()
	equal(t, "versions", f.versions(r, "d/a"), []string{"start", "turn1", "turn2", "end"})
	equal(t, "labels", []string{r.Turns[0].Label, r.Turns[1].Label}, []string{"fix the [2Jbug", strings.Repeat("é", 100)})
}

func TestFloodOfTurns(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Options{KeepSessions: 1, KeepSize: 1})
	f.write("a", "start")
	run, err := f.Begin(t.Context(), "test")
	f.ok(err)
	f.sh("truncate -s 13G huge")
	_, err = run.Checkpoint(t.Context(), "large")
	f.ok(err)
	turn, err := f.ReadCheckpoint(f.latest(), f.latest().Latest())
	f.ok(err)
	equal(t, "too much is left out", turn.Find("huge").LeftOut, tree.TooLarge)
	f.sh("rm huge")
	refused := 0
	for i := range 200 {
		f.write("a", fmt.Sprint(i))
		if _, err := run.Checkpoint(t.Context(), "more"); errors.Is(err, store.ErrLimit) {
			refused++
		} else {
			f.ok(err)
		}
	}
	equal(t, "most are refused", refused > 100 && refused < 200, true)
	_, err = run.Finish(t.Context())
	f.ok(err)
	f.undo(1)
	equal(t, "content", f.read("a"), "start")
}

func TestLargeFileAcrossTurns(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Options{})
	f.write("a", "start")
	run, err := f.Begin(t.Context(), "test")
	f.ok(err)
	one, two := noise("one", 1100_000), noise("two", 1100_000)
	for _, content := range []string{one, "", two} {
		if content != "" {
			f.write("a", content)
			settle()
		}
		_, err := run.Checkpoint(t.Context(), "turn")
		f.ok(err)
	}
	_, err = run.Finish(t.Context())
	f.ok(err)
	equal(t, "versions are right", slices.Equal(f.versions(f.latest(), "a"), []string{"start", one, one, two, two}), true)
}

func TestCheckpointsByTheClock(t *testing.T) {
	f := newFixture(t, Options{})
	run, err := f.Begin(t.Context(), "test")
	f.ok(err)
	for _, step := range []struct {
		script string
		turns  int
	}{{":", 0}, {"echo a >a", 2}, {"touch a", 2}, {"echo b >b", 3}} {
		f.sh(step.script)
		_, err = run.CheckpointIfChanged(t.Context())
		f.ok(err)
		equal(t, "turns after "+step.script, len(f.latest().Turns), step.turns)
	}
	_, err = run.Finish(t.Context())
	f.ok(err)
	f.ok(f.tryRevert(1, 1))
	equal(t, "what is left", f.sh("ls"), "b")
}
