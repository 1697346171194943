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

// revertIndex reports whether a revert can put the whole index back. If not, it leaves git the entries that can go
// back. Even "git status" rewrites the index, so only its entries tell who staged what.
func (r *repository) revertIndex(ctx context.Context, work *refs.Work, moved map[string]string) (whole bool) {
	path := tree.Join(r.Dir, r.ownDir("index"))
	head := r.now.Heads[r.owner]
	restage := &refs.Restage{Dir: r.ownDir("."), From: r.now.Resolve(head), Entries: refs.Staging{}}
	if old, goesBack := moved[r.ownDir("HEAD")]; goesBack {
		head = old
	}
	if restage.To = r.now.Resolve(head); moved[head] != "" {
		restage.To = moved[head]
	} else if _, goes := moved[head]; goes {
		restage.To = ""
	}
	if restage.From != restage.To {
		work.Restage = restage
	}
	// What the agent staged belongs to the commit that it started from.
	if restage.To != r.before.Resolve(r.before.Heads[r.owner]) || !differ(r.Start.Root.Find(path), r.End.Root.Find(path)) {
		return false
	}
	all, err := r.git.Staged(ctx, restage.Dir, append([]refs.View{r.Start, r.Now}, r.stagings(path)...)...)
	if err != nil { // git cannot read one of them
		return !r.changedSince(path, r.Now.Root.Find(path))
	}
	start, now := all[0], all[1]
	for pair := range slices.Chunk(all[2:], 2) {
		after, before := pair[0], pair[1]
		paths := maps.Clone(before)
		maps.Copy(paths, after)
		for name := range paths {
			file := r.Authorship[tree.Join(filepath.Dir(r.Dir), name)]
			isUsers := file == Authors{Other: compare.BetweenCalls} // a span can have the times between calls too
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

// maxStagings bounds the indexes that a revert reads. What the agent staged before these stays staged.
const maxStagings = 40

// stagings returns pairs of views, from after and from before the agent changed an index, with the last pair first.
func (r *repository) stagings(index string) (views []refs.View) {
	same := func(a, b refs.View) bool { return !differ(a.Root.Find(index), b.Root.Find(index)) }
	for _, span := range r.WorkSpans {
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
