package store

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// The worktrees of a repository share content as the clones of "git clone --local" do: by hard links to files that
// never change. So each store is still whole by itself, with its own lock and limits.
//
// A box can make its project claim any repository. That gains it nothing: a file is linked only for content that the
// project already has, a tree names nothing else in it, and the other store is never written.

// borrowAfter is how many bytes a writer stores by itself before it looks at other stores.
const borrowAfter = 256 << 10

// borrow links a file that holds the object from the store of another worktree, if it can.
func (w *Writer) borrow(ctx context.Context, sum tree.Digest, size int64) bool {
	if w.Last.ID != 0 && w.reserved.Load()+size < borrowAfter {
		return false
	}
	for _, other := range w.siblings() {
		link := func(at location) error {
			if _, done := w.linked.Load(at.name); done {
				return nil
			}
			err := unix.Link(other.path(at.name), w.store.path(at.name))
			// A pack's name stands for one file. An object of this store's own under the name may be damaged.
			if err != nil && (!at.packed || !errors.Is(err, unix.EEXIST)) {
				return err
			}
			w.linked.Store(at.name, true)
			return nil
		}
		if !w.Mending && w.reuse(ctx, other, sum, link) {
			return true
		}
	}
	return false
}

// siblings returns the other stores of the repository.
func (s *Store) siblings() (others []*Store) {
	if s.Repository == "" {
		return nil
	}
	root := filepath.Dir(s.dir)
	names, _ := readNames(root) // without them, it only takes more room
	for _, name := range names {
		other := &Store{dir: filepath.Join(root, name)}
		if repository, _ := os.ReadFile(other.path("repository")); string(repository) == s.Repository && other.dir != s.dir {
			others = append(others, other)
		}
	}
	return others
}

// note keeps a small file up to date.
func (s *Store) note(name, text string) error {
	if old, _ := os.ReadFile(s.path(name)); string(old) == text {
		return nil
	}
	return s.replace(name, text)
}
