package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/requests"
)

// GitWay says how the box reaches a guarded git directory.
func GitWay(viewed bool) string {
	if viewed {
		return "a view of the repository"
	}
	return "a private repository, since /dev/fuse cannot be opened"
}

// protectGit keeps the box from writing what the host's git obeys. It comes after all the binds of the user's.
func protectGit(l *layout.Layout, git *repo.Plan, mode string) {
	readOnly := layout.Origin{Text: "git " + mode, Kind: layout.Repository}
	for _, m := range git.Mounts {
		if !m.Writable {
			l.Add(readOnly, m)
		}
	}
	// Some people keep their worktrees in a bare repository.
	isCheckout := func(path string) bool { return slices.Contains(slices.Collect(maps.Values(git.Trees)), path) }
	guarded := layout.Origin{Text: "git " + mode + ": " + GitWay(git.Viewed), Kind: layout.Guarded}
	for _, path := range git.Guarded {
		l.Guard(guarded, path, isCheckout)
	}
	guarded.Text = "git " + mode + ": a submodule that is not initialised"
	for _, sub := range git.Unfilled {
		l.Guard(guarded, sub.Path, isCheckout)
	}
	for _, path := range git.ReadOnly {
		l.MakeReadOnly(readOnly, path)
	}
	for _, path := range git.Pinned {
		l.Pin(readOnly, path)
	}
}

// askForAlternates asks for the objects that the repository borrows from another.
func (p *planner) askForAlternates() {
	if p.Git.CommonDir() == "" {
		return
	}
	for _, path := range repo.Alternates(p.Git.CommonDir()) {
		if real := p.Real(path); real != "" && !p.Layout.Shows(real) && !hostpath.WithinAny(p.private, real) {
			p.ask(requests.ForOption(config.RO.Name, path, fmt.Sprintf("git borrows objects from %q, and cannot read the history without them", path)))
		}
	}
}

// GuardNew plans the protection that a start would give to the checkouts that git has now.
// Gone picks the entries whose mounts have gone with their files.
func (p *Plan) GuardNew(git *repo.Plan, gone func(layout.Entry) bool) (*Widening, error) {
	had := slices.DeleteFunc(slices.Clone(p.Tree), gone)
	widened := *p
	widened.Git, widened.Layout = git, p.Layout.Without(gone)
	protectGit(&widened.Layout, git, config.Git.Last(p.Layers).Value)
	tree, err := widened.Layout.Arrange()
	if err != nil {
		return nil, err
	}
	w := &Widening{Plan: &widened, Added: slices.DeleteFunc(tree.Since(had), func(e layout.Entry) bool {
		// The mount on a submodule that was not initialised guards what comes there later.
		around := had.Deciding(e.Target)
		isGuarded := around != nil && around.Origin.Kind == layout.Guarded
		return isGuarded || e.Origin.Kind != layout.Guarded && e.Origin.Kind != layout.Repository
	})}
	// What was masked or hidden beneath a new mount has to be so again.
	for _, e := range had {
		if slices.ContainsFunc(w.Added, func(over layout.Entry) bool {
			return over.Origin.Kind == layout.Guarded && over.Kind == mounts.KindBind && hostpath.Within(over.Target, e.Target)
		}) {
			w.Added = append(w.Added, e)
		}
	}
	widened.Tree = had.With(w.Added)
	widened.Spec.Mounts = widened.Tree.Mounts()
	return w, nil
}
