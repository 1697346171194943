package home

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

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

// find resolves a host path, and notes why if it may not be used.
func (p *planner) find(path string) (found hostFile, ok bool) {
	found, err := p.resolve(path)
	switch {
	case err != nil:
		p.skip(path, err.Error())
	case found.isSpecial:
		p.skip(path, "it is neither a file nor a folder")
	case hostpath.Within(p.Fork, path) && found.real == path:
		return found, true
	case slices.ContainsFunc(p.Private, func(dir string) bool { return hostpath.Overlap(dir, found.real) }):
		p.skip(path, "it would show nsbox's state")
	case found.real != path && p.offLimits(found.real):
		p.skip(path, fmt.Sprintf("it leads to %q", found.real))
	default:
		return found, true
	}
	return hostFile{}, false
}

// offLimits reports whether a link may not lead to real. A link that is safe
// from this box may still have been planted when its folder was the project.
func (p *planner) offLimits(real string) bool { return p.resolver.OffLimits(p.Real, real) }
