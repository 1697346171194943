package session

import (
	"context"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/plan"
)

// repositories gives a box its way to the git directories that it must not write directly:
// a view of each, or a private repository where /dev/fuse cannot be opened.
type repositories struct {
	live  *liveBox
	log   *event.Log
	inbox *inbox
	spec  *nsbox.Spec
	views *views
}

func (g *repositories) start(ctx context.Context) (_ cleanUp, err error) {
	p := g.live.plan()
	g.views = newViews(g)
	g.spec.ServeFuse = g.views.serve
	g.spec.Mounts, err = g.mounts(ctx, p, p.Tree)
	return g.views.close, err
}

// mounts returns the mounts for a tree, at the start or for a grant. A guarded entry is a
// git directory or an empty submodule, and stays a read-only bind unless it is replaced here.
func (g *repositories) mounts(ctx context.Context, p *plan.Plan, tree layout.Tree) (list []mounts.Mount, err error) {
	for i, m := range tree.Mounts() {
		with := []mounts.Mount{m}
		switch {
		case tree[i].Origin.Kind != layout.Guarded:
		case p.Git.Viewed:
			with[0], err = g.views.add(p, tree[i], tree[i+1:])
		default:
			// The private repository for m.Source goes here.
		}
		if err != nil {
			return nil, err
		}
		list = append(list, with...)
	}
	return list, nil
}

// refMoved records that the box moved a ref. An empty value stands for a ref that does not exist.
func (g *repositories) refMoved(gitDir, name, from, to string) {
	g.log.Add(event.Event{Kind: event.RefMoved, Subject: name, Ref: &event.Ref{Repository: gitDir, From: from, To: to}})
}
