package held

import (
	"path/filepath"

	"github.com/nsbox/nsbox/session/internal/snapshot/project"
)

// A comparison sets a scan of the project beside the record.
type comparison struct {
	*store
	now     entries
	risky   project.Risky
	unsaved bool // the record has changed

	// harmlessPart has, by path, the settings of a new git config that stay when the rest is held.
	harmlessPart map[string]string

	differing map[string]bool  // the paths that the review has counted as changes so far
	byInode   map[uint64]entry // the record's entries, once they are needed
}

// differs reports whether a path is a change of its own. A folder that came or went is none, since its files are.
func (c *comparison) differs(path string) bool {
	before, now := c.record.entries[path], c.now[path]
	switch {
	case before.same(now) || max(before.class, now.class) == project.Harmless:
		return false
	case before.isFolder() && now.isFolder(): // its mode has changed
		return now.class == project.Held && before.class == project.Held
	case before.isFolder() && !now.exists(), now.isFolder() && !before.exists():
		return false
	}
	for dir := filepath.Dir(path); dir != "."; dir = filepath.Dir(dir) {
		if c.differing[dir] && c.record.entries[dir].isFolder() != c.now[dir].isFolder() {
			return false // a file has replaced that folder or the reverse, and this path is a part of that change
		}
	}
	owner := c.ownerOf(path) // a whole part of the project that was deleted does not come back for its settings
	return now.exists() || owner == "." || c.now[owner].isFolder()
}

// ownerOf returns the ordinary folder that a file configures, such as "web" for "web/.vscode/tasks.json".
func (c *comparison) ownerOf(path string) string { return filepath.Dir(c.topOf(path)) }

// topOf returns the outermost folder of settings around a path, such as "web/.vscode" for "web/.vscode/tasks.json".
// For a file in an ordinary folder, it returns the path itself.
func (c *comparison) topOf(path string) string {
	for dir := filepath.Dir(path); dir != "."; dir = filepath.Dir(dir) {
		class, beneath := c.risky.Classify(dir)
		if max(class, beneath, c.record.entries[dir].class, c.now[dir].class) == project.Harmless {
			break
		}
		path = dir
	}
	return path
}

// changedAt returns the ctime of a path, or of the folder from which it is gone.
func (c *comparison) changedAt(path string) int64 {
	for !c.now[path].exists() && path != "." {
		path = filepath.Dir(path)
	}
	return c.now[path].changed
}

// movedWithItsFolder reports whether a file is new only because a part of the project has been renamed since a time.
// An old ctime does not prove that, since an earlier box may have left the file in node_modules, or under a name
// that ran nothing. So the record must also know the file, or a folder above it, by its inode.
func (c *comparison) movedWithItsFolder(path string, since int64) bool {
	owner := c.ownerOf(path)
	if e := c.record.entries[owner]; c.record.entries[path].exists() || e.exists() && e.marks&notEntered == 0 {
		return false
	}
	for at := path; at != owner; at = filepath.Dir(at) {
		if e := c.now[at]; !e.exists() || e.changed >= since {
			return false
		}
	}
	if c.byInode == nil {
		c.byInode = map[uint64]entry{}
		for _, e := range c.record.entries {
			c.byInode[e.inode] = e
		}
	}
	if class, _ := c.risky.Classify(path); class == project.Held { // it was held under its old name too
		for ; owner != "."; owner = filepath.Dir(owner) {
			if c.byInode[c.now[owner].inode].marks&notEntered != 0 {
				return true
			}
		}
	}
	return c.byInode[c.now[path].inode].class == project.Held
}

// content returns what a file held when it was scanned, unless it has changed since.
func (c *comparison) content(path string) (data []byte, ok bool) {
	if !c.now[path].isHashed() {
		return nil, false
	}
	data, err := readFile(c.root, path)
	return data, err == nil && hashOf(data) == c.now[path].data
}

// adopt records a path's present state as the user's own, for the sessions that go on.
func (c *comparison) adopt(path string) {
	if data, ok := c.content(path); ok {
		c.keepCopy(c.now[path].data, data)
	}
	c.record.entries.take(c.now, path)
	c.unsaved = true
}
