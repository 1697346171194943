package snapshot

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
)

// ignored picks the paths that git ignores. It goes by the rules from the session's start, since a box could write
// others to hide its work. Without git it picks none.
func (d *Diff) ignored(ctx context.Context, paths []string) map[string]bool {
	start, err := d.store.ReadTree(d.record)
	if err != nil || d.store.project.GitDir {
		return nil
	}
	rules, seen := map[string]string{}, map[string]bool{}
	var input strings.Builder
	for _, path := range paths {
		input.WriteString("./" + path + "\x00") // a colon at the start would have a meaning
		for dir := filepath.Dir(path); !seen[dir]; dir = filepath.Dir(dir) {
			seen[dir] = true
			name := filepath.Join(dir, ".gitignore")
			if text := d.store.Stored(start).Text(name); text != "" {
				rules[name] = text
			}
		}
	}
	git, err := d.store.git()
	if err != nil || len(rules) == 0 {
		return nil
	}
	// Git sees only the rules, in an empty repository.
	rules[".git/HEAD"], rules[".git/objects/none"], rules[".git/refs/none"] = "ref: refs/heads/main\n", "", ""
	rules[".git/info/exclude"] = d.store.Stored(start).Text(".git/info/exclude")
	box, err := git.Start(ctx, hostgit.Folder{Path: "/rules", Files: rules})
	if err != nil {
		return nil
	}
	defer box.Close()
	out, _ := box.Run(ctx, hostgit.Command{Args: []string{"-C", "/rules", "check-ignore", "--no-index", "-z", "--stdin"}, Input: input.String()}) // it fails if none is
	picked := map[string]bool{}
	for path := range strings.SplitSeq(out, "\x00") {
		picked[strings.TrimPrefix(path, "./")] = true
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
