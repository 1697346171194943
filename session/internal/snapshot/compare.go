package snapshot

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// A Status says what has happened to a path since a session's start. Undo does the opposite.
type Status string

// The statuses.
const (
	Changed Status = "changed"
	Added   Status = "added"
	Deleted Status = "deleted"
)

// A Change is a difference at one path, which is relative to the project.
type Change struct {
	Path    string `json:"path"`
	Status  Status `json:"status"`
	Old     *Entry `json:"old,omitempty"`
	New     *Entry `json:"new,omitempty"`
	Risky   bool   `json:"risky,omitempty"`    // it can make a host tool run commands
	LeftOut Reason `json:"left_out,omitempty"` // why one side's content is unknown

	// Diff.CountLines sets these.
	Insertions int  `json:"insertions"`
	Deletions  int  `json:"deletions"`
	Binary     bool `json:"binary,omitempty"` // or too large to compare as text

	old, now *node
	gitPath  string // see [Store.gitPath]
	implied  bool   // a folder that came or went with its content, which is listed
}

// Counts are numbers of files, links and empty folders.
type Counts struct {
	Changed int `json:"changed"`
	Added   int `json:"added"`
	Deleted int `json:"deleted"`
	Git     int `json:"git"` // inside .git folders, and not among the others
}

// A Summary is what to tell the user after a session.
type Summary struct {
	Counts
	Risky []string   `json:"risky,omitempty"` // changed or added paths that make a host tool run commands
	Lost  []Omission `json:"lost,omitempty"`  // left out of the snapshot, and now gone or changed
}

// Empty reports whether there is nothing to tell.
func (s Summary) Empty() bool { return s.Counts == Counts{} && len(s.Risky)+len(s.Lost) == 0 }

// A comparison holds the differences between two trees, each folder before its content.
type comparison struct {
	store    *Store
	old, now *node
	only     selection
	risky    riskyPaths
	changes  []Change
	lost     []Change // at paths that the old tree left out
	spared   []string // changed paths that an undo leaves to other worktrees
}

func (s *Store) look(ctx context.Context, root int, old *node, only selection) (*comparison, error) {
	w := s.newWalker(toLook)
	defer w.reportProgress()()
	return w.compare(ctx, root, old, only)
}

func (w *walker) compare(ctx context.Context, root int, old *node, only selection) (*comparison, error) {
	now, err := w.walk(ctx, root, old)
	if err != nil {
		return nil, err
	}
	c := &comparison{store: w.store, old: old, now: now, only: only}
	if now != old {
		c.risky = w.risky.withTargets(w.store.project, w.links)
		c.visit(".", old, now)
	}
	return c, nil
}

func (c *comparison) visit(path string, old, now *node) {
	covered := c.only.covers(path)
	if !covered && !c.only.leadsOn(path) {
		return
	}
	if old.omitted() {
		if now == nil || now.kind() != old.kind() || now.size != old.size || now.mtime != old.mtime {
			c.lost = append(c.lost, c.change(path, old, now))
		}
		return
	}
	at, differs := len(c.changes), !same(old, now)
	if differs {
		c.changes = append(c.changes, c.change(path, old, now))
	}
	hidden := now.isDir() && now.omitted()
	if !hidden {
		for a, b := range pairs(old, now) {
			if a != b {
				c.visit(join(path, cmp.Or(a, b).name), a, b)
			}
		}
	}
	if !differs {
		return
	}
	content := len(c.changes) > at+1
	c.changes[at].implied = content && (old == nil || now == nil)
	// A folder above the selected paths counts only if they cannot be seen or restored without it.
	if needed := hidden || content && old.isDir() && !now.isDir(); !covered && !needed {
		c.changes = slices.Delete(c.changes, at, at+1)
	}
}

// same compares two nodes, but not their children, times or owners.
func same(a, b *node) bool {
	return a != nil && b != nil && a.mode == b.mode && a.omit == b.omit &&
		a.size == b.size && a.sum == b.sum && a.target == b.target
}

func (c *comparison) change(path string, old, now *node) Change {
	ch := Change{Path: path, Status: Changed, old: old, now: now, gitPath: c.store.gitPath(path)}
	if old == nil {
		ch.Status = Added
	} else if now == nil {
		ch.Status = Deleted
	}
	if old.omitted() {
		ch.LeftOut = old.omit
	} else if now.omitted() {
		ch.LeftOut = now.omit
	}
	if now.isDir() {
		// A folder that cannot be listed may still let a tool open a file whose name it knows.
		ch.Risky = now.omit == Unreadable
	} else if now != nil {
		ch.Risky = c.risky.matches(ch.gitPath)
	}
	return ch
}

func (c *comparison) summary() Summary {
	var s Summary
	for _, ch := range c.changes {
		switch {
		case ch.implied || ch.routine():
		case inGit(ch.gitPath):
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
	for _, ch := range c.lost {
		if ch.LeftOut != Special {
			s.Lost = append(s.Lost, Omission{Path: ch.Path, Reason: ch.LeftOut})
		}
		if ch.Risky {
			s.Risky = append(s.Risky, ch.Path)
		}
	}
	return s
}

// routine reports a rewrite of git's index, which even "git status" does.
func (ch *Change) routine() bool {
	ofWorktree, _ := filepath.Match(".git/worktrees/*/index", ch.gitPath) // the pattern is valid
	return ch.old.is(unix.S_IFREG) && ch.now.is(unix.S_IFREG) && (ofWorktree || strings.HasSuffix("/"+ch.gitPath, "/.git/index"))
}

// A selection is the paths that a diff is limited to. An empty one is the whole project.
type selection []string

func (s selection) covers(path string) bool {
	return len(s) == 0 || slices.ContainsFunc(s, func(p string) bool { return within(p, path) })
}

func (s selection) leadsOn(dir string) bool {
	return slices.ContainsFunc(s, func(p string) bool { return within(dir, p) })
}
