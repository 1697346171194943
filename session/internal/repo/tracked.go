package repo

import (
	"path/filepath"
	"slices"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// Tracked returns those of the paths, relative to the project, that git's index
// has as a file or a folder and will look at. It is for advice only: it knows
// nothing of an index that is unreadable.
func (p *Plan) Tracked(paths []string) (tracked []string) {
	if p.scope.gitDir == "" || len(paths) == 0 {
		return nil
	}
	d, err := openDir(p.scope.gitDir)
	if err != nil {
		return nil
	}
	defer d.close()
	index, _ := safefs.ReadFile(d.fd, "index", maxIndex)
	hashSize := HashSize(p.scope.common)
	if len(index.Data) < 12+hashSize {
		return nil
	}
	wanted := make(map[string]bool, len(paths))
	for _, path := range paths {
		wanted[path] = true
	}
	note := func(name []byte) {
		for path := string(name); filepath.IsLocal(path) && path != "."; path = filepath.Dir(path) {
			if wanted[path] {
				tracked, wanted[path] = append(tracked, path), false
			}
		}
	}
	_, _, _ = parseEntries(index.Data, hashSize, nil, nil, note)
	if idx, _ := parseIndex(index.Data, hashSize, nil); idx.shared != "" {
		if shared, _ := safefs.ReadFile(d.fd, idx.shared, maxIndex); len(shared.Data) >= 12+hashSize {
			_, _, _ = parseEntries(shared.Data, hashSize, nil, nil, note)
		}
	}
	slices.Sort(tracked)
	return tracked
}
