package gitguard

import (
	"path/filepath"
	"slices"
)

// Tracked returns those of the paths, relative to the project, that git's index
// has as a file or a folder and will look at. It is for advice only: it knows
// nothing of an index that is split or unreadable.
func (p *Plan) Tracked(paths []string) (tracked []string) {
	if p.scope.gitDir == "" || len(paths) == 0 {
		return nil
	}
	d, err := openDir(p.scope.gitDir)
	if err != nil {
		return nil
	}
	defer d.close()
	data, _ := d.content("index", maxIndex)
	hashSize := 20
	if lastValue(readSettings(p.scope.common, "config"), "extensions.objectformat") == "sha256" {
		hashSize = 32
	}
	if len(data) < 12+hashSize {
		return nil
	}
	wanted := make(map[string]bool, len(paths))
	for _, path := range paths {
		wanted[path] = true
	}
	_, _, _ = parseEntries(data, hashSize, nil, nil, func(name []byte) {
		for path := string(name); filepath.IsLocal(path) && path != "."; path = filepath.Dir(path) {
			if wanted[path] {
				tracked, wanted[path] = append(tracked, path), false
			}
		}
	})
	slices.Sort(tracked)
	return tracked
}
