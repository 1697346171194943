package gitguard

import (
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// scope says which host paths a box can reach. All are absolute and link-free.
type scope struct {
	home     string // the caller's $HOME, as git would expand ~; not recorded
	project  string
	shownAt  string   // where the box has the project, if that is a fork; not recorded
	above    string   // the worktree that the project is a subfolder of, if any
	gitDir   string   // the project's git directory, if any
	common   string   // the one that holds its objects, config and hooks
	writable []string // what the box can write
	readOnly []string // folders among them that are mounted read-only
}

// guards reports whether the box could have written path.
func (s *scope) guards(path string) bool {
	return hostpath.WithinAny(s.writable, path) && !hostpath.WithinAny(s.readOnly, path)
}

// touches reports whether the box could have written anything beneath path.
func (s *scope) touches(path string) bool {
	return slices.ContainsFunc(s.writable, func(w string) bool { return hostpath.Overlap(w, path) })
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

func tooDeep(path string) bool { return len(path) > maxPath || strings.Count(path, "/") > maxDepth }

func hasControl(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == 0x7f })
}

func (s *scope) expandHome(path string) string {
	if strings.HasPrefix(path, "~/") {
		return s.home + path[1:]
	}
	return path
}

const (
	letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	digits  = "0123456789"
)
