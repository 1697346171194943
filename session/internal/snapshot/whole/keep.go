package whole

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A check compares one group, as a plan would leave it, with the version that it is meant to become.
type check struct {
	planned  map[string]*tree.Node // what the plan writes at each path of the group
	groups   *Groups
	database bool // it is in use even if a program only reads it

	user          use
	partial, torn bool
}

// Keep takes out of a plan each group that a program is using. It also takes out each database that would not become
// exactly what it is in the tree want, or whose copy there may be torn. Permissions still go back, since that corrupts
// nothing.
func (g *Groups) Keep(plan *compare.Result, want *tree.Node) {
	checks := map[Group]*check{}
	include := func(path string, now, becomes *tree.Node) {
		group := g.Of(path)
		if checks[group] == nil {
			// A single file that nobody uses can always go back, so its header need not be read.
			_, used := g.useOf(path, now)
			if !used && !isTorn(becomes) && !g.isSeveral(group) {
				return
			}
			checks[group] = &check{planned: map[string]*tree.Node{}, groups: g, database: g.IsDatabase(group)}
		}
		checks[group].planned[path] = becomes
	}
	for _, ch := range plan.Changes {
		if !ch.OnlyAttributes() {
			include(ch.Path, ch.After, ch.Before)
		}
	}
	for _, kept := range plan.Kept {
		if group, now := g.Of(kept.Path), plan.After.Find(kept.Path); kept.Reason == compare.ChangedLater && g.IsDatabase(group) {
			checks[group] = cmp.Or(checks[group], &check{planned: map[string]*tree.Node{}, groups: g, database: true})
			checks[group].planned[kept.Path] = now
		}
	}
	var kept []compare.Kept
	for _, group := range slices.SortedFunc(maps.Keys(checks), func(a, b Group) int { return strings.Compare(a.Path, b.Path) }) {
		c := checks[group]
		for _, path := range g.Members(group) {
			c.visit(path, plan.After.Find(path), want.Find(path), group.Folder)
		}
		entry := compare.Kept{Path: group.Path, Unfinished: true}
		switch {
		case c.user.pid != "":
			entry.Reason, entry.InUse = compare.Reason("in use by "+c.user.program()), true
		case c.database && c.partial:
			entry.Reason = compare.OnlyInPart
		case c.database && c.torn && !plan.Only.Names(group.Path):
			entry.Reason = compare.Torn
		default:
			delete(checks, group)
			continue
		}
		kept = append(kept, entry)
	}
	if len(kept) > 0 {
		plan.Drop(func(ch *compare.Change) bool { return !ch.OnlyAttributes() && checks[g.Of(ch.Path)] != nil })
		plan.Kept = append(slices.DeleteFunc(plan.Kept, func(k compare.Kept) bool { return checks[g.Of(k.Path)] != nil }), kept...)
	}
}

func (c *check) visit(path string, now, want *tree.Node, deep bool) {
	// Any use of a database counts. A server's first process often holds nothing but its current folder.
	if u, used := c.groups.useOf(path, now); used && (c.database || u.writes && !now.IsDir()) && !c.user.writes {
		c.user = u
	}
	becomes, planned := c.planned[path]
	if !planned {
		becomes = now
	}
	if !strings.HasSuffix(path, "-shm") { // SQLite makes this index anew from the log
		c.partial = c.partial || want.Omitted() && want.LeftOut != tree.Special || content(becomes) != content(want)
		c.torn = c.torn || isTorn(want)
	}
	for a, b := range tree.Pairs(now, want) {
		if deep {
			c.visit(tree.Join(path, cmp.Or(a, b).Name), a, b, true)
		}
	}
}

func isTorn(n *tree.Node) bool { return n.HasContent() && n.Ctime == tree.BeingWritten }

// content is zero for all but a file with something in it. To a database, an empty log is the same as none.
func content(n *tree.Node) tree.Digest {
	if !n.HasContent() || n.Size == 0 {
		return tree.Digest{}
	}
	return n.Sum
}
