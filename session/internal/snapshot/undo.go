package snapshot

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/nsbox/nsbox/session/internal/hint"
)

// A Plan is an undo that has not been carried out. Close it.
type Plan struct{ *Diff }

// An Outcome is what an undo did.
type Outcome struct {
	ID         int        // the undo's own session, or 0 if it did not begin
	Restored   int        // paths that got their old state back
	Removed    int        // paths that were new
	LeftAlone  []Omission // new, and not removed, because they could not be stored
	MovedAside []string   // the new names of what was in the way and could not be stored
}

// PlanUndo finds what undo would do, and changes nothing. The arguments are those of Diff.
// It fails with ErrBusy while a box is running.
func (s *Store) PlanUndo(ctx context.Context, id int, paths []string) (*Plan, error) {
	alone, err := s.excludeBoxes(ctx)
	if err != nil {
		return nil, err
	}
	alone.Close() // not held while the user thinks
	d, err := s.diff(ctx, id, paths, true)
	if err != nil {
		return nil, err
	}
	return &Plan{d}, nil
}

// Spared returns the changed paths that the undo leaves to other worktrees.
func (p *Plan) Spared() []string { return p.found.spared }

// Empty reports whether there is nothing to undo.
func (p *Plan) Empty() bool {
	named := len(p.found.only) > 0
	return !slices.ContainsFunc(p.found.changes, func(ch Change) bool {
		return !ch.staysPut() && (named || !ch.routine())
	})
}

// staysPut reports a new path that undo could not store, and so does not remove.
func (ch *Change) staysPut() bool {
	return ch.Status == Added && ch.LeftOut != 0 && ch.LeftOut != Unreadable
}

// WriteList writes a line for each thing that Apply will do, and for each that it cannot.
func (p *Plan) WriteList(w io.Writer, style Style) error {
	out := printer{bufio.NewWriter(w), style}
	for _, ch := range p.Changes {
		verb, color := "revert", plain
		switch {
		case ch.staysPut():
			verb, color = "leave", yellow
		case ch.Status == Added:
			verb, color = "remove", red
		case ch.Status == Deleted:
			verb, color = "restore", green
		}
		out.line(color, fmt.Sprintf("%-7s  %s", verb, ch.label()))
	}
	back := Diff{Summary: p.Summary}
	for _, repo := range p.Repositories {
		repo.Refs = slices.Clone(repo.Refs)
		for i, ref := range repo.Refs {
			repo.Refs[i].Old, repo.Refs[i].New = ref.New, ref.Old
		}
		back.Repositories = append(back.Repositories, repo)
	}
	out.footer(&back)
	return out.Flush()
}

// Apply records the project as a new session, and then takes back the planned paths. If some fail it does the
// rest, and the Outcome is valid beside the error. After any failure, a repeat goes on from where it stopped.
func (p *Plan) Apply(ctx context.Context) (Outcome, error) {
	if p.Empty() {
		return Outcome{}, nil
	}
	s := p.store
	alone, err := s.excludeBoxes(ctx)
	if err != nil {
		return Outcome{}, err
	}
	defer alone.Close()
	fresh, id, session, err := p.rescue(ctx)
	if err != nil {
		err = fmt.Errorf("nothing was undone, because the project as it is now cannot be saved: %w", err)
		if diskFull(err) {
			err = hint.Default(err, "make room, with nsbox gc or otherwise, and run the same undo again")
		}
		return Outcome{}, err
	}
	defer session.release()
	fresh.changes = p.approved(fresh.changes)
	r := restorer{store: s, at: cursor{root: p.root}, Outcome: Outcome{ID: id}}
	if err := r.restore(ctx, fresh.changes); err != nil {
		return r.Outcome, err
	}
	did := fresh.summary().Counts
	did.Added, did.Deleted = did.Deleted, did.Added
	return r.Outcome, session.end(did)
}

// rescue records the project, so that the undo can itself be undone.
func (p *Plan) rescue(ctx context.Context) (*comparison, int, pin, error) {
	s := p.store
	w := s.newWalker(toRescue)
	defer w.reportProgress()()
	unlock, err := s.lock(ctx)
	if err != nil {
		return nil, 0, pin{}, err
	}
	defer unlock()
	w.batch = s.newBatch()
	defer w.batch.discard()
	fresh, err := w.compare(ctx, p.root, p.found.old, p.found.only)
	if err != nil {
		return nil, 0, pin{}, err
	}
	last, err := s.latest()
	if err != nil {
		return nil, 0, pin{}, err
	}
	r := record{Session: Session{ID: last.ID + 1, Label: "undo", Undoes: p.Session.ID, Started: time.Now()}}
	if r.tree, err = w.batch.commitTree(ctx, fresh.now); err != nil {
		return nil, 0, pin{}, err
	}
	session, err := s.publish(r, true)
	return fresh, r.ID, session, err
}

// approved drops the paths that changed only after the user saw the plan.
func (p *Plan) approved(changes []Change) []Change {
	planned := make(map[string]Reason, len(p.found.changes))
	for _, ch := range p.found.changes {
		planned[ch.Path] = ch.LeftOut
	}
	return slices.DeleteFunc(changes, func(ch Change) bool {
		_, listed := planned[ch.Path]
		// The plan could not list what an unreadable folder holds.
		for dir := ch.Path; !listed && dir != "."; {
			dir = filepath.Dir(dir)
			listed = planned[dir] == Unreadable
		}
		return !listed
	})
}
