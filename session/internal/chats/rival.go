package chats

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/session/internal/hostpath"
)

const (
	maxListings = 64 // folders that the search for a rival lists
	maxSampled  = 8  // chats that it reads
)

// Rival returns a folder outside the project to which the agent gives the same
// name as to dir, or "". It may be one that exists, or one that a chat names.
func (s *Store) Rival(dir string) string {
	want := s.Name(dir)
	isRival := func(path string) bool {
		return path != dir && s.Name(path) == want && !hostpath.Within(s.Project, path)
	}
	queue := []string{"/"}
	for i := 0; i < len(queue) && i < maxListings; i++ {
		entries, _ := os.ReadDir(queue[i]) // what cannot be listed is no project of the user's
		for _, entry := range entries {
			path := filepath.Join(queue[i], entry.Name())
			if !entry.IsDir() || !strings.HasPrefix(want, strings.TrimRight(s.Name(path), "-")) {
				continue
			}
			if isRival(path) {
				return path
			}
			if path != s.Project {
				queue = append(queue, path)
			}
		}
	}

	folder := s.open(s.Host.Root, want)
	defer folder.close()
	ids := folder.chats()
	for _, id := range ids[:min(len(ids), maxSampled)] {
		if cwd := folder.cwd(id); cwd != "" && isRival(cwd) {
			return cwd
		}
	}
	return ""
}
