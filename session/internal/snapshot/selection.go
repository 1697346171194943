package snapshot

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// Select returns the paths that a user named, relative to the project. A glob stands for what it matches among the paths
// that differ between two trees, unless one of them has a file of that very name.
func Select(p *project.Project, paths []string, sides [2]*tree.Node) (only compare.Selection, err error) {
	for _, path := range paths {
		inside, ok := p.Relative(path)
		if !ok {
			return nil, hint.Errorf("%q is outside the project %q", path, p.Path).Hint("name paths in the project, or another project with --project DIR")
		}
		var matches []string
		if strings.ContainsAny(inside, "*?[") && sides[0].Find(inside) == nil && sides[1].Find(inside) == nil {
			if matches = expand(inside, ".", sides[0], sides[1]); len(matches) == 0 {
				// It is no mistake if all that it matches is unchanged.
				all := expand(inside, ".", nil, sides[1])
				matches = all[:min(len(all), 1)]
			}
		}
		if len(matches) == 0 {
			matches = []string{inside}
		}
		only = append(only, matches...)
	}
	slices.Sort(only)
	return slices.Compact(only), nil
}

// expand reads a glob as git reads one on its command line, where * also matches a slash. It never enters a .git.
func expand(glob, dir string, old, now *tree.Node) (matches []string) {
	hideSlashes := func(text string) string { return strings.ReplaceAll(text, "/", "\x00") }
	for a, b := range tree.Pairs(old, now) {
		name := cmp.Or(a, b).Name
		if a == b || name == ".git" || a.Omitted() {
			continue
		}
		path := tree.Join(dir, name)
		matched, _ := filepath.Match(hideSlashes(glob), hideSlashes(path)) // a bad glob matches nothing
		if !matched {
			// In a/**/b, the middle can also be nothing.
			matched, _ = filepath.Match(hideSlashes(strings.ReplaceAll(glob, "**/", "")), hideSlashes(path))
		}
		if !matched {
			matches = append(matches, expand(glob, path, a, b)...)
		} else if !tree.Equal(a, b) {
			matches = append(matches, path)
		}
	}
	return matches
}
