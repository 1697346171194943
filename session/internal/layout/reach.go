package layout

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// Reach follows an absolute path through the mounts so far, and returns where it
// ends and whether the box has something of the host's there. Unlike
// [Tree.Lookup] it ignores what the last box left in the sandbox home, which
// gives way to any mount.
func (l *Layout) Reach(path string) (end string, shown bool) {
	end = "/"
	for rest, links := strings.Split(path, "/"), 0; len(rest) > 0; {
		parent := end
		end, rest = filepath.Join(parent, rest[0]), rest[1:]
		var link string
		if link, shown = l.content(end); link != "" && links < safefs.MaxLinks {
			if end = parent; filepath.IsAbs(link) {
				end = "/"
			}
			rest, links = append(strings.Split(link, "/"), rest...), links+1
		}
	}
	return end, shown
}

// content looks at a path that has no links before its last part.
func (l *Layout) content(path string) (link string, shown bool) {
	if i, ok := l.at[path]; ok && l.entries[i].Kind != mounts.KindDir {
		e := l.entries[i]
		if e.Kind == mounts.KindSymlink {
			return e.Source, false
		}
		return "", l.showsHost(e) || e.Kind == mounts.KindFile
	}
	outer, ok := l.around(path)
	if !ok || !l.showsHost(outer) {
		return "", false
	}
	link, err := os.Readlink(outer.Source + path[len(outer.Target):])
	return link, !safefs.Missing(err)
}

// Beneath returns the bind that would show what a mask at target covers.
func (l *Layout) Beneath(target string) mounts.Mount {
	e, _ := l.around(target)
	if i, isBound := l.at[target]; isBound {
		e = l.entries[i]
	}
	return mounts.Mount{Source: e.Source + target[len(e.Target):], Target: target, Writable: e.Writable}
}

// InHostFolder reports whether a new mount at path would have to be made in a folder of the host.
func (l *Layout) InHostFolder(path string) bool {
	outer, ok := l.around(path)
	return ok && l.showsHost(outer)
}

// Hides reports whether a path without links is hidden. A masked copy does not count.
func (l *Layout) Hides(path string) bool {
	return slices.ContainsFunc(l.last, func(e Entry) bool {
		return e.Kind == mounts.KindHidden && e.Origin.Kind != Secrets && e.Origin.Kind != Repository && hostpath.Within(e.Target, path)
	})
}
