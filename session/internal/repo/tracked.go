package repo

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
)

// HasContent reports whether git's index has a file with exactly this content, under
// any name. A box can then read that content from the repository.
func (p *Plan) HasContent(content []byte) bool {
	if p.gitDir == "" {
		return false
	}
	index, _ := readIndex(p.gitDir, "index") // without one, it has nothing
	// Git may have stored the file with other line ends.
	for _, content := range [][]byte{content, bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))} {
		blob := fmt.Appendf(nil, "blob %d\x00%s", len(content), content)
		short, long := sha1.Sum(blob), sha256.Sum256(blob)
		if bytes.Contains(index, short[:]) || bytes.Contains(index, long[:]) {
			return true
		}
	}
	return false
}

// ExcludeFile returns the path of the repository's own list of files to ignore, or "".
func (p *Plan) ExcludeFile() string {
	if p.common == "" {
		return ""
	}
	return filepath.Join(p.common, "info", "exclude")
}

// Tracked returns those of the paths, relative to the project, that git's index has as a file or a
// folder and will look at. It is for advice only, since it knows nothing of an index that is unreadable.
func (p *Plan) Tracked(paths []string) (tracked []string) {
	if p.gitDir == "" || len(paths) == 0 {
		return nil
	}
	wanted := make(map[string]bool, len(paths))
	for _, path := range paths {
		wanted[path] = true
	}
	visit := func(name []byte) {
		for path := string(name); filepath.IsLocal(path) && path != "."; path = filepath.Dir(path) {
			if wanted[path] {
				tracked, wanted[path] = append(tracked, path), false
			}
		}
	}
	data, _ := readIndex(p.gitDir, "index")
	_, _ = indexParser{hashSize: HashSize(p.common), visit: visit}.gitlinks(data, p.gitDir)
	slices.Sort(tracked)
	return tracked
}
