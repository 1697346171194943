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
	"github.com/nsbox/nsbox/session/internal/snapshot/restore"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
	"github.com/nsbox/nsbox/session/internal/words"
)

// maxKeptInMemory is the number of names up to which the tree stays in memory between checkpoints, at about
// 250 bytes each. Reading it again takes half as long as the walk, and the agent waits for both.
const maxKeptInMemory = 100_000

// A Run is a session that has begun.
type Run struct {
	ID      int
	LeftOut []tree.Omission

	Notes []hint.Message // after Finish: what could not be stored, and what retention dropped

	// Finish also sets these.
	MovedTo      string           // the project's path, if it was renamed during the session
	Changes      []compare.Change // outside git directories; those of a part have absolute paths
	ChangedParts []string         // the parts in which files changed, outside git directories

	parts  []*Run
	store  *Store
	root   int        // the project, wherever it is now
	mu     sync.Mutex // one checkpoint at a time
	hold   *store.Hold
	links  *restore.Outside
	over   bool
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
	message := hint.Of(err)
	if message.Fix != "" {
		fix = message.Fix + ", or " + fix
	}
	return nil, message.Hint("%s", fix)
}

func diskFull(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

func (s *Store) begin(ctx context.Context, label string) (run *Run, err error) {
	root, err := s.project.Open()
	if err != nil {
		return nil, err
	}
	defer func() {
		if run == nil {
			unix.Close(root)
		}
	}()
	w := record.New(s.walk, record.ToRecord)
	defer w.ReportProgress()()
	if w.Store, err = s.NewWriter(ctx); err != nil {
		return nil, err
	}
	defer w.Store.Close()
	if err := s.SyncGitDir(); err != nil {
		return nil, err
	}
	if ended := w.Store.Last.Ended; !ended.IsZero() {
		w.MarkersAfter = ended.UnixNano()
	}
	old := w.Store.Cache()
	now, err := w.Walk(ctx, root, old)
	if err != nil {
		return nil, err
	}
	session := s.begins
	session.Label = label
	hold, err := w.Store.Commit(ctx, session, now)
	if err != nil {
		return nil, err
	}
	if s.opts.Box != "" {
		_ = hold.SetBox(s.opts.Box) // without it, a revert keeps the refs, and names them
	}
	run = &Run{ID: hold.ID, LeftOut: w.LeftOut, store: s, root: root, hold: hold, links: restore.WatchOutside(root, now)}
	if w.Entries.Load() > maxKeptInMemory {
		run.forget = time.AfterFunc(time.Second, func() { s.Forget(); debug.FreeOSMemory() })
	}
	return run, nil
}

// Finish reports what changed since Begin, stores the session's end and applies retention.
// If only the bookkeeping fails, the Summary is valid beside the error.
func (r *Run) Finish(ctx context.Context) (compare.Summary, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.over = true
	defer r.hold.Release()
	defer unix.Close(r.root)
	defer r.links.Close()
	if r.forget != nil {
		r.forget.Stop()
	}
	outside := r.finishParts(ctx)
	summary, err := r.summarize(ctx)
	if err != nil {
		return compare.Summary{}, hint.Default(fmt.Errorf("cannot tell what changed: %w", err), "try nsbox diff")
	}
	r.store.Forget()
	summary.Counts, summary.Risky, summary.Lost = summary.Plus(outside.Counts), append(summary.Risky, outside.Risky...), append(summary.Lost, outside.Lost...)
	endErr := r.hold.End(summary.Counts)
	losses, err := r.store.Retain(ctx)
	r.Notes = append(r.Notes, losses.Notes()...)
	if err := cmp.Or(endErr, err); err != nil {
		return summary, hint.Default(fmt.Errorf("cannot update the snapshot store: %w", err), "run nsbox gc")
	}
	return summary, nil
}

// finishParts returns what changed in all the parts, with absolute paths. A part that fails becomes a note.
func (r *Run) finishParts(ctx context.Context) (all compare.Summary) {
	for _, part := range r.parts {
		folder := part.store.project.Path
		part.store.inner = innerFolders(r.store.project.Path, r.hold.Parts, folder)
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
	return all
}

// separate confines to the project what the agent has written through hard links since a checkpoint.
func (r *Run) separate(ctx context.Context, since store.Checkpoint, now *tree.Node) {
	paths, err := r.links.Separate(ctx, r.store.Store, r.hold.Record, since, now)
	if err != nil {
		r.Notes = append(r.Notes, hint.Errorf("a file outside the project may have changed, through the hard link %w", err))
	} else if len(paths) > 0 {
		r.Notes = append(r.Notes, hint.Errorf("the box changed %s with a hard link outside the project, such as %q; only the project keeps the change",
			words.Plural(len(paths), "file"), slices.Min(paths)))
	}
}

// keepChanges sets Changes to the agent's, and counts those. The warnings are for all, since a box can lie to its hooks.
func (r *Run) keepChanges(ctx context.Context, all *compare.Result) compare.Summary {
	c, others := r.store.agentsPart(ctx, r.hold.Record, all)
	own := slices.DeleteFunc(slices.Clone(c.Changes), func(ch compare.Change) bool { return ch.Implied || ch.InGit() })
	r.Changes = append(own, r.Changes...)
	summary := all.Summary()
	summary.Counts = c.Summary().Counts
	summary.User = others
	return summary
}

func (r *Run) summarize(ctx context.Context) (compare.Summary, error) {
	root := r.root
	path, _ := os.Readlink(safefs.ProcPath(root))
	if path == r.store.project.Path+" (deleted)" {
		// A box that can write the parent may have made the folder anew.
		var err error
		if root, err = r.store.project.Open(); err != nil {
			return compare.Summary{}, err
		}
		defer unix.Close(root)
	} else if path != r.store.project.Path {
		r.MovedTo = path
	}
	changes, unsaved := r.store.recordEnd(ctx, root, r.hold)
	if unsaved == nil {
		c := changes()
		r.separate(ctx, r.hold.Latest(), c.After)
		return r.keepChanges(ctx, c), nil
	}
	old, err := r.store.ReadTree(r.hold.Record)
	if err != nil {
		return compare.Summary{}, err
	}
	c, err := r.store.look(ctx, root, r.hold.Session, old, nil)
	if err != nil {
		return compare.Summary{}, err
	}
	if !c.Summary().Empty() {
		r.Notes = append(r.Notes, hint.Errorf("the start of session %d is stored, but its end is not: %w", r.ID, unsaved))
	}
	return r.keepChanges(ctx, c), nil
}
