package compare

import (
	"maps"
	"slices"

	"github.com/nsbox/nsbox/session/internal/snapshot/project"
)

// A Repository is what changed in one .git folder.
type Repository struct {
	Path  string
	Files int // changed, added or deleted
	Refs  []Ref
}

// A Ref is a branch, tag or HEAD that moved. Old and New are an object's ID, a ref's name, "?" for what
// cannot be read as either, or empty where the ref does not exist.
type Ref struct {
	Name  string
	Old   string
	New   string
	Since bool // it moved after the session had ended
	User  bool // the user moved it last
}

// GitFolder returns the outermost .git that holds a path.
func (c *Result) GitFolder(path string) (dir string, ok bool) {
	if c.project.GitDir {
		return ".", true
	}
	dir, _, ok = project.SplitGit(path)
	return dir, ok
}

func (c *Result) repositories() (list []Repository) {
	files := map[string]int{}
	for dir := range c.Refs {
		files[dir] = 0
	}
	for _, ch := range c.Changes {
		if dir, ok := c.GitFolder(ch.Path); ok && !ch.Implied && !ch.Routine() {
			files[dir]++
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(files)) {
		list = append(list, Repository{dir, files[dir], c.Refs[dir]})
	}
	return list
}
