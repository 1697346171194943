package scope

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/gitguard"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// keepPlantsOut deals with a snapshot that was taken while a box ran. It can hold a hook or a setting that the git
// guard reverted a moment later, and no guard watches an undo.
func (c *chooser) keepPlantsOut() {
	if c.BeforeBoxes.Root == nil {
		return
	}
	c.found.Drop(func(ch *compare.Change) bool {
		older := c.BeforeBoxes.Root.Find(ch.Path)
		if slices.Contains(c.found.Only, ch.Path) || !c.mayBePlanted(ch, older) {
			return false
		}
		c.found.Kept = append(c.found.Kept, compare.Kept{Path: ch.Path, Reason: compare.MayBePlanted})
		if ch.After == nil && older.HasContent() {
			ch.Before = older // a repository cannot do without its config
			return false
		}
		return true
	})
}

// mayBePlanted reports whether the old side of a change is something that git obeys, and that came while a box ran.
func (c *chooser) mayBePlanted(ch *compare.Change, older *tree.Node) bool {
	_, rest, inGit := project.SplitGit(c.Project.GitPath(ch.Path))
	if !inGit || !ch.Before.Recorded() || ch.Before.IsDir() || compare.Same(ch.Before, older) {
		return false
	}
	if rest != "." && !project.ObeyedByGit(rest) && !ch.Risky {
		return false
	}
	text := c.Start.Text(ch.Path)
	isKnown := ch.Before.Is(tree.File) && compare.Same(ch.Before, c.Start.Root.Find(ch.Path)) && int64(len(text)) == ch.Before.Size
	if !isKnown {
		return true
	}
	switch filepath.Base(rest) {
	case ".": // the .git file of a new submodule or worktree leads to where these rules apply
		return older != nil || !project.InGit(filepath.Clean(strings.TrimSpace(text)))
	case "config", "config.worktree":
		return !gitguard.Allows(c.BeforeBoxes.Text(ch.Path), text)
	case "commondir":
		return text != gitguard.UsualCommonDir
	}
	return true
}
