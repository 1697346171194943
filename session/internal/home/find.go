package home

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// hostFile is what a host path leads to, which may be nothing yet.
type hostFile struct {
	path, real               string
	isFile, isDir, isSpecial bool
}

func (f hostFile) exists() bool { return f.isFile || f.isDir }

// resolve follows no link that a box could have made.
func (p *planner) resolve(path string) (hostFile, error) {
	r, err := p.resolver.Resolve(path)
	if errors.Is(err, fs.ErrNotExist) {
		return hostFile{path: path, real: r.Real}, nil
	}
	return hostFile{path, r.Real, r.Mode.IsRegular(), r.Mode.IsDir(), r.Mode&fs.ModeIrregular != 0}, err
}

// find resolves a host path. If the box may not have it, find adds the reason to [Plan.Skipped].
func (p *planner) find(path string) (found hostFile, ok bool) {
	found, err := p.resolve(path)
	switch {
	case err != nil:
		p.skip(path, hint.Line(err))
	case found.isSpecial:
		p.skip(path, "it is neither a file nor a folder")
	case hostpath.Within(p.Fork, path) && found.real == path:
		return found, true
	case slices.ContainsFunc(p.Private, func(dir string) bool { return hostpath.Overlap(dir, found.real) }):
		p.skip(path, "it would show nsbox's state")
	case found.real != path && p.resolver.OffLimits(p.Real, found.real):
		// A link that is safe from this box may still have been made by one that had its folder as the project.
		p.skip(path, fmt.Sprintf("it leads to %q", found.real))
	default:
		return found, true
	}
	return hostFile{}, false
}
