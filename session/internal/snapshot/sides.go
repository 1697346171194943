package snapshot

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/merge"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/scope"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// compare finds the two sides for the diff's purpose, and reports how they differ.
func (d *Diff) compare(ctx context.Context) error {
	w, root, err := d.narrowed().scan(ctx, d.root, d.start)
	if err != nil {
		return fmt.Errorf("cannot compare the project: %w", err)
	}
	old := d.store.Stored(d.start)
	now := Live(d.root, root)
	if d.Session.ID != 0 {
		if err := d.recall(ctx, now); err != nil {
			return err
		}
	}
	switch d.query.purpose {
	case toShow:
		old, now = d.known.Start, d.known.End
	case toRevert:
		d.merge = d.revert()
	}
	sides := [2]*tree.Node{old.Root, now.Root}
	if d.merge != nil {
		sides = [2]*tree.Node{d.merge.Theirs.Root, d.merge.Base.Root}
	}
	only, err := Select(d.store.project, d.query.Paths, sides)
	if err != nil {
		return err
	}
	groups := d.groups(root)
	only = groups.Widen(only)
	var kept []compare.Kept
	if d.merge != nil {
		result, err := d.merged(ctx, root, only)
		if err != nil {
			return err
		}
		stays := map[string]bool{}
		for _, c := range result.Conflicts {
			kept, stays[c.Path] = append(kept, compare.Kept{Path: c.Path, Reason: compare.ChangedLater}), true
		}
		kept = append(slices.DeleteFunc(d.doubtful(only), func(k compare.Kept) bool { return stays[k.Path] }), kept...)
		old = result.View
	}
	d.found = d.store.differences(w, d.Session, old.Root, now.Root, only)
	d.found.Kept = kept
	d.choice = d.narrow(ctx, d.found, now)
	if d.merge != nil || d.query.purpose == toUndo {
		groups.Keep(d.found, d.target())
	}
	if err := d.checkNamed(sides, root); err != nil {
		return err
	}
	d.Report = d.found.Report(old, now)
	return ctx.Err()
}

// revert returns the merge that leads from the end of the session or the turn back to its start.
func (d *Diff) revert() *Merge {
	m := &Merge{Base: d.known.End, Theirs: d.known.Start, isRevert: true}
	if d.store.opts.Chats && len(d.query.Paths) == 0 {
		m.Skip = func(path string, folder bool) bool {
			return !folder && !d.store.isLost(path, m.Theirs.Root, m.Base.Root)
		}
	} else if d.store.opts.Litter != nil && len(d.query.Paths) == 0 {
		// The agent's litter changes in every turn, and would always be a conflict.
		globs := d.store.opts.Litter(d.Session.Profile)
		m.Skip = func(path string, folder bool) bool {
			isLitter := slices.ContainsFunc(globs, func(glob string) bool { return project.Under(glob, path) })
			return isLitter && !folder && m.Base.Root.Find(path) != nil && !d.store.walk.Risky().Matches(path)
		}
	}
	return m
}

// doubtful returns the paths that a revert leaves although the agent may have had a part in them.
func (d *Diff) doubtful(only compare.Selection) (kept []compare.Kept) {
	for _, path := range slices.Sorted(maps.Keys(d.known.Story)) {
		why := d.known.Story[path].Other
		isLitter := d.merge.Skip != nil && d.merge.Skip(path, false)
		if why != "" && why != compare.ByUser && only.Covers(path) && !isLitter && !project.InGit(d.store.project.GitPath(path)) {
			if d.known.Story[path].Agent {
				why = "the part that " + why
			}
			kept = append(kept, compare.Kept{Path: path, Reason: why})
		}
	}
	return kept
}

// leaveTangled makes conflicts of the files in which the agent's work cannot be had without the user's.
func (d *Diff) leaveTangled(in *merge.Input) (conflicts []merge.Conflict) {
	stays, decide := map[string]bool{}, in.Decide
	for _, c := range d.tangled {
		if _, settled := decide(c.Path, nil, nil, nil); !settled && in.Only.Covers(c.Path) && !merge.Equal(in.Ours.Root.Find(c.Path), in.Theirs.Root.Find(c.Path)) {
			conflicts, stays[c.Path] = append(conflicts, c), true
		}
	}
	in.Decide = func(path string, base, ours, theirs *tree.Node) (*tree.Node, bool) {
		if stays[path] {
			return ours, true
		}
		return decide(path, base, ours, theirs)
	}
	return conflicts
}

// narrow adds the refs that moved to a comparison. For an undo or a revert, it also takes out what has to stay.
func (d *Diff) narrow(ctx context.Context, found *compare.Result, now refs.View) (choice scope.Choice) {
	in := d.known
	in.Now = now
	switch {
	case d.Session.ID == 0: // a merge from elsewhere, which leaves git alone
	case d.query.purpose == toUndo || d.query.purpose == toRevert:
		choice = scope.Narrow(ctx, in, found)
	default:
		choice.Problems = scope.Describe(ctx, in, found)
	}
	return choice
}

// checkNamed refuses a named path that cannot be meant.
func (d *Diff) checkNamed(sides [2]*tree.Node, now *tree.Node) error {
	for _, path := range d.found.Only {
		n := sides[0].Find(path)
		isNowhere := n == nil && sides[1].Find(path) == nil && now.Find(path) == nil && len(d.found.Refs) == 0
		switch {
		case d.Session.ID == 0 && n.Omitted():
			return fmt.Errorf("%q cannot be merged: %s", path, n.LeftOut)
		case d.Session.ID == 0 && isNowhere:
			return fmt.Errorf("%q is on neither side", path)
		case n.Omitted():
			return hint.Errorf("%q was left out of the snapshot of %s: %s", path, d.Title(), n.LeftOut).Hint("nsbox diff --json lists all that is, under left_out")
		case isNowhere && !d.query.Alone && strings.Trim(path, "0123456789.") == "":
			return hint.Errorf("%q is %w of %s", path, errAbsent, d.Title()).Hint("for a session or a turn, write --session %s", path)
		case isNowhere:
			return hint.Errorf("%q is %w of %s", path, errAbsent, d.Title()).Hint("nsbox diff --stat lists what changed")
		}
	}
	return nil
}
