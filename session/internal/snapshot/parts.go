package snapshot

import (
	"errors"
	"os"

	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
)

// A part is a folder outside the project that a session covers too, such as a linked worktree's git directory. It has
// a store of its own, with a session that has the same turns.

// innerFolders returns those folders of a session that lie inside one of them, relative to that one.
func innerFolders(project string, parts []store.Part, outer string) (inner []string) {
	for _, part := range append([]store.Part{{Path: project}}, parts...) {
		if part.Path != outer && hostpath.Within(outer, part.Path) {
			inner = append(inner, part.Path[len(outer)+1:])
		}
	}
	return inner
}

// byFolder gives each path to the store of the innermost folder that holds it, or else to the first, the project's.
func byFolder(stores []*Store, paths []string) map[*Store][]string {
	named := map[*Store][]string{}
	for _, path := range paths {
		owner, longest := stores[0], 0
		for _, s := range stores {
			if hostpath.Within(s.project.Path, path) && len(s.project.Path) > longest {
				owner, longest = s, len(s.project.Path)
			}
		}
		named[owner] = append(named[owner], path)
	}
	return named
}

// checkPart fails unless a part's folder exists, and its store still has the session that goes with a period of the
// project. The ID alone does not show that, since a store that was deleted gives out the same IDs again.
func checkPart(s *Store, part store.Part, of period) error {
	if _, err := os.Lstat(s.project.Path); err != nil {
		return errors.New("it is gone, and can be restored into an empty folder there")
	}
	records, err := s.Records()
	if err != nil {
		return err
	}
	if p, err := periodOf(records, part.ID, of.turn); err != nil || p.record.Box != of.record.Box || p.record.Kind != of.record.Kind {
		return errors.New("its snapshot is no longer kept")
	}
	return nil
}
