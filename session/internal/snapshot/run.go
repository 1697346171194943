package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/record"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/restore"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// maxKeptInMemory is how many nodes of trees may stay in memory between checkpoints, at about 250 bytes each.
// Reading a tree again takes half as long as the walk, and the agent waits for both.
const maxKeptInMemory = 100_000

// A Run records a session that has begun.
type Run struct {
	ID      int
	LeftOut []tree.Omission // what its first snapshot does not hold

	// These are valid after Finish.
	Notes        []hint.Message   // what could not be stored, and what retention dropped
	MovedTo      string           // the project's path, if it was renamed during the session
	Changes      []compare.Change // the agent's, outside git directories; those of a part have absolute paths
	ChangedParts []string         // the parts in which files changed, outside git directories

	store *Store
	root  int // the open project, wherever it is now
	links *restore.Outside

	mu    sync.Mutex // allows one checkpoint at a time, and guards the rest
	pin   *store.Pin
	parts []*Run
	over  bool
}

// Begin takes a snapshot, and returns once it is on disk. The label names the session in lists.
// Call Finish on the result, also if the box then fails to start.
func (s *Store) Begin(ctx context.Context, label string) (*Run, error) {
	root, err := s.project.Open()
	if err != nil {
		return nil, noSnapshot(ctx, err)
	}
	session := s.begins
	session.Label = label
	pin, now, err := s.startSession(ctx, root, session, nil)
	if err != nil {
		unix.Close(root)
		return nil, noSnapshot(ctx, err)
	}
	if s.opts.Box != "" {
		_ = pin.SetBox(s.opts.Box) // without it, a revert keeps the refs, and names them
	}
	r := &Run{ID: pin.ID, LeftOut: now.Omissions(), store: s, root: root, pin: pin, links: restore.WatchOutside(root, now)}
	r.limitMemory()
	return r, nil
}

// noSnapshot explains why a session cannot begin.
func noSnapshot(ctx context.Context, err error) error {
	message := hint.Of(fmt.Errorf("cannot take a snapshot: %w", err))
	if ctx.Err() != nil {
		return message
	}
	fix := "start without one, and so without undo, with --no-snapshot"
	if diskFull(err) {
		fix = "make room with nsbox gc, or " + fix
	}
	if message.Fix != "" {
		fix = message.Fix + ", or " + fix
	}
	return message.Hint("%s", fix)
}

func diskFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

// Keep records the project once, as a session in which no box runs. Since is an earlier tree of the store, or nil.
// The result records all that since does, even if a box has marked it as a cache or made it unreadable meanwhile.
func (s *Store) Keep(ctx context.Context, label string, since *tree.Node) (id int, now refs.View, err error) {
	root, err := s.project.Open()
	if err != nil {
		return 0, now, err
	}
	defer unix.Close(root)
	pin, top, err := s.startSession(ctx, root, store.Session{Label: label}, since)
	if err != nil {
		return 0, now, err
	}
	defer pin.Release()
	return pin.ID, s.Stored(top), nil
}

// startSession stores the open project as the start of a new session. Since is as for [Store.Keep].
func (s *Store) startSession(ctx context.Context, root int, session store.Session, since *tree.Node) (_ *store.Pin, now *tree.Node, err error) {
	w := record.New(s.walk, record.ToStart)
	if since != nil {
		w = record.New(s.walk, record.ToBackUp)
	}
	defer w.ReportProgress()()
	if w.Store, err = s.NewWriter(ctx); err != nil {
		return nil, nil, err
	}
	defer w.Store.Close()
	if err := s.SyncGitDir(); err != nil {
		return nil, nil, err
	}
	if ended := w.Store.Last.Ended; !ended.IsZero() {
		w.MarkersAfter = ended.UnixNano()
	}
	if since == nil {
		since = w.Store.Cache()
	}
	if now, err = w.Walk(ctx, root, since); err != nil {
		return nil, nil, err
	}
	pin, err := w.Store.Commit(ctx, session, now)
	return pin, now, err
}

// limitMemory frees the trees in memory after a second, if they are large. A short session still finds them at its end.
func (r *Run) limitMemory() {
	if r.store.Cached() <= maxKeptInMemory {
		return
	}
	time.AfterFunc(time.Second, func() {
		r.mu.Lock() // a checkpoint in progress needs the trees
		defer r.mu.Unlock()
		if !r.over {
			r.store.Forget()
			debug.FreeOSMemory()
		}
	})
}

