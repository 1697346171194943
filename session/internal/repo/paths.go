package repo

import (
	"strings"
)

// scope says which host paths a box can reach. All are absolute and link-free.
type scope struct {
	home     string // the caller's $HOME, as git would expand ~
	project  string
	above    string   // the worktree that the project is a subfolder of, if any
	gitDir   string   // the project's git directory, if any
	common   string   // the one that holds its objects, config and hooks
	writable []string // what the box can write
}

// from makes path absolute without cleaning it: "link/.." is not ".".
func from(base, path string) string {
	if strings.HasPrefix(path, "/") {
		return path
	}
	return base + "/" + path
}

// plainPath reports whether path means the same to every process and to
// filepath.Clean: it climbs only at its start, and avoids /proc/self.
func plainPath(path string) bool {
	leading := true
	for part := range strings.SplitSeq(path, "/") {
		switch {
		case part == "" || part == "." || part == ".." && leading:
		case part == ".." || leading && (part == "proc" || part == "dev"):
			return false
		default:
			leading = false
		}
	}
	return len(path) <= maxPath && !hasControl(path)
}

func hasControl(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == 0x7f })
}

const (
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits  = "0123456789"
)
