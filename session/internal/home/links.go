package home

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

const (
	// linkDepth covers the links that dotfile managers make: skills/x and
	// skills/x/SKILL.md. A deeper walk would slow every start.
	linkDepth = 2

	maxMounts = 1000
)

// followLinks makes the links in a read-only folder work in the box, by
// mounting what each leads to at the place that it names.
func (p *planner) followLinks(source, target string, depth int) {
	if hostpath.WithinAny(p.Writable, source) {
		return
	}
	fd, err := safefs.Open(safefs.Cwd, source, safefs.ForListing)
	if err != nil {
		return // a file, or a folder that the box cannot list either
	}
	dir := os.NewFile(uintptr(fd), source)
	entries, _ := dir.ReadDir(-1) // what could be listed is still of use
	dir.Close()
	// A clone in the folder may be a stranger's. The folder itself may be the user's dotfiles.
	isClone := depth < linkDepth && hostpath.IsClone(entries)
	for _, e := range entries {
		path := filepath.Join(source, e.Name())
		switch {
		case e.IsDir() && depth > 1:
			p.followLinks(path, filepath.Join(target, e.Name()), depth-1)
		case e.Type() != fs.ModeSymlink:
		case !isClone:
			p.followLink(path, target)
		default:
			if found, _ := p.resolve(path); found.exists() && !hostpath.Within(source, found.real) && !p.shown(found.real) {
				p.skip(path, "it leads out of a clone")
			}
		}
	}
}

func (p *planner) followLink(link, boxDir string) {
	target, err := os.Readlink(link)
	if err != nil {
		return
	}
	if !filepath.IsAbs(target) {
		target = filepath.Join(boxDir, target)
	}
	if len(p.plan.Mounts) >= maxMounts {
		p.skip(link, "the home has 1000 mounts already")
		return
	}
	target = filepath.Clean(target)
	if found, _ := p.find(link); found.exists() && !p.shown(target) {
		p.bind(found.real, target, false)
	}
}
