// Package scope decides which of the differences from a session's start an undo takes back.
//
// Ordinary files simply go back. A git directory cannot: it holds the history, which an undo must not lose, and the
// state of other worktrees. So new objects and longer reflogs stay, refs go back by value, and other worktrees keep
// their work. A revert also leaves the refs, the staged files and the settings that the agent did not change.
// The user can still take back any of these by naming its path.
package scope

import (
	"context"
	"slices"
	"time"

	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// Input is what is known of a session, or of one of its turns, and of the project.
type Input struct {
	Project *project.Project
	Git     func() (*hostgit.Git, error)

	// These are the project before the session, after it, and now. The Root of End is nil if that was not stored.
	Start, End, Now refs.View

	Ended    time.Time // zero if the session is running or was cut short
	Deleted  int       // how many files the session deleted
	Worktree string    // in the store of a git directory, the linked worktree that the session ran in
	Latest   bool      // no session came after it
	Resumed  bool      // an undo of it was cut short, and this one finishes that
	ByNsbox  bool      // it is an undo, a revert or an apply, so nothing but nsbox wrote during it

	// OnlyAgent is set for a show or a revert. Outside git directories, Start then has the work of all others already.
	OnlyAgent bool

	Authorship Authorship
	WorkSpans  []WorkSpan // for a revert, from the last to the first
	KnowsCalls bool       // the authorship rests on the times of the agent's tool calls, and not only on its turns
	Account    Account
}

// A WorkSpan is the project before and after a time in which the agent worked.
type WorkSpan struct{ Start, End refs.View }

// A Choice is what an undo does besides the changes that remain in the comparison.
type Choice struct {
	Work     []refs.Work
	Spared   []string // what stays with other worktrees
	Problems []error  // repositories whose refs cannot be read, and so stay
}

// A chooser narrows the differences in one folder.
type chooser struct {
	Input
	Choice
	found *compare.Result
}

// Describe adds to a comparison the refs that moved, and marks what is not the session's work.
func Describe(ctx context.Context, in Input, found *compare.Result) []error {
	c := chooser{Input: in, found: found}
	c.markLaterWork()
	for _, r := range c.repositories(ctx) {
		r.describe()
	}
	if in.OnlyAgent {
		found.Drop(func(ch *compare.Change) bool { return ch.InGit() && !c.Authorship[ch.Path].Agent && !ch.Implied })
	}
	return c.Problems
}

// Narrow is Describe for an undo. It takes out of the comparison what has to stay.
func Narrow(ctx context.Context, in Input, found *compare.Result) Choice {
	c := chooser{Input: in, found: found}
	c.markLaterWork()
	repositories := c.repositories(ctx)
	c.spareInnerWorktrees()
	found.Drop(c.isRepairedPointer)
	for i, r := range repositories {
		if !slices.ContainsFunc(repositories[:i], r.isInNeighbourOf) {
			r.narrow(ctx)
		}
	}
	if in.OnlyAgent {
		found.Keep(c.changedByOthers)
	}
	if len(found.Only) == 0 && found.LostForGood() {
		found.Keep(mayHoldWhatIsLost)
	}
	slices.Sort(c.Spared)
	c.Spared = slices.Compact(c.Spared)
	return c.Choice
}

// mayHoldWhatIsLost keeps each new file while something that the snapshot left out is missing. The new file could be
// that very data, renamed, compressed or split.
func mayHoldWhatIsLost(ch *compare.Change) compare.Reason {
	if ch.Status != compare.Added || ch.StaysPut() || ch.Risky || ch.InGit() {
		return ""
	}
	return compare.MayHoldLost
}

// named reports whether the user named the path itself, or something in it.
func (c *chooser) named(path string) bool {
	return slices.ContainsFunc(c.found.Only, func(p string) bool { return tree.Within(path, p) })
}

// markLaterWork marks the changes that came after the session's end, and those that are the user's.
func (c *chooser) markLaterWork() {
	for i := range c.found.Changes {
		ch := &c.found.Changes[i]
		ch.Since = (ch.InGit() || !c.OnlyAgent) && c.changedAfterEnd(ch.Path, ch.After)
		ch.User = !c.OnlyAgent && (ch.Since && c.Latest || c.Authorship[ch.Path].Other.IsUsers())
	}
}

// changedAfterEnd reports whether a path changed after the session's end. In doubt it did not.
func (c *chooser) changedAfterEnd(path string, now *tree.Node) bool {
	if c.End.Root == nil {
		// Without a stored end only a file's times, and the session's counts, can tell.
		writtenLater := now.Is(tree.File) && max(now.Ctime, now.Mtime) > c.Ended.UnixNano()
		isCounted := c.Start.Root.Find(path).Is(tree.File) && !project.InGit(c.Project.GitPath(path))
		deletedLater := now == nil && isCounted && c.Deleted == 0
		return !c.Ended.IsZero() && (writtenLater || deletedLater)
	}
	return differ(c.End.Root.Find(path), now)
}

// differ reports whether two nodes are known to differ. The content of one that was left out is not known.
func differ(a, b *tree.Node) bool {
	if a.Omitted() || b.Omitted() {
		return a == nil || b == nil
	}
	return a != b && !tree.Same(a, b)
}

// changedByOthers returns why a revert leaves a file of a git directory, or "". Such a file cannot be merged, so it
// stays if anyone but the agent has changed it.
func (c *chooser) changedByOthers(ch *compare.Change) compare.Reason {
	switch {
	case !ch.InGit() || ch.Needed || slices.Contains(c.found.Only, ch.Path):
		return ""
	case ch.Since:
		return compare.ChangedLater
	}
	return c.Authorship[ch.Path].Other
}
