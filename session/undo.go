package session

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/snapshot"
	"github.com/nsbox/nsbox/session/internal/snapshot/restore"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
)

// Plan is an undo, a revert or an apply that has not been carried out yet. Close it.
type Plan struct {
	// Diff has the result of the plan as its old state, and the project as its new one. So the plan removes a path that is
	// "added", and creates one that is "deleted".
	*Diff

	Project string    // the project's path; in a fork, Path is the fork's copy of it
	Began   time.Time // when the session or the turn began; zero for an apply
	Open    bool      // the session or the turn has not ended, so the user's edits count as the agent's
	Untold  bool      // no hook said when the agent stopped, with the same effect

	// Work says what an apply does not bring into the project. It is nil for an undo or a revert.
	Work *ForkWork

	planned *snapshot.Plan
	apply   func(context.Context) (Outcome, error)
	release func() // frees the fork of an apply; otherwise it is nil
}

// Kept is a path that a [Plan] leaves as it is, although it differs.
type Kept struct {
	Path   string
	Reason string // in words, such as "changed later"

	InUse       bool // a program has the file open, so naming it in Paths does not help
	MayHoldLost bool // the file is new, and may be the only copy of something that the snapshot left out
}

// Outcome is what a [Plan] did.
type Outcome struct {
	ID       int  // of the session that records it, or zero if nothing was done
	Complete bool // every planned path and ref was written

	Restored, Removed int // how many paths were written, and how many were deleted
	Refs              int // how many refs were moved

	Refused    []string   // refs that did not go back, because git has lost their objects
	LeftAlone  []Omission // new paths that were not removed, because they could not be saved first
	MovedAside []string   // the new names of paths that were in the way, and could not be saved
}

// ErrKept means that a [Plan] has done all else, but has left a file that a program is using, or a database that it
// could not keep consistent.
var ErrKept = snapshot.ErrKept

// PlanUndo plans to go back to the start of the session or the turn. That takes back all later work too.
func (h *History) PlanUndo(ctx context.Context) (*Plan, error) {
	return h.plan(ctx, (*snapshot.Store).PlanUndo)
}

// PlanRevert plans to take back what the agent changed in the session or the turn, and to keep all other work.
// If the two conflict, the error names the files.
func (h *History) PlanRevert(ctx context.Context) (*Plan, error) {
	return h.plan(ctx, (*snapshot.Store).PlanRevert)
}

// Undo is [History.PlanUndo] and then, if approve returns nil, [Plan.Apply].
func (h *History) Undo(ctx context.Context, approve func() error) error {
	p, err := h.PlanUndo(ctx)
	if err != nil {
		return err
	}
	return p.applyIf(ctx, approve)
}

// Revert is [History.PlanRevert] and then, if approve returns nil, [Plan.Apply].
func (h *History) Revert(ctx context.Context, approve func() error) error {
	p, err := h.PlanRevert(ctx)
	if err != nil {
		return err
	}
	return p.applyIf(ctx, approve)
}

func (p *Plan) applyIf(ctx context.Context, approve func() error) error {
	defer p.Close()
	if !p.Empty() {
		if err := approve(); err != nil {
			return err
		}
	}
	_, err := p.Apply(ctx)
	return err
}

func (h *History) plan(ctx context.Context, find func(*snapshot.Store, context.Context, snapshot.Query) (*snapshot.Plan, error)) (*Plan, error) {
	in, snapshots, paths, err := h.open()
	if err != nil {
		return nil, err
	}
	// A box that cannot be paused fails the plan now, rather than after the user has read it.
	excluded := &exclusion{}
	if err := excluded.add(in.State, snapshots.Path()); err != nil {
		return nil, err
	}
	excluded.end()

	id := h.Session
	if id == 0 {
		id = snapshots.LatestOfABox()
	}
	name, request, isTurn := snapshot.Name(id, h.Turn), h.Request, h.Turn != 0
	planned, err := find(snapshots, ctx, snapshot.Query{ID: h.Session, Turn: h.Turn, Paths: paths})
	if err != nil {
		return nil, explainConflict(err, in, name)
	}
	p := newPlan(in, planned)
	p.Began, p.Open, p.Untold = planned.Began(), planned.Open(), planned.Untold()
	p.apply = func(ctx context.Context) (Outcome, error) {
		outcome, err := outcomeOf(withHolding(in, request, planned, isTurn)(ctx))
		return outcome, cmp.Or(explainConflict(err, in, name), planned.Unfinished())
	}
	return p, nil
}

func newPlan(in stores, planned *snapshot.Plan) *Plan {
	return &Plan{Diff: newDiff(in, planned.Diff, true), Project: in.Project.Path, planned: planned}
}

// Empty reports whether the plan writes nothing. Its Diff may still list what it leaves in place.
func (p *Plan) Empty() bool { return p.planned.Empty() }

// Apply pauses the project's boxes, records the project as a new session, and writes what was planned. A path that has
// changed only since the plan was made stays as it is. If some paths fail, Apply does the rest, and the outcome is valid
// beside the error. Call it once.
func (p *Plan) Apply(ctx context.Context) (Outcome, error) {
	outcome, err := p.apply(ctx)
	return outcome, errors.Join(errors.Join(p.Problems...), err)
}

// Close gives up a plan that was not applied, and frees what any plan holds.
func (p *Plan) Close() {
	p.Diff.Close()
	if p.release != nil {
		p.release()
		p.release = nil
	}
}

// A writer carries out a plan.
type writer func(context.Context) (restore.Outcome, error)

// withHolding returns a writer for the plan that does not let a box's held files back into the project.
func withHolding(in stores, request Request, planned *snapshot.Plan, isTurn bool) writer {
	write := writer(planned.Apply)
	for _, folder := range planned.ToWrite() {
		isFork := folder.Kind() == "" && in.Fork != nil
		switch {
		case folder.Kind() == store.Chats || isFork: // nothing there starts by itself
		case isTurn: // the snapshot of a turn has the box's files as they were before they were held
			write = heldIn(in.Inputs, folder.Path).holding(request, write)
		default:
			write = heldIn(in.Inputs, folder.Path).holdingAgain(request, write)
		}
	}
	return write
}

func outcomeOf(o restore.Outcome, err error) (Outcome, error) {
	return Outcome{o.ID, err == nil, o.Restored, o.Removed, o.Refs, o.Refused, omissionsOf(o.LeftAlone), o.MovedAside}, err
}

// explainConflict adds the ways out to a conflict in a revert of the session or the turn with that name.
func explainConflict(err error, in stores, name string) error {
	conflicts, ok := errors.AsType[snapshot.Conflicts](err)
	if !ok {
		return err
	}
	return hint.Of(err).Hint("name the other paths to revert those; or, to give up the later work in a file: nsbox undo%s --session %s %s",
		in.OptionsToFind(in.Project.Path), name, hostpath.Argument(in.Project.Path, in.Cwd, conflicts[0].Path))
}
