package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/merge"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
	"github.com/nsbox/nsbox/session/internal/words"
)

// A Plan is an undo, a revert or an apply that has not been carried out. Close it.
type Plan struct {
	*Diff
	begun func(id int) error // for a part, it links the session that has begun to the project's
	did   store.Counts       // what Apply has written, in the parts too
}

// PlanUndo plans to go back to the start of a session or a turn.
func (s *Store) PlanUndo(ctx context.Context, q Query) (*Plan, error) {
	return planOf(s.diff(ctx, q, toUndo))
}

// PlanRevert plans to take back the agent's work in a session or a turn, and to keep all else. It can fail with [ErrConflict].
func (s *Store) PlanRevert(ctx context.Context, q Query) (*Plan, error) {
	return planOf(s.diff(ctx, q, toRevert))
}

func planOf(d *Diff, err error) (*Plan, error) {
	if err != nil {
		return nil, err
	}
	return &Plan{Diff: d}, nil
}

// PlanMerge plans to merge a fork's work into the project. It can fail with [ErrConflict].
func (s *Store) PlanMerge(ctx context.Context, m Merge) (_ *Plan, err error) {
	records, err := s.Records()
	if err != nil {
		return nil, err
	}
	d := &Diff{comparison: comparison{store: s, purpose: toApply, paths: m.Paths, merge: &merging{Merge: m, store: s}}}
	p := &Plan{Diff: d}
	if d.root, err = s.project.Open(); err != nil {
		return nil, err
	}
	if len(records) > 0 {
		if d.pin, err = s.Pin(records[len(records)-1]); err == nil {
			d.start, _ = s.ReadTree(d.pin.Record) // without it, the walk is only slower
		}
	}
	d.merge.findAttempt(records, p.session())
	if d.Report, err = d.compare(ctx); err != nil {
		d.Close()
		return nil, err
	}
	return p, nil
}

// session returns the session that records the plan's writes.
func (p *Plan) session() store.Session {
	switch p.purpose {
	case toApply:
		return store.Session{Kind: store.Apply, Label: "apply of " + p.merge.Fork, Fork: p.merge.Fork}
	case toRevert:
		return p.undoSession(store.Revert)
	default:
		return p.undoSession(store.Undo)
	}
}

// Marked returns the conflicts that a merge with [Merge.Markers] writes into the project.
func (p *Plan) Marked() []merge.Conflict {
	if p.merge == nil {
		return nil
	}
	return p.merge.marked
}

// MarkIncoming marks as risky each planned change that brings in, from a tree, a file that runs commands.
func (p *Plan) MarkIncoming(theirs *tree.Node) {
	risky := p.store.walk.Risky().WithTargets(p.store.project, theirs)
	for i, ch := range p.Changes {
		if ch.Before != nil && !ch.Before.IsDir() && risky.Matches(ch.Path) {
			p.Changes[i].Risky = true
		}
	}
}

// Empty reports whether there is nothing to write, in the project or in a part.
func (p *Plan) Empty() bool { return len(p.ToWrite()) == 0 }

// ToWrite returns those of [Diff.Folders] that the plan changes.
func (p *Plan) ToWrite() []*Diff { return slices.DeleteFunc(p.Folders(), writesNothing) }

// writesNothing reports whether a plan leaves a folder as it is, whatever it does in the parts.
func writesNothing(d *Diff) bool {
	named := len(d.found.Only) > 0
	unstages := slices.ContainsFunc(d.choice.Work, func(w refs.Work) bool { return w.Restage != nil && len(w.Restage.Entries) > 0 })
	return !d.wrote && !unstages && len(d.found.Refs) == 0 && !slices.ContainsFunc(d.found.Changes, func(ch compare.Change) bool {
		isNewFolder := ch.Implied && ch.Before == nil // it goes only with its content, which is listed if it goes
		return !ch.StaysPut() && !isNewFolder && (named || !ch.Routine())
	})
}

// ErrKept means that a plan leaves a file that is in use, or a database that it cannot make sound.
var ErrKept = errors.New("kept as it is")

// Unfinished returns [ErrKept] if the plan, or Apply, had to leave such a file.
func (p *Plan) Unfinished() error {
	var names []string
	fix := ""
	for _, d := range p.Folders() {
		for _, kept := range d.Kept() {
			if kept.Unfinished {
				names = append(names, fmt.Sprintf("%q (%s)", d.Spell(kept.Path), kept.Reason))
			}
			if kept.InUse && p.purpose == toUndo { // without an ID, the command would take back this undo
				fix = "end that program, and run the command again with --session " + p.Name()
			} else if kept.InUse {
				fix = "end that program, and run the same command again"
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	return hint.Errorf("%w: %s", ErrKept, words.Some(names)).Hint("%s", fix)
}

// news tells an agent what the user did. It quotes a turn's prompt, since the agent does not know the turn's number.
func (p *Plan) news() string {
	what := p.Title()
	if p.Turn != 0 {
		what += fmt.Sprintf(" (%q)", p.record.Turns[p.Turn-1].Label)
	}
	deed := map[store.Kind]string{
		store.Apply:  "merged other work into the project",
		store.Revert: "took back the changes of " + what,
		store.Undo:   "went back to the start of " + what,
	}[p.session().Kind]
	var names []string
	movedRefs := false
	for _, d := range p.ToWrite() {
		movedRefs = movedRefs || len(d.found.Refs) > 0
		for _, ch := range d.found.Changes {
			if !ch.InGit() && !ch.Implied && !ch.StaysPut() {
				names = append(names, strconv.Quote(d.Spell(ch.Path)))
			}
		}
	}
	if movedRefs || len(names) == 0 {
		names = append([]string{"the git repository"}, names...)
	}
	return fmt.Sprintf("the user %s, which changed %s. That was meant: read those again before you rely on them", deed, words.Some(names))
}
