package snapshot

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/record"
	"github.com/nsbox/nsbox/session/internal/snapshot/restore"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A Plan is an undo that has not been carried out. Close it.
type Plan struct{ *Diff }

// PlanUndo finds what undo would do, and changes nothing. The arguments are those of Diff.
// It fails with [boxes.ErrBusy] while a box is running.
func (s *Store) PlanUndo(ctx context.Context, id int, paths []string) (*Plan, error) {
	claim, err := boxes.Exclude(ctx, s.state, s.project.Path)
	if err != nil {
		return nil, err
	}
	claim.Close() // not held while the user thinks
	d, err := s.diff(ctx, id, paths, true)
	if err != nil {
		return nil, err
	}
	return &Plan{d}, nil
}

// Spared returns the changed paths that the undo leaves to other worktrees.
func (p *Plan) Spared() []string { return p.found.Spared }

// Empty reports whether there is nothing to undo.
func (p *Plan) Empty() bool {
	named := len(p.found.Only) > 0
	return !slices.ContainsFunc(p.found.Changes, func(ch compare.Change) bool {
		return !ch.StaysPut() && (named || !ch.Routine())
	})
}

// Apply records the project as a new session, and then takes back the planned paths. If some fail it does the
// rest, and the Outcome is valid beside the error. After any failure, a repeat goes on from where it stopped.
func (p *Plan) Apply(ctx context.Context) (restore.Outcome, error) {
	if p.Empty() {
		return restore.Outcome{}, nil
	}
	s := p.store
	claim, err := boxes.Exclude(ctx, s.state, s.project.Path)
	if err != nil {
		return restore.Outcome{}, err
	}
	defer claim.Close()
	fresh, hold, err := p.rescue(ctx)
	if err != nil {
		err = fmt.Errorf("nothing was undone, because the project as it is now cannot be saved: %w", err)
		if diskFull(err) {
			err = hint.Default(err, "make room, with nsbox gc or otherwise, and run the same undo again")
		}
		return restore.Outcome{}, err
	}
	defer hold.Release()
	fresh.Changes = p.approved(fresh.Changes)
	outcome, err := restore.Changes(ctx, s.Store, p.root, hold.ID, fresh.Changes)
	if err != nil {
		return outcome, err
	}
	did := fresh.Summary().Counts
	did.Added, did.Deleted = did.Deleted, did.Added
	return outcome, hold.End(did)
}

// rescue records the project, so that the undo can itself be undone.
func (p *Plan) rescue(ctx context.Context) (fresh *compare.Result, hold *store.Hold, err error) {
	w := record.New(p.store.walk, record.ToRescue)
	defer w.ReportProgress()()
	if w.Store, err = p.store.NewWriter(ctx); err != nil {
		return nil, nil, err
	}
	defer w.Store.Close()
	now, err := w.Walk(ctx, p.root, p.found.Before)
	if err != nil {
		return nil, nil, err
	}
	hold, err = w.Store.Commit(ctx, store.Session{Label: "undo", Undoes: p.Session.ID}, now)
	return compare.Trees(w.Project, w.Risky, w.Links, p.found.Before, now, p.found.Only), hold, err
}

// approved drops the paths that changed only after the user saw the plan.
func (p *Plan) approved(changes []compare.Change) []compare.Change {
	planned := make(map[string]tree.Reason, len(p.found.Changes))
	for _, ch := range p.found.Changes {
		planned[ch.Path] = ch.LeftOut
	}
	return slices.DeleteFunc(changes, func(ch compare.Change) bool {
		_, listed := planned[ch.Path]
		// The plan could not list what an unreadable folder holds.
		for dir := ch.Path; !listed && dir != "."; {
			dir = filepath.Dir(dir)
			listed = planned[dir] == tree.Unreadable
		}
		return !listed
	})
}
