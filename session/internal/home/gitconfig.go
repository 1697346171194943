package home

import (
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// followGitConfig shows the files that a git config names: its includes, and
// the global ignore file, attributes file and hooks.
func (p *planner) followGitConfig(source, target string, depth int) {
	// A config that a box can write would let it choose host files.
	if depth == 0 || hostpath.WithinAny(p.Writable, source) {
		return
	}
	config, _ := safefs.ReadFile(safefs.Cwd, source, maxSmall)
	settings, _ := gitconfig.Parse(string(config.Data)) // git reports a broken file itself
	for _, s := range settings {
		switch {
		case s.Value == "":
		case s.IsInclude():
			p.showGitInclude(s.Value, target, depth)
		case s.Key == "core.excludesfile" || s.Key == "core.attributesfile":
			if found, inBox := p.findGitPath(s.Value); found.isFile {
				p.bind(found.real, inBox, false)
			}
		case s.Key == "core.hookspath":
			if found, inBox := p.findGitPath(s.Value); found.isDir && !p.offLimits(found.real) {
				p.bind(found.real, inBox, false)
				p.followLinks(found.real, inBox, 1)
			}
		}
	}
}

// showGitInclude shows an included config, unless it holds a credential. People
// move those into an included file to keep them out of their published dotfiles.
func (p *planner) showGitInclude(value, includedBy string, depth int) {
	if !filepath.IsAbs(value) && !strings.HasPrefix(value, "~/") {
		// Git starts from the config's name, not from where a link leads.
		value = filepath.Join(filepath.Dir(includedBy), value)
		if rest, ok := strings.CutPrefix(value, p.Target+"/"); ok {
			value = "~/" + rest
		}
	}
	found, inBox := p.findGitPath(value)
	if !found.isFile {
		return
	}
	included, err := safefs.ReadFile(safefs.Cwd, found.real, maxSmall)
	if err != nil || mounts.HoldsCredential(string(included.Data)) {
		p.skip(found.path, "git includes it, but it is unreadable or seems to hold a credential")
		return
	}
	p.bind(found.real, inBox, false)
	p.followGitConfig(found.real, inBox, depth-1)
}

// findGitPath looks up a path in a git config, and says where git in the box
// expects it. It finds nothing if the box has that already, or if the path is
// relative, and so belongs to the repository.
func (p *planner) findGitPath(value string) (found hostFile, inBox string) {
	path, inBox := filepath.Clean(value), filepath.Clean(value)
	if rest, ok := strings.CutPrefix(value, "~/"); ok {
		path, inBox = filepath.Join(p.Real, rest), filepath.Join(p.Target, rest)
	}
	if filepath.IsAbs(path) && !p.shown(inBox) {
		found, _ = p.find(path)
	}
	return found, inBox
}
