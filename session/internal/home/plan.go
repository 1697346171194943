package home

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// Config says which home to build. All paths are absolute and clean.
type Config struct {
	Real    string // the user's home
	Dir     string // the sandbox home on the host; nsbox keeps records in its parent
	Target  string // the home's path in the box
	Entries []Entry

	// Writable holds the real paths of the other host folders that the box
	// can write. No link in them is followed.
	Writable []string

	// Private holds the real paths of host folders that no entry may show,
	// such as nsbox's state.
	Private []string
}

// Plan is what a start will do about the home.
type Plan struct {
	// Mounts starts with the home itself. Parents come before what is in them.
	Mounts []mounts.Mount

	Copies []Copy

	// Skipped lists what exists on the host but is left out.
	Skipped []Skip

	dir, target string
	create      []string // shared folders that the host lacks
}

// Copy is a file that [Plan.Prepare] brings up to date.
type Copy struct {
	Entry
	Source  string // real path on the host
	Target  string // path in the box
	Missing bool   // a login file that the host does not have yet
}

// Skip is a host path that is left out, and why.
type Skip struct{ Path, Reason string }

type planner struct {
	Config
	plan Plan
}

// Plan reads the host, and changes nothing.
func (c Config) Plan() (*Plan, error) {
	p := planner{Config: c}
	var err error
	if p.Real, _, err = resolve(c.Real, c.Writable); err == nil {
		p.Dir, _, err = resolve(c.Dir, c.Writable)
	}
	if err != nil {
		return nil, hint.Errorf("cannot find the home: %w", err).Hint("keep nsbox's state outside the folders that a box can write")
	}
	p.Writable = append(slices.Clip(c.Writable), p.Dir)
	p.Private = append(slices.Clip(c.Private), p.Dir)
	p.plan = Plan{dir: p.Dir, target: c.Target, Mounts: make([]mounts.Mount, 0, 1+len(c.Entries))}
	p.bind(p.Dir, c.Target, true)

	// Shares come first, parents before children: each is a place where the
	// links on the way to later entries are hostile.
	entries := slices.Clone(c.Entries)
	slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Compare(a.rank(), b.rank()) })
	for _, e := range entries {
		if !filepath.IsLocal(e.Path) || filepath.Clean(e.Path) == "." {
			return nil, hint.Errorf("the home entry %q is not inside the home", e.Path).Hint("give a path relative to the home")
		}
		p.add(e)
	}
	for _, m := range p.plan.Mounts[1:] {
		if !m.Writable && m.Kind == mounts.KindBind {
			p.followLinks(m.Source, m.Target, linkDepth)
		}
	}
	for _, file := range p.plan.Copies {
		if file.Path == ".gitconfig" || file.Path == ".config/git/config" {
			p.followGitConfig(file.Source, file.Target, includeDepth)
		}
	}
	slices.SortStableFunc(p.plan.Mounts[1:], func(a, b mounts.Mount) int { return cmp.Compare(a.Target, b.Target) })
	return &p.plan, nil
}

func (e Entry) rank() int {
	if e.Kind == Share {
		return len(e.Path)
	}
	return unix.PathMax
}

func (p *planner) add(e Entry) {
	path, target := cmp.Or(e.Host, filepath.Join(p.Real, e.Path)), filepath.Join(p.Target, e.Path)
	source, fileType, ok := p.find(path)
	switch {
	case !ok:
	case e.Kind == Share:
		if fileType == 0 {
			p.plan.create = append(p.plan.create, source)
		}
		p.Writable = append(p.Writable, source)
		p.bind(source, target, true)
	case fileType == 0 && e.Kind != Login:
	case e.Kind == Read:
		p.bind(source, target, false)
	case fileType == unix.S_IFDIR:
		p.skip(path, "only a file can be copied")
	default:
		p.plan.Copies = append(p.plan.Copies, Copy{Entry: e, Source: source, Target: target, Missing: fileType == 0})
	}
}

// find resolves a host path, and notes why if it may not be used.
func (p *planner) find(path string) (real string, fileType uint32, ok bool) {
	real, fileType, err := resolve(path, p.Writable)
	switch {
	case err != nil:
		p.skip(path, err.Error())
	case fileType != 0 && fileType != unix.S_IFDIR && fileType != unix.S_IFREG:
		p.skip(path, "it is neither a file nor a folder")
	case slices.ContainsFunc(p.Private, func(dir string) bool { return hostpath.Overlap(dir, real) }):
		p.skip(path, "it would show nsbox's state")
	case real != path && p.offLimits(real):
		p.skip(path, fmt.Sprintf("it leads to %q", real))
	default:
		return real, fileType, true
	}
	return "", 0, false
}

// offLimits reports whether a link may not lead to real. A link that is safe
// from this box may still have been planted when its folder was the project.
func (p *planner) offLimits(real string) bool {
	for _, name := range hostpath.Credentials {
		if hostpath.Overlap(filepath.Join(p.Real, name), real) {
			return true
		}
	}
	return hostpath.WithinAny([]string{"/proc", "/sys", "/dev", "/run"}, real) || real == "/tmp"
}

func (p *planner) bind(source, target string, writable bool) {
	p.plan.Mounts = append(p.plan.Mounts, mounts.Mount{Source: source, Target: target, Writable: writable, NoFollow: true})
}

func (p *planner) skip(path, reason string) {
	p.plan.Skipped = append(p.plan.Skipped, Skip{path, reason})
}

// shown reports whether the box has something at target already, or a mount
// there would cover something that it has.
func (p *planner) shown(target string) bool {
	overlaps := func(path string) bool { return hostpath.Overlap(path, target) }
	return hostpath.Within(target, p.Target) ||
		slices.ContainsFunc(p.Writable, overlaps) ||
		slices.ContainsFunc(p.plan.Mounts[1:], func(m mounts.Mount) bool { return hostpath.Within(m.Target, target) }) ||
		slices.ContainsFunc(p.plan.Copies, func(c Copy) bool { return overlaps(c.Target) })
}
