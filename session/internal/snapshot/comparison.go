package snapshot

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/merge"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/scope"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
	"github.com/nsbox/nsbox/session/internal/snapshot/whole"
)

// A purpose says which two sides a comparison has.
type purpose int

const (
	toDiff   purpose = iota // the period's start, and the project now
	toUndo                  // the same, but without what an undo has to leave
	toShow                  // the period's start and its end, which differ only by the agent's work
	toRevert                // the project as it would be without the agent's work, and the project now
	toApply                 // the project as it would be with a fork's work, and the project now
)

// A comparison finds the differences in one folder. Its old side is what a plan would make of the folder.
type comparison struct {
	period  // zero for an apply
	store   *Store
	purpose purpose
	root    int        // the open folder
	paths   []string   // those that the user named
	start   *tree.Node // a stored tree, with which each walk of the folder compares
	merge   *merging   // for a revert or an apply

	// The method compare sets these.
	known  scope.Input
	beside []int
	found  *compare.Result
	choice scope.Choice
}

// compare reads the folder, finds the two sides, and reports how they differ.
func (c *comparison) compare(ctx context.Context) (*compare.Report, error) {
	root, err := c.store.scan(ctx, c.root, c.start, c.enters())
	if err != nil {
		return nil, fmt.Errorf("cannot compare the project: %w", err)
	}
	old, now := c.store.Stored(c.start), Live(c.root, root)
	if c.purpose != toApply {
		if err := c.readHistory(ctx, now); err != nil {
			return nil, err
		}
	}
	if c.purpose == toShow {
		old, now = c.known.Start, c.known.End
	}
	sides := [2]*tree.Node{old.Root, now.Root}
	if c.merge != nil {
		sides = [2]*tree.Node{c.merge.Theirs.Root, c.merge.Base.Root}
	}
	only, err := Select(c.store.project, c.paths, sides)
	if err != nil {
		return nil, err
	}
	groups := c.groups(root)
	only = groups.Widen(only)
	var kept []compare.Kept
	if c.merge != nil {
		result, err := c.merged(ctx, root, only)
		if err != nil {
			return nil, err
		}
		old, kept = result.View, c.merge.kept(c.known.Authorship, result.Conflicts, only)
	}
	if c.purpose == toRevert { // a path that ends as it began, such as one whose change was held, has nothing to keep
		kept = slices.DeleteFunc(kept, func(k compare.Kept) bool { return tree.Equal(c.start.Find(k.Path), old.Root.Find(k.Path)) })
	}
	c.found = c.store.differences(c.record.Profile, old.Root, now.Root, only)
	c.found.Kept = kept
	c.choice = c.narrow(ctx, c.found, now)
	if c.purpose != toDiff && c.purpose != toShow {
		groups.Keep(c.found, c.target())
	}
	if err := c.checkNamed(sides, root); err != nil {
		return nil, err
	}
	return c.found.Report(old, now), ctx.Err()
}

// enters picks the folders that a walk has to read. It returns nil if those are all.
func (c *comparison) enters() func(folder string) bool {
	if c.merge == nil {
		return nil
	}
	return c.merge.Touches
}

// readHistory finds out who changed what in the period. For a revert it also sets up the merge.
func (c *comparison) readHistory(ctx context.Context, now refs.View) (err error) {
	s, r, last := c.store, c.record, c.all[len(c.all)-1]
	c.known = scope.Input{Project: s.project, Git: s.git, Start: s.Stored(c.start), Ended: r.Ended, Deleted: r.Deleted,
		Worktree: worktreeOf(s, c.all, r, c.start), Latest: last.ID == r.ID, ByNsbox: byNsbox(r), KnowsCalls: len(r.Gaps) > 0,
		Resumed:   last.Undoes == r.ID && last.Ended.IsZero() && !last.Running,
		OnlyAgent: c.purpose == toShow || c.purpose == toRevert}
	in := &c.known
	if s.opts.Account != nil && r.Box != "" {
		in.Account = s.opts.Account(r.Box, c.Began())
	}
	end, others := now, []store.Record(nil)
	if in.OnlyAgent {
		if end, in.Ended, err = c.end(s, now); err != nil {
			return err
		}
		others = c.overlapping(s, in.Worktree, in.Ended)
	} else if in.End = s.endOf(r); in.End.Root != nil {
		end = in.End
	}
	for _, other := range others {
		if !byNsbox(other) {
			c.beside = append(c.beside, other.ID)
		}
	}
	spans := spansOf(r, r.Beginning(c.turn), in.Ended, others)
	moves := agentsMoves(in.Account.Moves, r.Box, spans)
	a, err := attribute(ctx, s, r, spans, end, c.purpose)
	if in.Authorship = a.authors; !in.OnlyAgent {
		return nil // a damaged checkpoint only costs the marks on the user's work, and must not prevent an undo
	}
	in.Start, in.End, in.WorkSpans, in.Account.Moves = a.start, a.end, a.workSpans, moves
	if c.purpose == toRevert {
		c.merge = newRevert(s, c.period, a, len(c.paths) > 0)
	}
	return err
}