// Cover records a folder outside the project as a part of the session. Call it before the box can write there, and
// have the result [Run.Follow] each later checkpoint. It is nil if the folder is a part already.
func (r *Run) Cover(ctx context.Context, part store.Part) (*Run, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.over || slices.ContainsFunc(r.pin.Parts, func(had store.Part) bool { return had.Path == part.Path }) {
		return nil, nil
	}
	run, err := r.store.openPart(part).Begin(ctx, r.pin.Label+" in "+filepath.Base(r.store.project.Path))
	if err != nil {
		return nil, err
	}
	r.parts, part.ID = append(r.parts, run), run.ID
	for _, mark := range r.pin.Marks { // a folder that is granted later has not changed in the turns so far
		same := run.pin.Start()
		same.Mark, same.Label, same.Time = mark.Mark, mark.Label, mark.Time
		err = cmp.Or(err, run.pin.AddMark(same))
	}
	return run, cmp.Or(err, r.store.AddPart(r.pin, part))
}

// Finish reports what changed since Begin, stores the session's end and applies retention.
// If only the bookkeeping fails, the Summary is valid beside the error.
func (r *Run) Finish(ctx context.Context) (compare.Summary, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.over = true
	defer r.pin.Release()
	defer unix.Close(r.root)
	defer r.links.Close()
	var summary compare.Summary
	for _, part := range r.parts {
		r.finishPart(ctx, part, &summary)
	}
	all, err := r.recordEnd(ctx)
	if err != nil {
		return compare.Summary{}, hint.Default(fmt.Errorf("cannot tell what changed: %w", err), "try nsbox diff")
	}
	// The counts are of the agent's work. The warnings are about all changes, since a box can lie to its hooks.
	agents, others := agentsPart(ctx, r.store, r.pin.Record, all)
	r.Changes = append(slices.DeleteFunc(slices.Clone(agents.Changes), func(ch compare.Change) bool { return ch.Implied || ch.InGit() }), r.Changes...)
	warnings := all.Summary()
	summary.Counts = summary.Plus(agents.Summary().Counts).Plus(store.Counts{User: others})
	summary.Risky, summary.Lost = append(warnings.Risky, summary.Risky...), append(warnings.Lost, summary.Lost...)

	r.store.Forget()
	endErr := r.pin.End(summary.Counts)
	losses, err := r.store.Retain(ctx)
	r.Notes = append(r.Notes, losses.Notes()...)
	if err := cmp.Or(endErr, err); err != nil {
		return summary, hint.Default(fmt.Errorf("cannot update the snapshot store: %w", err), "run nsbox gc")
	}
	return summary, nil
}

// finishPart adds what changed in a part to the run and to a summary, with absolute paths. A failure becomes a note.
func (r *Run) finishPart(ctx context.Context, part *Run, all *compare.Summary) {
	folder := part.store.project.Path
	part.store.inner = innerFolders(r.store.project.Path, r.pin.Parts, folder)
	summary, err := part.Finish(ctx)
	if err != nil && ctx.Err() == nil {
		part.Notes = append(part.Notes, hint.Of(err))
	}
	for _, note := range part.Notes {
		r.Notes = append(r.Notes, hint.Errorf("in %q: %w", folder, note))
	}
	if all.Counts = all.Plus(summary.Counts); len(part.Changes) > 0 {
		r.ChangedParts = append(r.ChangedParts, folder)
	}
	for _, ch := range part.Changes {
		ch.Path = filepath.Join(folder, ch.Path)
		r.Changes = append(r.Changes, ch)
	}
	for _, path := range summary.Risky {
		all.Risky = append(all.Risky, filepath.Join(folder, path))
	}
	for _, lost := range summary.Lost {
		lost.Path = filepath.Join(folder, lost.Path)
		all.Lost = append(all.Lost, lost)
	}
}

// recordEnd stores the session's end, and compares it with the start. If the store has no room, it only compares.
func (r *Run) recordEnd(ctx context.Context) (_ *compare.Result, err error) {
	s, root := r.store, r.root
	if path, _ := os.Readlink(safefs.ProcPath(root)); path == s.project.Path+" (deleted)" {
		// A box that can write the parent folder may have deleted the project, and made a new folder in its place.
		if root, err = s.project.Open(); err != nil {
			return nil, err
		}
		defer unix.Close(root)
	} else if path != s.project.Path {
		r.MovedTo = path
	}
	start, err := s.ReadTree(r.pin.Record)
	if err != nil {
		return nil, err
	}
	now, unsaved := s.storeEnd(ctx, root, r.pin, nil)
	if unsaved == nil {
		r.separateLinks(ctx, r.pin.Latest(), now)
	} else if now, err = s.scan(ctx, root, start, nil); err != nil {
		return nil, err
	}
	all := s.differences(r.pin.Profile, start, now, nil)
	if unsaved != nil && !all.Summary().Empty() {
		r.Notes = append(r.Notes, hint.Errorf("the start of session %d is stored, but its end is not: %w", r.ID, unsaved))
	}
	return all, nil
}
