// Package scope decides which of the differences from a session's start an undo takes back.
//
// It leaves git's objects, the work of other worktrees and, for a revert, all that was not the agent's doing.
// What it leaves out for one of these reasons, the user can still take back by naming it.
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

	// Start and End are the project before and after it. The end's Root is nil if that was not stored.
	Start, End, Now refs.View

	Ended    time.Time // zero if the session is running or was cut short
	Deleted  int       // how many files the session deleted
	Worktree string    // in the store of a git directory, the linked worktree that the session ran in
	Latest   bool      // no session came after it
	Resumed  bool      // an undo of it was cut short
	ByNsbox  bool      // it is an undo, a revert or an apply, which nothing else wrote in

	// OnlyAgent says that only the agent's work counts. Outside git directories, Start then has all other work already.
	OnlyAgent bool

	Authorship Authorship
	WorkSpans  []WorkSpan // for a revert, from the last to the first
	KnowsCalls bool       // the story rests on the times of the agent's tool calls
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

type chooser struct {
	Input
	Choice
	found *compare.Result
}

// Describe adds to a comparison the refs that moved, and marks what is not the session's work.
func Describe(ctx context.Context, in Input, found *compare.Result) []error {
	c := chooser{Input: in, found: found}
	c.markSince()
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
	c.markSince()
	repositories := c.repositories(ctx)
	c.spareInnerWorktrees()
	found.Drop(c.followsAMove)
	for i, r := range repositories {
		if !slices.ContainsFunc(repositories[:i], r.isInNeighbourOf) {
			r.narrow(ctx)
		}
	}
	if in.OnlyAgent {
		found.Keep(c.notItsOwn)
	}
	if len(found.Only) == 0 && found.LostForGood() {
		found.Keep(mayHoldWhatIsLost)
	}
	slices.Sort(c.Spared)
	c.Spared = slices.Compact(c.Spared)
	return c.Choice
}

// mayHoldWhatIsLost keeps each new file, since it could be the missing one renamed, compressed or split.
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

func (c *chooser) markSince() {
	for i := range c.found.Changes {
		ch := &c.found.Changes[i]
		ch.Since = (ch.InGit() || !c.OnlyAgent) && c.changedSince(ch.Path, ch.After)
		ch.User = !c.OnlyAgent && (ch.Since && c.Latest || c.Authorship[ch.Path].Other.IsUsers())
	}
}

// changedSince reports whether a path changed after the session's end. In doubt it did not.
func (c *chooser) changedSince(path string, now *tree.Node) bool {
	if c.End.Root == nil {
		// Without a stored end only a file's times, and the session's counts, can tell.
		writtenLater := now.Is(tree.File) && max(now.Ctime, now.Mtime) > c.Ended.UnixNano()
		isCounted := c.Start.Root.Find(path).Is(tree.File) && !project.InGit(c.Project.GitPath(path))
		deletedLater := now == nil && isCounted && c.Deleted == 0
		return !c.Ended.IsZero() && (writtenLater || deletedLater)
	}
	return differ(c.End.Root.Find(path), now)
}

// differ is false if one side was left out, and so is unknown.
func differ(a, b *tree.Node) bool {
	if a.Omitted() || b.Omitted() {
		return a == nil || b == nil
	}
	return a != b && !tree.Same(a, b)
}

// notItsOwn picks the files of git directories that someone else has changed. Such a file cannot be merged.
func (c *chooser) notItsOwn(ch *compare.Change) compare.Reason {
	switch {
	case !ch.InGit() || ch.Needed || slices.Contains(c.found.Only, ch.Path):
		return ""
	case ch.Since:
		return compare.ChangedLater
	}
	return c.Authorship[ch.Path].Other
}
