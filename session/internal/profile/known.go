package profile

import (
	"embed"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/pattern"
	"github.com/nsbox/nsbox/session/internal/follow"
)

// Each name in an agent's own folders, and each of its own variables, is brought, withheld
// or unknown. An unknown one is a request, so that a box drops nothing in silence.

// Each of these files lists the variables from which one agent takes settings, apart from those
// that its profile names. They are long, so they are not parsed but searched when needed.
//
//go:embed variables/*.txt
var settingVariables embed.FS

// leftovers are the names that agents, editors and dotfile managers leave in any folder.
var leftovers = strings.Fields(`*.lock *-lock *locks *.tmp* tmp *.log log logs *cache *cache.json *.db *.db-* *.db.* *.sqlite* *.pid *.bak* *.backup*
	*.old *.orig *.swp *~ .git* .DS_Store README* LICENSE* node_modules package.json package-lock.json npm-shrinkwrap.json bun.lockb`)

// Folders returns the agent's own folders, each with globs for all the names that the profile knows there.
func (p *Profile) Folders() []follow.Folder {
	folders := slices.Clone(p.folders)
	paths := slices.Clone(p.Asked)
	for _, e := range p.entries {
		paths = append(paths, e.Path)
	}
	for _, f := range folders {
		paths = append(paths, f.Path)
	}
	for i, f := range folders {
		folders[i].Known = slices.Concat(f.Known, leftovers)
		for _, path := range paths {
			if rest, ok := strings.CutPrefix(path, f.Path+"/"); ok {
				name, _, _ := strings.Cut(rest, "/")
				folders[i].Known = append(folders[i].Known, name)
			}
		}
	}
	return folders
}

// Owns reports whether a variable has one of the agent's prefixes, and the profile has no other rule for it.
func (p *Profile) Owns(name string) bool {
	return pattern.Fits(p.ownPrefixes, name) && !pattern.Fits(p.withheldVariables, name) && !pattern.Fits(p.Variables(), name) &&
		!slices.ContainsFunc(p.Moves, func(m Move) bool { return m.Variable == name })
}

// IsSetting reports whether the agent is known to take a setting from a variable that it owns.
func (p *Profile) IsSetting(name string) bool {
	list, _ := settingVariables.ReadFile("variables/" + p.Name + ".txt") // a profile of the user's has none
	return strings.Contains(string(list), "\n"+name+"\n")
}
