package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/record"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/restore"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A Plan is an undo or a merge that has not been carried out. Close it.
type Plan struct {
	*Diff
	begun func(id int) error // for a part, it adds the session that has begun to the project's
	did   store.Counts       // what Apply has written, in the parts too
}

// PlanUndo finds what undo would do, and changes nothing.
func (s *Store) PlanUndo(ctx context.Context, q Query) (*Plan, error) {
	q.purpose = toUndo
	return s.plan(ctx, q)
}

// PlanRevert is PlanUndo for a merge that takes back one session or turn, and keeps all later work.
// It can fail with [ErrConflict].
func (s *Store) PlanRevert(ctx context.Context, q Query) (*Plan, error) {
	q.purpose, q.Alone = toRevert, true
	return s.plan(ctx, q)
}

func (s *Store) plan(ctx context.Context, q Query) (*Plan, error) {
	d, err := s.Diff(ctx, q)
	if err != nil {
		return nil, err
	}
	d.query.ID = d.Session.ID
	return &Plan{Diff: d}, nil
}

// Spared returns the changed paths that the undo leaves to other worktrees.
func (d *Diff) Spared() []string { return d.choice.Spared }

// writesNothing reports whether a plan leaves this folder as it is, whatever it does in the parts.
func (d *Diff) writesNothing() bool {
	named := len(d.found.Only) > 0
	unstages := slices.ContainsFunc(d.choice.Work, func(w refs.Work) bool { return w.Restage != nil && len(w.Restage.Entries) > 0 })
	return !d.wrote && !unstages && len(d.found.Refs) == 0 && !slices.ContainsFunc(d.found.Changes, func(ch compare.Change) bool {
		holdsWhatIsKept := ch.Implied && ch.Before == nil
		return !ch.StaysPut() && !holdsWhatIsKept && (named || !ch.Routine())
	})
}

// Apply pauses the boxes, records the project as a new session, and writes the planned paths. If some fail it does the
// rest, and the Outcome is valid beside the error. Call it once: after any failure, a new plan goes on from where it stopped.
func (p *Plan) Apply(ctx context.Context) (outcome restore.Outcome, err error) {
	if p.Empty() {
		return restore.Outcome{}, nil
	}
	s := p.store
	resume, err := p.pause(ctx)
	if err != nil {
		return restore.Outcome{}, err
	}
	news, planned, writes := "", p.planned(), !p.writesNothing()
	defer func() { err = errors.Join(err, resume(news)) }()
	// The changes are about to be found again. With many, two lists would be most of the memory.
	deed := p.news()
	p.found.Changes, p.wrote = nil, writes
	// The store stays locked until the files are written. No session names what a merge has made, so gc would free
	// that, and a checkpoint would record the project half done.
	writer, err := s.UndoWriter(ctx)
	if err != nil {
		return restore.Outcome{}, unsaved(err)
	}
	unlock := sync.OnceFunc(writer.Close)
	defer unlock()
	fresh, hold, err := p.rescue(ctx, writer)
	if err != nil {
		return restore.Outcome{}, unsaved(err)
	}
	defer hold.Release()
	if p.begun != nil {
		if err := p.begun(hold.ID); err != nil {
			return restore.Outcome{}, unsaved(err)
		}
	}
	news, outcome.ID = deed, hold.ID
	if writes {
		choice := p.narrow(ctx, fresh, s.Stored(fresh.After))
		fresh.Changes = approved(planned, fresh.Changes)
		p.keepWholeAgain(ctx, fresh)
		outcome, err = restore.Changes(ctx, s.Store, p.root, hold.ID, fresh)
		if ctx.Err() == nil {
			err = cmp.Or(err, p.moveRefs(ctx, choice.Work, fresh, &outcome))
		}
		p.did = fresh.Summary().Counts
		p.did.Added, p.did.Deleted = p.did.Deleted, p.did.Added
	}
	unlock()
	if err := cmp.Or(err, p.applyParts(ctx, hold, &outcome)); err != nil {
		return outcome, err
	}
	p.known.Story = nil                              // its memory is needed for one more tree
	_, _ = p.narrowed().recordEnd(ctx, p.root, hold) // without an end, later edits are told by their times
	return outcome, hold.End(p.did)
}

// unsaved explains a failure that came before the first write to the project.
func unsaved(err error) error {
	if errors.Is(err, ErrConflict) {
		return err
	}
	err = fmt.Errorf("nothing was undone, because the project as it is now cannot be saved: %w", err)
	switch {
	case diskFull(err):
		return hint.Default(err, "make room, with nsbox gc or otherwise, and run the same command again")
	case errors.Is(err, store.ErrLocked):
		return hint.Default(err, "let it finish, with fg if it is stopped, and run the same command again")
	}
	return err
}

// moveRefs comes after the files, which bring back the objects.
func (p *Plan) moveRefs(ctx context.Context, all []refs.Work, fresh *compare.Result, outcome *restore.Outcome) (failure error) {
	for _, work := range all {
		// A ref that moved only after the user saw the plan stays.
		at := slices.IndexFunc(p.choice.Work, func(planned refs.Work) bool { return planned.Dir == work.Dir })
		if at < 0 {
			continue
		}
		if planned := p.choice.Work[at]; !planned.ByFile && !work.ByFile {
			names := map[string]bool{}
			for _, move := range planned.Moves {
				names[move.Name] = true
			}
			work.Moves = slices.DeleteFunc(work.Moves, func(move refs.Move) bool { return !names[move.Name] })
			work.SetStashes = work.SetStashes && planned.SetStashes
		}
		refused, err := work.Do(ctx)
		outcome.Refused = append(outcome.Refused, refused...)
		if err != nil && failure == nil {
			failure = hint.Default(fmt.Errorf("cannot move the refs in %q: %w", work.Dir, err), "all else is done; put that right, and run the same undo again")
		}
	}
	for _, moved := range fresh.Refs {
		outcome.Refs += len(moved)
	}
	return failure
}

// rescue records the project, so that the undo can itself be undone.
func (p *Plan) rescue(ctx context.Context, writer *store.Writer) (fresh *compare.Result, hold *store.Hold, err error) {
	w := record.New(p.store.walk, record.ToRescue)
	w.Store = writer
	defer w.ReportProgress()()
	now, err := w.Walk(ctx, p.root, p.start)
	if err != nil {
		return nil, nil, err
	}
	if p.merge == nil {
		fresh = p.store.differences(w, p.Session, p.start, now, p.found.Only)
	} else if fresh, err = p.mergeAgain(ctx, w, now); err != nil {
		return nil, nil, err
	}
	hold, err = w.Store.Commit(ctx, p.session(), now)
	return fresh, hold, err
}

// planned returns the paths that the user has seen, each with the reason why it was left out, if it was.
func (p *Plan) planned() map[string]tree.Reason {
	planned := make(map[string]tree.Reason, len(p.found.Changes))
	for _, ch := range p.found.Changes {
		planned[ch.Path] = ch.LeftOut
	}
	return planned
}

// approved drops the paths that changed only after the user saw the plan.
func approved(planned map[string]tree.Reason, changes []compare.Change) []compare.Change {
	return slices.DeleteFunc(changes, func(ch compare.Change) bool {
		_, listed := planned[ch.Path]
		listed = listed || ch.Needed && ch.After == nil // as when git collected meanwhile
		// The plan could not list what an unreadable folder holds.
		for dir := ch.Path; !listed && dir != "."; {
			dir = filepath.Dir(dir)
			listed = planned[dir] == tree.Unreadable
		}
		return !listed
	})
}
