package mounts

import (
	"path"
	"strings"
)

// maxLinks is the kernel's limit for one lookup.
const maxLinks = 40

// Locate returns the index of the mount that decides what a box built from list
// has at the absolute path target, or -1 if none does. If that mount is a bind,
// host is the path that it shows there. Locate follows the list's own links, and
// does not look at the host.
func Locate(list []Mount, target string) (index int, host string) {
	target = path.Clean(target)
	for hops, i := 0, len(list)-1; i >= 0; i-- {
		m := list[i]
		rest, ok := beneath(path.Clean(m.Target), target)
		switch {
		case !ok, m.Kind == KindPinned, m.Kind == KindDir && rest != "": // m changes nothing at target
		case m.Kind == KindBind:
			return i, path.Join(m.Source, rest)
		case m.Kind != KindSymlink || hops == maxLinks:
			return i, ""
		default:
			target = path.Join(m.Source, rest)
			if !path.IsAbs(m.Source) {
				target = path.Join(path.Dir(m.Target), m.Source, rest)
			}
			hops, i = hops+1, len(list)
		}
	}
	return -1, ""
}

// beneath returns what follows dir in p, if p is dir or lies in it.
func beneath(dir, p string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(p, strings.TrimSuffix(dir, "/"))
	return rest, ok && (rest == "" || rest[0] == '/')
}
