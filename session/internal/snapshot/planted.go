package snapshot

import (
	"cmp"
	"path/filepath"
	"slices"

	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// beforeBoxes goes back from a session, through the boxes that overlap, to one that began while none ran, and returns
// its start. The Root is nil if that is the session itself, unless the snapshot is a turn's, which is taken
// when the box chooses.
func (s *Store) beforeBoxes(records []store.Record, r store.Record, isTurn bool) refs.View {
	// The main checkout's boxes and those of linked worktrees write one git directory, but have two stores.
	path := filepath.Join(s.project.Path, ".git")
	if s.project.GitDir {
		path = filepath.Dir(s.project.Path)
	}
	second := New(s.state, path, Options{})
	theirs, _ := second.Records() // most projects have none
	all := slices.Concat(records, theirs)
	slices.SortFunc(all, func(a, b store.Record) int { return b.Started.Compare(a.Started) })
	first := r
	for _, other := range all {
		wasRunning := other.Started.Before(first.Started) && (other.Running || other.Ended.After(first.Started))
		if wasRunning && !isOwn(other) {
			first = other
		}
	}
	if first.Session == r.Session && !isTurn {
		return refs.View{}
	}
	// If its tree is damaged, nothing counts as older.
	if !slices.ContainsFunc(theirs, func(other store.Record) bool { return other.Session == first.Session }) {
		root, _ := s.ReadTree(first)
		return s.Stored(cmp.Or(root, &tree.Node{}))
	}
	root, _ := second.ReadTree(first)
	if s.project.GitDir {
		root = root.Find(filepath.Base(s.project.Path))
	} else if root != nil {
		gitDir := *root
		gitDir.Name = ".git"
		root = &tree.Node{Meta: root.Meta, Children: []*tree.Node{&gitDir}}
	}
	return second.Stored(cmp.Or(root, &tree.Node{}))
}