// endOf returns a session's end. Its Root is nil if there is none, or it is damaged.
func (s *Store) endOf(r store.Record) refs.View {
	var root *tree.Node
	if end, ok := r.Final(); ok {
		root, _ = s.ReadCheckpoint(r, end)
	}
	return s.Stored(root)
}

// merged returns what the folder should become, given what it is now. It fails with [Conflicts] unless all may stay.
func (c *comparison) merged(ctx context.Context, now *tree.Node, only compare.Selection) (*merge.Result, error) {
	result, err := c.merge.run(ctx, Live(c.root, now), only)
	if err == nil && len(result.Conflicts) > 0 && !c.canStay(ctx, now, result.Conflicts) {
		return nil, Conflicts(result.Conflicts)
	}
	return result, err
}

// canStay reports whether a revert can go ahead, and leave the files in conflict as they are. It can if each is a
// database, is ignored by git, or may have been written by a running program. A server or a build rewrites such files
// in every turn, so they would prevent every revert. The same is true of chats.
func (c *comparison) canStay(ctx context.Context, now *tree.Node, all []merge.Conflict) bool {
	if c.purpose != toRevert || len(c.paths) > 0 {
		return false
	} else if c.store.opts.Chats {
		return true
	}
	var paths []string
	for _, conflict := range all {
		if by := c.known.Authorship[conflict.Path].Other; by != compare.BetweenCalls && by != compare.MayBeBackground {
			paths = append(paths, conflict.Path)
		}
	}
	ignored, _ := ignoredAtStart(ctx, c.store, c.record, paths) // if git cannot tell, each is a conflict
	groups := c.groups(now)
	return !slices.ContainsFunc(paths, func(path string) bool { return !ignored[path] && !groups.IsDatabase(groups.Of(path)) })
}

// target returns the version that a database must have after a plan, if the plan changes it.
func (c *comparison) target() *tree.Node {
	if c.purpose == toApply {
		return c.merge.Theirs.Root
	}
	return c.start
}

func (c *comparison) groups(now *tree.Node) *whole.Groups {
	return whole.In(c.root, c.store.project.Path, now, c.target())
}

// narrow adds the refs that moved to the differences. For an undo or a revert, it also takes out what has to stay.
func (c *comparison) narrow(ctx context.Context, found *compare.Result, now refs.View) (choice scope.Choice) {
	in := c.known
	in.Now = now
	switch c.purpose {
	case toApply: // it never touches git's files
	case toUndo, toRevert:
		choice = scope.Narrow(ctx, in, found)
	case toDiff, toShow:
		choice.Problems = scope.Describe(ctx, in, found)
	}
	return choice
}

// checkNamed refuses a named path that was left out, or that no side has.
func (c *comparison) checkNamed(sides [2]*tree.Node, now *tree.Node) error {
	for _, path := range c.found.Only {
		n := sides[0].Find(path)
		isNowhere := n == nil && sides[1].Find(path) == nil && now.Find(path) == nil && len(c.found.Refs) == 0
		switch {
		case c.purpose == toApply && n.Omitted():
			return fmt.Errorf("%q cannot be merged: %s", path, n.LeftOut)
		case c.purpose == toApply && isNowhere:
			return fmt.Errorf("%q is on neither side", path)
		case n.Omitted():
			return hint.Errorf("%q was left out of the snapshot of %s: %s", path, c.Title(), n.LeftOut).Hint("nsbox diff --json lists all that is, under left_out")
		case isNowhere && !c.known.OnlyAgent && strings.Trim(path, "0123456789.") == "":
			return hint.Errorf("%q is %w of %s", path, errAbsent, c.Title()).Hint("for a session or a turn, write --session %s", path)
		case isNowhere:
			return hint.Errorf("%q is %w of %s", path, errAbsent, c.Title()).Hint("nsbox diff --stat lists what changed")
		}
	}
	return nil
}
