package hostpath

import (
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
	// The pattern is well-formed, since only its stars are left unquoted.
	found, _ := filepath.Glob(QuoteGlob(dir) + strings.ReplaceAll(QuoteGlob(tail), `\*`, "*"))
	for _, path := range found {
		matches = append(matches, [2]string{path, strings.TrimSuffix(other, tail) + path[len(dir):]})
	}
	return matches
}
