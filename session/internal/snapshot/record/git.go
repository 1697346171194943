package record

import (
	"io"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// Git may commit, pack or collect while the walk is in its directory. It writes a packed copy before it removes the
// loose one, and an object before the ref that names it. So a walk misses nothing if it reads in this order: loose
// refs, the index and logs; then packed refs; then loose objects; and packs last.
var readLast = []string{"packed-refs", "objects", "pack"}

// MaxRereads bounds how often a folder is read again because git kept replacing its files.
const MaxRereads = 50

// IsMergedByGit reports whether git merges the files in a folder of that name into new ones.
func IsMergedByGit(folder string) bool { return folder == "pack" || folder == "reftable" }

// GitOrder divides the sorted names of a folder in a git directory into those to read first, and those to read
// afterwards, one by one.
func GitOrder(folder string, names []string) (first, last []string) {
	if _, isGitDir := slices.BinarySearch(names, "HEAD"); isGitDir && slices.Contains(names, "objects") {
		last = readLast[:2]
	} else if folder == "objects" {
		last = readLast[2:]
	}
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(last, name) }), last
}

// gitChildren is children for a folder in a git directory.
func (w *Walker) gitChildren(dir int, names []string, old *tree.Node, at place) ([]*tree.Node, error) {
	name := filepath.Base(at.path)
	if IsMergedByGit(name) {
		return w.steadyChildren(dir, names, old, at)
	}
	first, last := GitOrder(name, names)
	children := w.children(dir, first, old, at)
	// These are looked for even if they were not listed, since git may have made them meanwhile.
	for _, name := range last {
		if child := w.entry(dir, name, old.Child(name), at); child != nil {
			i, _ := slices.BinarySearchFunc(children, name, tree.ByName)
			children = slices.Insert(children, i, child)
		}
	}
	return children, nil
}

// steadyChildren reads a folder in which git merges files into a new one, until its names stay the same.
func (w *Walker) steadyChildren(dir int, names []string, old *tree.Node, at place) ([]*tree.Node, error) {
	for try := 0; ; try++ {
		children := w.children(dir, names, old, at)
		if _, err := unix.Seek(dir, 0, io.SeekStart); err != nil {
			return nil, err
		}
		again, err := safefs.List(dir)
		if err != nil || slices.Equal(names, again) || try == MaxRereads {
			return children, err
		}
		names = again
		if w.purpose == ToStart {
			old = &tree.Node{Children: children}
		}
	}
}
