package snapshot

import (
	"crypto/sha256"
	"io"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// isLost reports whether a later tree lacks something that a folder of chats had at a path. Only such a loss counts
// as a change there: an agent adds to its chats in every turn, and nobody who reverts an edit wants them cut short.
func (s *Store) isLost(path string, old, later *tree.Node) bool {
	had, has := old.Find(path), later.Find(path)
	switch extension := filepath.Ext(path); {
	case had == nil:
		return false
	case has == nil: // SQLite removes store.db-wal when it closes store.db
		database, _, isJournal := strings.Cut(path, ".db-")
		return !isJournal || later.Find(database+".db") == nil
	case !had.HasContent() || !has.HasContent():
		return had.Kind() != has.Kind()
	case extension == ".jsonl" || extension == ".md":
		return had.Sum != has.Sum && !s.beginsWith(path, had)
	}
	return has.Size == 0 && had.Size > 0 // databases and indexes are rewritten in place
}

// beginsWith reports whether a file still begins with some earlier content.
func (s *Store) beginsWith(path string, earlier *tree.Node) bool {
	root, err := s.project.Open()
	if err != nil {
		return false
	}
	defer unix.Close(root)
	file, err := project.OpenFile(root, path)
	if err != nil {
		return false
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.CopyN(hash, file, earlier.Size)
	return err == nil && tree.Digest(hash.Sum(nil)) == earlier.Sum
}
