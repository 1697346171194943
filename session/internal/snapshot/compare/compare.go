// Package compare finds what differs between two trees, and describes it as files, lines and git refs.
package compare

import (
	"cmp"
	"path/filepath"
	"slices"
	"sync"

	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A Result holds the differences between two trees, each folder before its content.
type Result struct {
	Before, After *tree.Node
	Only          Selection
	Changes       []Change
	Refs          map[string][]Ref // by .git folder; package scope finds them
	Kept          []Kept           // the changes that an undo leaves in place and names

	project *project.Project
	risky   func() project.Risky
	lost    []Change // at paths that the old tree left out
}

// Trees compares two trees of a project, at the selected paths. It calls risky only if a file has changed.
func Trees(p *project.Project, risky func() project.Risky, old, now *tree.Node, only Selection) *Result {
	c := &Result{Before: old, After: now, Only: only, Refs: map[string][]Ref{}, project: p}
	c.risky = sync.OnceValue(func() project.Risky { return risky().WithTargets(p, now) })
	if now != old {
		c.Changes = make([]Change, 0, count(old, now)) // growing a long list would need its memory twice
		c.visit(".", old, now)
	}
	return c
}

// count returns how many paths differ.
func count(old, now *tree.Node) (n int) {
	if old.Omitted() {
		return 0
	} else if !tree.Same(old, now) {
		n++
	}
	for a, b := range tree.Pairs(old, now) {
		if a != b {
			n += count(a, b)
		}
	}
	return n
}

func (c *Result) visit(path string, old, now *tree.Node) {
	covered := c.Only.Covers(path)
	if !covered && !c.Only.HasPathIn(path) {
		return
	}
	if old.Omitted() {
		c.visitLeftOut(path, old, now)
		return
	}
	at, differs := len(c.Changes), !tree.Same(old, now)
	if differs {
		c.Changes = append(c.Changes, c.change(path, old, now))
	}
	hidden := now.IsDir() && now.Omitted()
	if !hidden {
		for a, b := range tree.Pairs(old, now) {
			if a != b {
				c.visit(tree.Join(path, cmp.Or(a, b).Name), a, b)
			}
		}
	}
	if !differs {
		return
	}
	content := len(c.Changes) > at+1
	c.Changes[at].Implied = content && (old == nil || now == nil)
	// A folder above the selected paths counts only if they cannot be seen or restored without it.
	mustBeMade := content && old.IsDir() && !now.IsDir()
	if !covered && !hidden && !mustBeMade {
		c.Changes = slices.Delete(c.Changes, at, at+1)
	}
}

func (c *Result) change(path string, old, now *tree.Node) Change {
	ch := Change{Path: path, Status: Changed, Before: old, After: now, gitPath: c.project.GitPath(path)}
	if old == nil {
		ch.Status = Added
	} else if now == nil {
		ch.Status = Deleted
	}
	if old.Omitted() {
		ch.LeftOut = old.LeftOut
	} else if now.Omitted() {
		ch.LeftOut = now.LeftOut
	}
	if now.IsDir() {
		// A folder that cannot be listed may still let a tool open a file whose name it knows.
		ch.Risky = now.LeftOut == tree.Unreadable
	} else if now != nil {
		ch.Risky = c.risky().Matches(ch.gitPath)
	}
	return ch
}

// Summary counts the changes, and names those that need a warning.
func (c *Result) Summary() Summary {
	var s Summary
	for _, ch := range c.Changes {
		switch {
		case ch.Implied || ch.Routine():
		case project.InGit(ch.gitPath):
			s.Git++
		case ch.Status == Added:
			s.Added++
		case ch.Status == Deleted:
			s.Deleted++
		default:
			s.Changed++
		}
		if ch.Risky {
			s.Risky = append(s.Risky, ch.Path)
		}
	}
	for _, moved := range c.Refs {
		s.Git = max(s.Git, len(moved)) // an undo moves them without their files
	}
	for _, ch := range c.lost {
		if ch.LeftOut != tree.Special {
			s.Lost = append(s.Lost, tree.Omission{Path: ch.Path, Reason: ch.LeftOut})
		}
		if ch.Risky {
			s.Risky = append(s.Risky, ch.Path)
		}
	}
	return s
}

// A Selection is the paths that a diff is limited to, sorted. An empty one is the whole project.
type Selection []string

// Names reports whether a path is itself one of the selection.
func (s Selection) Names(path string) bool {
	_, found := slices.BinarySearch(s, path)
	return found
}

// Covers reports whether a path is selected.
func (s Selection) Covers(path string) bool {
	for ; len(s) > 0 && !s.Names(path); path = filepath.Dir(path) {
		if path == "." {
			return false
		}
	}
	return true
}

// HasPathIn reports whether a selected path is, or is inside, a folder.
func (s Selection) HasPathIn(dir string) bool {
	i, _ := slices.BinarySearch(s, dir+"/")
	return dir == "." && len(s) > 0 || s.Names(dir) || i < len(s) && tree.Within(dir, s[i])
}
