package snapshot

import (
	"context"

	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
)

// ignored picks the paths that git ignores. It goes by the rules from the session's start, since a box could write
// others to hide its work. Without git it picks none.
func (d *Diff) ignored(ctx context.Context, paths []string) map[string]bool {
	start, err := d.store.ReadTree(d.record)
	if err != nil || d.store.project.GitDir {
		return nil
	}
	git, err := d.store.git()
	if err != nil || len(paths) == 0 {
		return nil
	}
	list, _ := d.store.Stored(start).Ignored(ctx, git, "", paths) // then nothing is folded or spared
	picked := map[string]bool{}
	for _, path := range list {
		picked[path] = true
	}
	if d.store.walk.Tracked != nil {
		for _, path := range d.store.walk.Tracked(paths) {
			delete(picked, path)
		}
	}
	return picked
}

// Condense makes the report shorter for a person: it pairs renames and, unless paths were named, folds the files that
// git ignores and that run no commands.
func (d *Diff) Condense(ctx context.Context) {
	if len(d.query.Paths) == 0 {
		var paths []string
		for _, ch := range d.Changes {
			paths = append(paths, ch.Path)
		}
		ignored := d.ignored(ctx, paths)
		d.Fold(func(ch compare.Change) bool { return ignored[ch.Path] && !ch.Risky })
	}
	d.PairRenames()
}
