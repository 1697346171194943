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

// walk follows an absolute path name by name, as the kernel does, and returns where it ends. It calls
// linkAt for each path on the way, and last for the end. That returns what the link there holds, or "".
func walk(path string, linkAt func(path string) string) (end string) {
	end = "/"
	for rest, links := strings.Split(path, "/"), 0; len(rest) > 0; {
		parent := end
		end, rest = filepath.Join(parent, rest[0]), rest[1:]
		if link := linkAt(end); link != "" && links < safefs.MaxLinks {
			if end = parent; filepath.IsAbs(link) {
				end = "/"
			}
			rest, links = append(strings.Split(link, "/"), rest...), links+1
		}
	}
	return end
}

// Reach follows an absolute path through the mounts so far, and returns where it
// ends and whether the box has something of the host's there. Unlike
// [Tree.Lookup] it ignores what the last box left in the sandbox home, which
// gives way to any mount.
func (v *View) Reach(path string) (end string, shown bool) {
	end = walk(path, func(path string) (link string) {
		link, shown = v.content(path)
		return link
	})
	return end, shown
}

// content looks at a path that has no links before its last part.
func (v *View) content(path string) (link string, shown bool) {
	if i, ok := v.at[path]; ok && v.entries[i].Kind != mounts.KindDir {
		e := v.entries[i]
		if e.Kind == mounts.KindSymlink {
			return e.Source, false
		}
		return "", v.showsHost(e) || e.Kind == mounts.KindFile
	}
	outer, ok := v.around(path)
	if !ok || !v.showsHost(outer) {
		return "", false
	}
	link, err := os.Readlink(outer.Source + path[len(outer.Target):])
	return link, !safefs.Missing(err)
}

// Beneath returns the bind that would show what a mask at target covers.
func (v *View) Beneath(target string) mounts.Mount {
	e, _ := v.around(target)
	if i, isBound := v.at[target]; isBound {
		e = v.entries[i]
	}
	return mounts.Mount{Source: e.Source + target[len(e.Target):], Target: target, Writable: e.Writable}
}

// InHostFolder reports whether a new mount at path would have to be made in a folder of the host.
func (v *View) InHostFolder(path string) bool {
	outer, ok := v.around(path)
	return ok && v.showsHost(outer)
}

// Hides reports whether a path without links is hidden. A masked copy does not count.
func (v *View) Hides(path string) bool {
	return slices.ContainsFunc(v.last, func(e Entry) bool {
		return e.Kind == mounts.KindHidden && e.Origin.Kind != Secrets && e.Origin.Kind != Repository && hostpath.Within(e.Target, path)
	})
}
