package repo

import (
	"bytes"
	"crypto/sha1"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// HasContent reports whether git's index has a file with exactly this content, under
// any name. A box can then read that content from the repository.
func (p *Plan) HasContent(content []byte) bool {
	if p.scope.gitDir == "" {
		return false
	}
	index, _ := safefs.ReadFile(safefs.Cwd, filepath.Join(p.scope.gitDir, "index"), maxIndex) // without one, it has nothing
	// Git may have stored the file with other line ends.
	for _, content := range [][]byte{content, bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))} {
		blob := fmt.Appendf(nil, "blob %d\x00%s", len(content), content)
		short, long := sha1.Sum(blob), sha256.Sum256(blob)
		if bytes.Contains(index.Data, short[:]) || bytes.Contains(index.Data, long[:]) {
			return true
		}
	}
	return false
}

// ExcludeFile returns the path of the repository's own list of files to ignore, or "".
func (p *Plan) ExcludeFile() string {
	if p.scope.common == "" {
		return ""
	}
	return filepath.Join(p.scope.common, "info", "exclude")
}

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
