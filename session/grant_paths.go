package session

import (
	"context"
	"slices"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/plan"
)

// addPaths takes the steps of prepare that depend on the mounts, and then mounts.
func (g *granting) addPaths(ctx context.Context, paths []plan.Option) error {
	w, err := g.current().Widen("", paths)
	if err != nil {
		return err
	}
	if g.canChange(w.Added.Mounts()) {
		// The box may have moved a hidden file, or be about to, to a name that the
		// new mounts would not hide. At a start it is not there to try.
		resume, err := g.live.Pause(ctx)
		if err != nil {
			return err
		}
		defer resume()
		for _, held := range g.held {
			g.tell(held.MoveBack()...)
		}
		if w, err = g.current().Widen("", paths); err != nil {
			return err
		}
	}
	if len(w.Added) > 0 {
		if err := g.mount(ctx, w); err != nil {
			return err
		}
	}
	g.commit(w)
	return nil
}

// canChange reports whether the box can already write some part of what is to be mounted.
func (g *granting) canChange(list []mounts.Mount) bool {
	self := boxes.Box{Writable: g.current().Writable}
	return slices.ContainsFunc(list, func(m mounts.Mount) bool {
		inWritable := hostpath.WithinAny(self.Writable, m.Target) || hostpath.Within(g.Project.Path, m.Target)
		return m.Kind == mounts.KindBind && self.Writes(m.Source) || inWritable
	})
}

func (g *granting) mount(ctx context.Context, w *plan.Widening) (err error) {
	if err := makeMissingConfig(w.Plan.MissingConfig); err != nil {
		return err
	}
	claim, err := boxes.Register(g.State, w.Writable...)
	if err != nil {
		return err
	}
	held, err := w.Plan.Layout.Hold(w.Added)
	if err != nil {
		claim.Close()
		return err
	}
	if err = g.widenGuard(ctx, w); err == nil {
		err = g.live.AddMounts(w.Added.Mounts()...)
	}
	if err != nil {
		held.Close()
		claim.Close()
		return err
	}
	g.claims = append(g.claims, claim)
	g.keep(held)
	if err := g.entry.AddWritable(w.Writable...); err != nil {
		g.tell(err) // the claim still keeps an undo out
	}
	return nil
}

// widenGuard comes before the mounts, so that the guard knows what was there before the box.
func (g *granting) widenGuard(ctx context.Context, w *plan.Widening) error {
	if g.guard == nil {
		return nil
	}
	paths := slices.Clone(w.Writable)
	for _, e := range w.Added {
		if e.Origin.Kind == layout.Repository && e.Writable { // the record of a granted worktree
			paths = append(paths, e.Source)
		}
	}
	for _, path := range paths {
		if err := g.guard.AddWritable(ctx, path); err != nil {
			return err
		}
	}
	return nil
}
