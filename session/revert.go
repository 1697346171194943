package session

import (
	"context"
	"errors"
	"fmt"

	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/snapshot"
)

// Revert lists what it will do and, if approve returns nil, takes back what the session or the turn alone changed.
// It keeps all later work. If that conflicts with it, it changes nothing and names the files.
func (h *History) Revert(ctx context.Context, approve func() error) error {
	in, snapshots, paths, err := h.open()
	if err != nil {
		return err
	}
	u := undoing{History: h, in: in}
	plan, err := snapshots.PlanRevert(ctx, h.query(paths))
	if err != nil {
		return u.explainConflict(err)
	}
	defer plan.Close()
	u.plan = plan
	u.tellOfOthers()
	if plan.Diff.Empty() && len(plan.Kept()) == 0 {
		h.Request.notify(hint.Errorf("nothing of %s is left to take back", plan.Title()))
		return errors.Join(plan.Problems()...)
	}
	if in.Project.Path != in.Cwd {
		h.Request.notify(hint.Errorf("taking back %s in %q", plan.Title(), in.Project.Path))
	}
	outcome, err := h.carryOut(ctx, plan, takingBack, u.tellOfKept, approve)
	u.tellOf(outcome, err == nil, fmt.Sprint("nsbox revert", in.OptionsToFind(in.Project.Path), " ", outcome.ID, " takes this back"))
	return errors.Join(append(plan.Problems(), u.explainConflict(err))...)
}

func (u undoing) explainConflict(err error) error {
	conflicts, ok := errors.AsType[snapshot.Conflicts](err)
	if !ok {
		return err
	}
	return hint.Of(err).Hint("name the other paths to revert those; or, to give up the later work in a file: %s",
		u.command(snapshot.Name(u.Session, u.Turn))+" "+u.argument(conflicts[0].Path))
}
