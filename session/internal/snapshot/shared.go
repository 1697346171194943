package snapshot

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A repository serves more than the project: other worktrees have their records,
// branches and commits in it. A git directory outside the project has a store of its own.

const gitDirMarker = "git-directory"

// noteKind records that the store is of a git directory, or learns it. The
// content cannot tell: a box could make any project look like one.
func (s *Store) noteKind() error {
	if _, err := os.Stat(s.path(gitDirMarker)); err == nil || !s.opts.GitDir {
		s.opts.GitDir = err == nil
		return nil
	}
	return os.WriteFile(s.path(gitDirMarker), nil, 0o600)
}

// gitPath spells a path so that the rules for .git apply to all of a git directory's store.
func (s *Store) gitPath(path string) string {
	if s.opts.GitDir {
		return filepath.Join(".git", path)
	}
	return path
}

// isGitObject reports a loose object or a part of a pack.
func isGitObject(gitPath string) bool {
	dir := filepath.Dir(gitPath)
	name := filepath.Base(dir)
	return strings.HasSuffix(filepath.Dir(dir), "/objects") && (name == "pack" || len(name) == 2) && inGit(dir)
}

// spareShared drops the changes that undo has to leave to others, unless the
// user named them. What was deleted always comes back.
func (c *comparison) spareShared() {
	shared := c.store.inProject(c.store.opts.Shared)
	// A new pack may hold the only copy of an object that was left out.
	keepObjects := len(shared) > 0 || c.store.opts.GitDir || slices.ContainsFunc(c.lost, func(ch Change) bool { return isGitObject(ch.gitPath) })
	c.changes = slices.DeleteFunc(c.changes, func(ch Change) bool {
		switch {
		case ch.Status == Added && keepObjects && isGitObject(ch.gitPath):
			return true
		case ch.now == nil || ch.Risky && ch.old != nil || slices.Contains(c.only, ch.Path):
			return false
		case slices.ContainsFunc(shared, func(path string) bool { return within(path, ch.Path) }):
			c.spared = append(c.spared, ch.Path)
			return true
		}
		return false
	})
}
