package chats

import (
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// copyBackups copies the backups of the project's chats, with which the agent
// takes edits back. Their folder serves all projects, so it cannot be mounted.
// Own has the IDs of the chats that are copied.
func (s *Store) copyBackups(from, to Side, own map[string]bool) error {
	source, target := openFolder(from.Backups), openFolder(to.Backups)
	defer source.close()
	defer target.close()
	if source.fd < 0 {
		return nil
	}
	for _, dir := range s.Mounted {
		f := s.open(s.Host.Root, s.Name(dir))
		for _, id := range f.chats() {
			own[id] = true
		}
		f.close()
	}
	// A box can name a chat of its own after another project's.
	foreign := sync.OnceValue(s.foreignChats)
	for _, id := range slices.Sorted(maps.Keys(own)) {
		st := source.stat(id)
		if st.Mode&unix.S_IFMT != unix.S_IFDIR || st.Mtim == target.stat(id).Mtim || foreign()[id] {
			continue
		}
		if err := copyMissing(filepath.Join(source.path, id), filepath.Join(target.path, id), st.Mtim); err != nil {
			return err
		}
	}
	return nil
}

// foreignChats returns the IDs of the host's chats in other projects.
func (s *Store) foreignChats() map[string]bool {
	ids := map[string]bool{}
	root := openFolder(s.Host.Root)
	defer root.close()
	copied := s.worktreeFolders(s.Host)
	for _, name := range slices.DeleteFunc(root.list(), s.isMounted) {
		f := s.open(s.Host.Root, name)
		for _, id := range f.chats() {
			if !slices.Contains(copied, name) || !s.owns(f, name, id) {
				ids[id] = true
			}
		}
		f.close()
	}
	return ids
}

// copyMissing replaces no file. If both folders then hold the same names, it
// gives them the same time, which spares later starts the comparison.
func copyMissing(from, to string, modified unix.Timespec) error {
	source, target := openFolder(from), openFolder(to)
	defer source.close()
	defer target.close()
	names, present := source.list(), target.list()
	for _, name := range names {
		if _, found := slices.BinarySearch(present, name); found || source.stat(name).Mode&unix.S_IFMT != unix.S_IFREG {
			continue
		}
		file, err := safefs.ReadFile(source.fd, name, maxFile)
		if err == nil {
			err = target.write(name, file)
		}
		if err != nil {
			return safefs.PathError("copy", filepath.Join(from, name), err)
		}
	}
	hasMore := slices.ContainsFunc(present, func(name string) bool { _, found := slices.BinarySearch(names, name); return !found })
	if !hasMore {
		_ = unix.UtimesNanoAt(target.fd, ".", []unix.Timespec{modified, modified}, 0) // at worst they are compared again
	}
	return nil
}
