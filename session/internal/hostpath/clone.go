package hostpath

import (
	"io/fs"
	"slices"
)

// IsClone reports whether a folder with these entries is the top of a git checkout.
// Git makes the links that a repository holds, so its author has chosen where they lead.
func IsClone(entries []fs.DirEntry) bool {
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == ".git" })
}
