package session

import (
	"context"
	"os"
	"slices"
	"time"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/repo"
)

// repositories gives a box its way to the git directories that it must not write directly:
// a view of each, or a private repository where /dev/fuse cannot be opened.
type repositories struct {
	live   *liveBox
	spec   *nsbox.Spec
	views  *views
	copies copies
	tmp    *os.File // the box's /tmp, which may hold a worktree
}

func newRepositories(live *liveBox, spec *nsbox.Spec) *repositories {
	return &repositories{live: live, spec: spec, views: newViews(live), copies: copies{log: live.log}}
}

// recover brings home the commits of boxes that were killed. It comes before the snapshot, or they would count as this box's.
func (g *repositories) recover(ctx context.Context) (cleanUp, error) {
	if p := g.live.plan(); p.Git != nil {
		gitDirs := slices.Compact(append([]string{p.Git.CommonDir()}, p.Git.Guarded...))
		in := stores{Inputs: p.Inputs, notify: g.live.log.Say}
		in.settleCopies(ctx, gitDirs, false)
		in.settleForks(ctx, p.Project.Path)
	}
	return nil, nil
}

func (g *repositories) start(ctx context.Context) (_ cleanUp, err error) {
	p := g.live.plan()
	g.spec.ServeFuse = g.views.serve
	g.spec.Mounts, err = g.mounts(ctx, p, p.Tree)
	if p.Git != nil && len(p.Git.Guarded) > 0 {
		g.spec.OnTmp = func(tmp *os.File) { g.tmp = tmp }
	}
	if p.Fork != nil {
		g.copies.addFork(stores{Inputs: p.Inputs}.repositoriesOf(p.Fork))
		g.live.log.Say(mirror(ctx, p)) // the fork works without its remote
	}
	began := time.Now().Add(-clockSlack)
	return func(ctx context.Context) { g.end(ctx, began) }, err
}

// mirror gives a fork's remote the branches that the project has now. The box asks for that before each fetch.
func mirror(ctx context.Context, p *plan.Plan) error {
	if p.Remote.Name == "" {
		return nil
	}
	return gitFor(p.Inputs).private().Mirror(ctx, p.Remote.GitDir, p.Fork.Remote())
}

// clockSlack is how far a file's time can lag behind the clock.
const clockSlack = 10 * time.Millisecond

// end brings home what is still in the box, and asks about the settings and hooks that it has changed since began.
func (g *repositories) end(ctx context.Context, began time.Time) {
	p := g.live.plan()
	worktrees := g.views.close()
	for _, s := range append(g.copies.close(ctx), straysAmong(p, worktrees)...) {
		g.live.log.SayAtExit(gitFor(p.Inputs).saveStray(ctx, p.BoxID, s, openStray(p, g.tmp, s.Tree), g.live.log.Add))
	}
	g.copies.closeFork(ctx)
	if g.tmp != nil {
		g.tmp.Close()
	}
	if p.Git == nil {
		return
	}
	for _, change := range repo.Changes(p.State, p.Project.Path) {
		if change.Made.After(began) {
			g.live.inbox.add(ctx, change.Request)
		}
	}
}

// mounts is guard for the start or for a grant, when the box gets new folders to write.
func (g *repositories) mounts(ctx context.Context, p *plan.Plan, tree layout.Tree) (list []mounts.Mount, err error) {
	if err := g.copies.widen(ctx, p); err != nil {
		return nil, err
	}
	return g.guard(ctx, p, tree)
}

// guard returns the mounts for a tree. The plan has each git directory and empty submodule as a
// read-only bind, which is replaced here by a view or a private repository.
func (g *repositories) guard(ctx context.Context, p *plan.Plan, tree layout.Tree) (list []mounts.Mount, err error) {
	if p.Git != nil {
		if err := p.Git.MakeUnfilled(); err != nil {
			return nil, err
		}
	}
	for i, m := range tree.Mounts() {
		with := []mounts.Mount{m}
		switch {
		case tree[i].Origin.Kind != layout.Guarded || m.Kind == mounts.KindPinned:
		case p.Git.Viewed:
			with[0], err = g.views.add(p, tree[i], tree[i+1:])
		default:
			with, err = g.copies.add(ctx, p, m)
		}
		if err != nil {
			return nil, err
		}
		list = append(list, with...)
	}
	return list, nil
}
