package project

import (
	_ "embed"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// CommonList is the list of files that run commands, as text.
//
//go:embed runs-commands.txt
var CommonList string

// A Class says what becomes of a box's change to a file.
type Class uint8

// The classes, which are the sections of runs-commands.txt.
const (
	Harmless Class = iota
	Named
	Held
)

const wildcards = `*?[\`

type rule struct {
	glob  []string // its parts
	class Class
}

// Risky knows the files and folders that make a host tool run commands.
type Risky struct {
	paths []string
	rules map[string][]rule // by keyOf their first part
}

// keyOf returns the first two bytes of a name. The rules are filed under them, so most names are compared with few
// rules.
func keyOf(name string) string { return name[:min(len(name), 2)] }

var common = sync.OnceValue(func() Risky {
	r, class := Risky{rules: map[string][]rule{}}, Held
	for line := range strings.Lines(CommonList) {
		line, _, _ = strings.Cut(line, "#")
		for word := range strings.FieldsSeq(line) {
			if section := slices.Index([]string{Harmless: "[harmless]", Named: "[named]", Held: "[held]"}, word); section >= 0 {
				class = Class(section)
			} else {
				r.add(word, class)
			}
		}
	}
	for key, rules := range r.rules {
		r.rules[key] = slices.Clip(rules) // each copy of the map appends to lists of its own
	}
	return r
})

// NewRisky adds to the common list some globs, which are held, and some paths that are relative to the project.
func NewRisky(globs, paths []string) Risky {
	r := Risky{paths: paths, rules: maps.Clone(common().rules)}
	for _, glob := range globs {
		r.add(filepath.Clean(glob), Held)
	}
	return r
}

func (r Risky) add(glob string, class Class) {
	key := keyOf(glob)
	if strings.ContainsAny(key, wildcards+"/") {
		key = ""
	}
	r.rules[key] = append(r.rules[key], rule{strings.Split(glob, "/"), class})
}

// Matches reports whether a file or link is risky. A link counts if it stands where a folder on the way would.
func (r Risky) Matches(path string) bool {
	if slices.ContainsFunc(r.paths, func(p string) bool { return tree.Within(p, path) || tree.Within(path, p) }) {
		return true
	}
	if dir, rest, ok := SplitGit(path); ok {
		return riskyInGit(dir, rest)
	}
	// Packages ship their authors' settings by the hundred, and nobody opens an editor or an agent in one.
	if strings.Contains("/"+path, "/node_modules/") || strings.Contains(path, "/site-packages/") {
		return false
	}
	class, beneath := r.Classify(path)
	return max(class, beneath) != Harmless
}

// Classify returns the class that the globs give a path, and the strictest class that a path beneath it could have. The
// outermost held folder decides, so a box cannot hide a file under a harmless name inside one.
func (r Risky) Classify(path string) (class, beneath Class) {
	for names := strings.Split(path, "/"); len(names) > 0; {
		var longest rule
		for _, rules := range [][]rule{r.rules[keyOf(names[0])], r.rules[""]} {
			for _, next := range rules {
				switch {
				case !beginAlike(next.glob, names):
				case len(next.glob) > len(names):
					beneath = max(beneath, next.class)
				case len(next.glob) > len(longest.glob), len(next.glob) == len(longest.glob) && next.class > longest.class:
					longest = next
				}
			}
		}
		if class = max(class, longest.class); class == Held {
			break
		}
		names = names[max(len(longest.glob), 1):]
	}
	return class, beneath
}

// beginAlike matches names against the parts of a glob, until either ends.
func beginAlike(glob, names []string) bool {
	for i := range min(len(glob), len(names)) {
		if ending, ok := strings.CutPrefix(glob[i], "*"); ok && !strings.ContainsAny(ending, wildcards) {
			if !strings.HasSuffix(names[i], ending) { // this is much faster than Match, and runs for every name
				return false
			}
		} else if ok, _ := filepath.Match(glob[i], names[i]); !ok { // a bad glob matches nothing
			return false
		}
	}
	return true
}

// Under reports whether a path is, or is inside, what a glob names from the project's top.
func Under(glob, path string) bool {
	parts, names := strings.Split(filepath.Clean(glob), "/"), strings.Split(path, "/")
	return len(names) >= len(parts) && beginAlike(parts, names)
}

// riskyInGit reports whether a file in a git directory is risky. The project's own config is not, because daily work
// rewrites it, and the git guard lets only harmless keys pass from a box.
func riskyInGit(dir, rest string) bool {
	ownConfig := dir == ".git" && rest == "config"
	return rest == "." || !ownConfig && ObeyedByGit(rest)
}

// ObeyedByGit reports whether a path in a git directory is a config, a hook, or a pointer to others.
func ObeyedByGit(rest string) bool {
	if namedAfterBranch := tree.Within("refs", rest) || tree.Within("logs", rest); namedAfterBranch {
		return false
	}
	switch filepath.Base(rest) {
	case "config", "config.worktree", "commondir":
		return true
	}
	return hasPart(rest, "hooks") && !strings.HasSuffix(rest, ".sample")
}

// WithTargets adds the targets of the risky links in a tree, since a tool that opens such a link runs what its target
// says.
func (r Risky) WithTargets(p *Project, root *tree.Node) Risky {
	const maxHops, maxTargets = 8, 256
	r.paths = slices.Clone(r.paths)
	for range maxHops {
		before := len(r.paths)
		for link, n := range root.Where(func(n *tree.Node) bool { return n.Is(tree.Link) && n.Recorded() }) {
			if !r.Matches(link) {
				continue
			}
			target := n.Target
			if !filepath.IsAbs(target) {
				target = filepath.Join(filepath.Dir(link), target)
			}
			if path, ok := p.Relative(target); ok && len(r.paths) < maxTargets && !slices.Contains(r.paths, path) {
				r.paths = append(r.paths, path)
			}
		}
		if len(r.paths) == before {
			break
		}
	}
	return r
}
