package scope

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// revertIndex reports whether a revert can restore the whole index file. If it cannot, it gives git the entries that
// can go back. The file's history cannot decide this, since even "git status" rewrites it. Only its entries show who
// staged what.
func revertIndex(ctx context.Context, r *refChoice) (whole bool) {
	path, work := r.ownPath("index"), &r.work
	restage := &refs.Restage{Dir: r.inOwnDir("."), From: r.now.Resolve(r.now.Heads[r.worktree]), To: commitAfterwards(r), Entries: refs.Staging{}}
	if restage.From != restage.To {
		work.Restage = restage
	}
	// The agent's entries can go back only if the commit that it started from will be checked out again.
	if restage.To != r.before.Resolve(r.before.Heads[r.worktree]) || !differ(r.Start.Root.Find(path), r.End.Root.Find(path)) {
		return false
	}
	all, err := r.git.Staged(ctx, restage.Dir, append([]refs.View{r.Start, r.Now}, stagings(r.WorkSpans, path)...)...)
	if err != nil { // git cannot read one of them
		return !r.changedAfterEnd(path, r.Now.Root.Find(path))
	}
	start, now := all[0], all[1]
	for pair := range slices.Chunk(all[2:], 2) {
		after, before := pair[0], pair[1]
		paths := maps.Clone(before)
		maps.Copy(paths, after)
		for name := range paths {
			file := r.Authorship[tree.Join(filepath.Dir(r.Dir), name)]
			isUsers := file == Authors{Other: compare.BetweenCalls} // a span may include the times between calls
			if !isUsers && before[name] != after[name] && now[name] == after[name] {
				restage.Entries[name], now[name] = before[name], before[name]
			}
		}
	}
	maps.DeleteFunc(now, func(_, entry string) bool { return entry == "" })
	if whole = len(restage.Entries) > 0 && maps.Equal(now, start); whole {
		work.Restage = nil
	} else if len(restage.Entries) > 0 {
		work.Restage = restage
	}
	return whole
}

// commitAfterwards returns the commit that the session's worktree will have checked out once the refs have gone back.
func commitAfterwards(c *refChoice) string {
	after := refs.State{Values: maps.Clone(c.now.Values)}
	for _, ref := range c.back {
		after.Values[ref.Name] = ref.Old
	}
	switch {
	case c.worktree == "":
		return after.Resolve(after.Values["HEAD"])
	case c.headStays:
		return after.Resolve(c.now.Heads[c.worktree])
	}
	return after.Resolve(c.before.Heads[c.worktree])
}

// maxStagings bounds the indexes that a revert reads. What the agent staged before these stays staged.
const maxStagings = 40

// stagings returns pairs of views, from after and from before the agent changed an index, with the last pair first.
func stagings(spans []WorkSpan, index string) (views []refs.View) {
	same := func(a, b refs.View) bool { return !differ(a.Root.Find(index), b.Root.Find(index)) }
	for _, span := range spans {
		switch last := len(views) - 1; {
		case same(span.Start, span.End):
		case last > 0 && same(span.End, views[last]):
			views[last] = span.Start
		case len(views) < maxStagings:
			views = append(views, span.End, span.Start)
		}
	}
	return views
}
