package compare

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// maxInCache bounds the changes that are named in one cache folder. The folder itself stands for the others.
const maxInCache = 50

// visitLeftOut notes what has become of a path that the old tree left out.
func (c *Result) visitLeftOut(path string, old, now *tree.Node) {
	if old.LeftOut == tree.Mounted {
		return
	}
	found := c.byStatus(nil, path, old, now)
	// Deletions and shallow paths come first. A build deletes little, and people put their own files near the top.
	rank := func(ch Change) int { return slices.Index([]Status{Deleted, Changed, Added}, ch.Status) }
	slices.SortStableFunc(found, func(a, b Change) int {
		return cmp.Or(rank(a)-rank(b), strings.Count(a.Path, "/")-strings.Count(b.Path, "/"))
	})
	if len(found) > maxInCache {
		found = append(found[:maxInCache], c.change(path, old, now))
	}
	c.lost = append(c.lost, found...)
}

// byStatus appends the differences that show in kinds, sizes and times, which is all that is known of a left-out path.
func (c *Result) byStatus(found []Change, path string, old, now *tree.Node) []Change {
	switch {
	case old == now || !c.Only.Covers(path) && !c.Only.HasPathIn(path):
	case old == nil || now == nil || now.Kind() != old.Kind() || now.Size != old.Size || now.Mtime != old.Mtime:
		found = append(found, c.change(path, old, now))
	case old.IsCache() && now.IsCache():
		for a, b := range tree.Pairs(old, now) {
			found = c.byStatus(found, tree.Join(path, cmp.Or(a, b).Name), a, b)
		}
	}
	return found
}
