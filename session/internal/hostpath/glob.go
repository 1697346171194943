package hostpath

import (
	"os"
	"path/filepath"
	"strings"
)

// Glob expands the * in the last parts that two paths have in common. The first
// is the host's. It returns each match in both spellings.
func Glob(host, other string) (matches [][2]string) {
	star := strings.IndexByte(other, '*')
	if star < 0 {
		return nil
	}
	tail := other[strings.LastIndexByte(other[:star], '/')+1:]
	dir, ok := strings.CutSuffix(host, tail)
	if !ok {
		return nil
	}
	// What follows the last * is looked up, which is quicker than listing each folder.
	_, plain, _ := strings.Cut(tail[strings.LastIndexByte(tail, '*'):], "/")
	pattern := strings.ReplaceAll(QuoteGlob(strings.TrimSuffix(tail, "/"+plain)), `\*`, "*")
	found, _ := filepath.Glob(QuoteGlob(dir) + pattern) // it is well-formed, since only its stars are left unquoted
	for _, path := range found {
		if plain != "" {
			path += "/" + plain
			if _, err := os.Lstat(path); err != nil {
				continue
			}
		}
		matches = append(matches, [2]string{path, strings.TrimSuffix(other, tail) + path[len(dir):]})
	}
	return matches
}
