package snapshot

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/nsbox/nsbox/session/internal/snapshot/store"

	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
)

// ignoredAtStart picks the paths that git ignores by the rules at a session's start, or by those in more. It picks all
// files of an inner repository that is itself ignored. Without git it picks none.
func ignoredAtStart(ctx context.Context, s *Store, r store.Record, paths []string, more ...refs.View) (map[string]bool, error) {
	git, err := s.git()
	if err != nil || len(paths) == 0 || s.project.GitDir || s.opts.Ignore.Excludes == nil {
		return nil, nil
	}
	start, err := s.ReadTree(r)
	if err != nil {
		return nil, err
	}
	views, question := append(more, s.Stored(start)), slices.Clone(paths)
	for _, path := range paths {
		for path = refs.Checkout(path, views...); path != "."; path = refs.Checkout(path, views...) {
			question = append(question, path)
		}
	}
	question = slices.Compact(slices.Sorted(slices.Values(question)))
	ignored, err := s.opts.Ignore.Pick(ctx, git, question, views...)
	if err != nil {
		return nil, err
	}
	for _, path := range question { // a folder comes before its content
		ignored[path] = ignored[path] || ignored[refs.Checkout(path, views...)]
	}
	return ignored, nil
}

func changedPaths(changes []compare.Change, pick func(string) bool) (paths []string) {
	for _, ch := range changes {
		if pick(ch.Path) {
			paths = append(paths, ch.Path)
		}
	}
	return paths
}

// Condense makes the report shorter for a person. It pairs renames and, unless paths were named, folds the files that
// git ignores and that run no commands. A box could add ignore rules to hide its work, so new rules count only for
// installed packages, since a new virtual environment brings its own.
func (d *Diff) Condense(ctx context.Context) {
	if len(d.paths) == 0 {
		ignored, _ := ignoredAtStart(ctx, d.store, d.record, changedPaths(d.Changes, func(path string) bool { return !project.IsInstalled(path) })) // if git cannot tell, nothing is folded
		installed, _ := ignoredAtStart(ctx, d.store, d.record, changedPaths(d.Changes, project.IsInstalled), d.Now())
		d.Fold(func(ch compare.Change) bool { return (ignored[ch.Path] || installed[ch.Path]) && !ch.Risky })
	}
	d.PairRenames()
}

// AsCommit folds what git would not commit, so that the rest can be written to out as a patch. It keeps an ignored file
// only if the user named it, or named an ignored folder that holds it.
func (d *Diff) AsCommit(ctx context.Context, out io.Writer) error {
	only := d.found.Only
	ignored, err := ignoredAtStart(ctx, d.store, d.record, append(changedPaths(d.Changes, func(string) bool { return true }), only...), d.Now())
	if slices.ContainsFunc(d.Changes, func(ch compare.Change) bool { return ch.After == nil && ignored[ch.Path] }) {
		for path := range d.stagedAtStart(ctx) { // a file that "git rm" has removed was tracked, and so not ignored
			delete(ignored, path)
		}
	}
	named := slices.DeleteFunc(slices.Clone(only), func(path string) bool { return !ignored[path] })
	if file, ok := out.(*os.File); ok {
		target, _ := os.Readlink(safefs.ProcPath(int(file.Fd()))) // the shell has just made this file, which is no change
		d.Changes = slices.DeleteFunc(d.Changes, func(ch compare.Change) bool { return filepath.Join(d.Path, ch.Path) == target })
	}
	d.Fold(func(ch compare.Change) bool { return ignored[ch.Path] && (len(named) == 0 || !named.Covers(ch.Path)) })
	return err
}

// stagedAtStart returns what the project's index had when the session or the turn began, if that can be read.
func (d *Diff) stagedAtStart(ctx context.Context) refs.Staging {
	in, gitDir, own := d, ".git", "."
	for _, part := range d.Parts {
		if part.known.Worktree != "" {
			in, gitDir, own = part, ".", "worktrees/"+part.known.Worktree
		}
	}
	all, err := refs.Repository{Project: in.store.project, Dir: gitDir, Git: in.store.git}.Staged(ctx, own, in.store.Stored(in.start))
	if err != nil {
		return nil
	}
	return all[0]
}
