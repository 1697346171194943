package compare

import (
	"slices"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A Reason says why an undo leaves a change in place.
type Reason string

// The reasons.
const (
	ChangedLater Reason = "changed later"
	Overlapped   Reason = "changed while another session ran"
	CheckedOut   Reason = "HEAD stays on it"
	MayHoldLost  Reason = "may hold what is not in the snapshot"
	NotTheBoxs   Reason = "changed outside the box"
	CannotTell   Reason = "moved, and nsbox cannot tell by whom"

	ByUser          Reason = "changed by you"
	BetweenCalls    Reason = "changed outside the agent's tool calls"
	MayBeBackground Reason = "changed between turns, by you or by a process that the agent left running"

	OnlyInPart Reason = "a database, of which only a part could go back"
	Torn       Reason = "a database that was being written while it was recorded"
)

// IsUsers reports whether a change with that reason counts as the user's.
func (r Reason) IsUsers() bool { return r == ByUser || r == BetweenCalls || r == MayBeBackground }

// Kept is a path that an undo leaves as it is.
type Kept struct {
	Path   string
	Reason Reason

	Unfinished bool // the plan was to restore it, but that would have corrupted it
	InUse      bool // a program has it open, so naming it does not help
}

// Drop removes the changes that pick chooses. If it drops the return of a deleted folder, it drops that of its content
// too.
func (c *Result) Drop(pick func(*Change) bool) {
	rest, gone := c.Changes[:0], ""
	for _, ch := range c.Changes {
		switch {
		case gone != "" && tree.Within(gone, ch.Path):
		case !pick(&ch):
			rest = append(rest, ch)
		case ch.Before.IsDir() && !ch.After.IsDir():
			gone = ch.Path
		}
	}
	c.Changes = rest
}

// Keep drops each change for which why gives a reason, and lists it in Kept for the user.
func (c *Result) Keep(why func(*Change) Reason) {
	c.Drop(func(ch *Change) bool {
		reason := why(ch)
		contentIsListed := ch.Implied && ch.Before == nil
		if reason != "" && !contentIsListed && (!ch.InGit() || ch.Risky) {
			c.Kept = append(c.Kept, Kept{Path: ch.Path, Reason: reason})
		}
		return reason != ""
	})
}

// Include adds the changes in a folder that exists on both sides, if the selection left it out.
func (c *Result) Include(dir string) {
	if c.Only.Covers(dir) || c.Only.HasPathIn(dir) || !c.After.Find(dir).IsDir() {
		return
	}
	only := c.Only
	c.Only = nil
	c.visit(dir, c.Before.Find(dir), c.After.Find(dir))
	c.Only = only
}

// LostForGood reports whether something that the snapshot left out has been deleted or has shrunk. Caches, sockets and
// devices do not count.
func (c *Result) LostForGood() bool {
	return slices.ContainsFunc(c.lost, func(ch Change) bool {
		onlyGrew := ch.Before.Is(tree.File) && ch.After.Is(tree.File) && ch.After.Size >= ch.Before.Size
		return ch.LeftOut != tree.Special && ch.LeftOut != tree.Rebuildable && !onlyGrew
	})
}
