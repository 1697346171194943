package project

import (
	_ "embed"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

//go:embed runs-commands.txt
var commonGlobs string

// Risky knows the files and folders that make a host tool run commands.
type Risky struct {
	paths    []string
	byName   map[string][][]string // the parts of the globs that begin with a plain name
	wildcard [][]string            // and of the others
}

// NewRisky adds to the common list some globs, and some paths that are relative to the project.
func NewRisky(globs, paths []string) Risky {
	r := Risky{paths: paths, byName: map[string][][]string{}}
	for line := range strings.Lines(commonGlobs) {
		line, _, _ = strings.Cut(line, "#")
		globs = append(slices.Clip(globs), strings.Fields(line)...)
	}
	for _, glob := range globs {
		parts := strings.Split(filepath.Clean(glob), "/")
		if strings.ContainsAny(parts[0], `*?[\`) {
			r.wildcard = append(r.wildcard, parts)
		} else {
			r.byName[parts[0]] = append(r.byName[parts[0]], parts)
		}
	}
	return r
}

// Matches reports whether a file or link is risky. A link counts if it stands where a folder on the way would.
func (r Risky) Matches(path string) bool {
	if slices.ContainsFunc(r.paths, func(p string) bool { return tree.Within(p, path) || tree.Within(path, p) }) {
		return true
	}
	if dir, rest, ok := SplitGit(path); ok {
		return riskyInGit(dir, rest)
	}
	for names := strings.Split(path, "/"); len(names) > 0; names = names[1:] {
		matches := func(glob []string) bool { return beginAlike(glob, names) }
		if slices.ContainsFunc(r.byName[names[0]], matches) || slices.ContainsFunc(r.wildcard, matches) {
			return true
		}
	}
	return false
}

// beginAlike matches names against the parts of a glob, until either ends.
func beginAlike(glob, names []string) bool {
	for i := range min(len(glob), len(names)) {
		if ok, _ := filepath.Match(glob[i], names[i]); !ok { // a bad glob matches nothing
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

// riskyInGit judges a file in a git directory. The project's own config is not on the list:
// daily work rewrites it, and only harmless keys pass from a box.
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

// WithTargets adds what risky links lead to, since a tool that opens the link runs what the target says.
func (r Risky) WithTargets(p *Project, links map[string]string) Risky {
	const maxHops, maxTargets = 8, 256
	r.paths = slices.Clone(r.paths)
	for range maxHops {
		before := len(r.paths)
		for link, target := range links {
			if !r.Matches(link) {
				continue
			}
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
