package held

import (
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/snapshot/project"
)

// Past these limits a checkout is not recognised, and so the user is asked about it.
const (
	maxLooseRefs = 200
	maxTips      = 5000
	maxHistory   = 3000 // commits beneath the user's tips
	maxOwn       = 200  // commits of the box's on top of those
	maxCheckouts = 2000 // changed paths
)

// checkouts recognises a change that only checks out a commit that the user had or has fetched.
type checkouts struct {
	*comparison
	history *history
	users   map[string]bool     // the user's commits
	bases   map[string][]string // the results of basesOf
}

// newCheckouts also adds to the record what the user has fetched during the session.
func newCheckouts(c *comparison, h *history, remotes remotes) *checkouts {
	users := h.reach(c.record.tips, maxHistory, nil)
	if fetched := remotes.addFetched(h, users); len(fetched) > 0 {
		c.record.tips, c.unsaved = sortedSet(append(c.record.tips, fetched...)), true
	}
	return &checkouts{comparison: c, history: h, users: users, bases: map[string][]string{}}
}

// explain reports whether a path is as a commit of the user's has it,
// where that commit is checked out or lies just beneath the new ones.
func (c *checkouts) explain(path string) bool {
	worktree := filepath.Dir(path)
	for worktree != "." && !c.now[worktree+"/.git"].isHashed() { // a linked worktree has a file there
		worktree = filepath.Dir(worktree)
	}
	inside, _ := filepath.Rel(worktree, path) // it lies there
	if !c.now[path].exists() && (len(c.record.head) == 0 || c.history.find(c.record.head[0], inside) == absent) {
		return false // no checkout deletes an untracked file
	}
	return slices.ContainsFunc(c.basesOf(worktree), func(id string) bool { return c.history.find(id, inside) == c.asInCommit(path, id) })
}

// basesOf returns the latest commits of the user's that a worktree's HEAD leads to.
func (c *checkouts) basesOf(worktree string) []string {
	if _, known := c.bases[worktree]; !known {
		_, head := readTips((&project.Project{Path: filepath.Join(c.Path, worktree)}).GitDirs())
		reached := slices.Collect(maps.Keys(c.history.reach([]string{head}, maxOwn, c.users)))
		c.bases[worktree] = slices.DeleteFunc(reached, func(id string) bool { return !c.users[id] })
	}
	return c.bases[worktree]
}

// asInCommit returns what [history.find] would return if the commit had the path as it is now.
func (c *checkouts) asInCommit(path, commit string) string {
	e := c.now[path]
	switch data, ok := c.content(path); {
	case !e.exists():
		return absent
	case e.kind() == unix.S_IFLNK:
		return "120000 " + objectID(commit, "blob", e.data)
	case !ok || e.mode&0o7002 != 0: // git sets none of these bits
		return ""
	case e.mode&0o100 != 0:
		return "100755 " + objectID(commit, "blob", string(data))
	default:
		return "100644 " + objectID(commit, "blob", string(data))
	}
}
