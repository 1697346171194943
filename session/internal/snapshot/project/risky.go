package project

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// Risky lists the files and folders that make a host tool run commands, beyond those known by name.
type Risky []string

// Matches reports whether a file or link is risky. A link counts if it stands where a folder on the way would.
func (r Risky) Matches(path string) bool {
	if slices.ContainsFunc(r, func(p string) bool { return tree.Within(p, path) || tree.Within(path, p) }) {
		return true
	}
	if dir, rest, ok := SplitGit(path); ok {
		return riskyInGit(dir, rest)
	}
	parent, name := filepath.Base(filepath.Dir(path)), filepath.Base(path)
	switch name {
	case ".mcp.json", "opencode.json", "opencode.jsonc", ".envrc", ".claude", ".gemini", ".cursor", ".vscode":
		return true
	}
	switch parent + "/" + name {
	case ".gemini/settings.json", ".cursor/hooks.json", ".cursor/mcp.json", ".cursor/worktrees.json", ".vscode/tasks.json":
		return true
	}
	isSettings := strings.HasPrefix(name, "settings") && strings.HasSuffix(name, ".json")
	if parent == ".claude" && isSettings {
		return true
	}
	return hasPart(path, ".opencode") || hasPart(path, ".codex")
}

// riskyInGit judges a file in a git directory. The project's own config is not on the list:
// daily work rewrites it, and the git guard reads it key by key.
func riskyInGit(dir, rest string) bool {
	namedAfterBranch := tree.Within("refs", rest) || tree.Within("logs", rest)
	ownConfig := dir == ".git" && rest == "config"
	if namedAfterBranch || ownConfig {
		return false
	}
	switch filepath.Base(rest) {
	case ".", "config", "config.worktree", "commondir":
		return true
	}
	return hasPart(rest, "hooks") && !strings.HasSuffix(rest, ".sample")
}

// Guards reports whether a folder must be recorded even if it claims to be a cache.
func (r Risky) Guards(dir string) bool {
	return InGit(dir) || r.Matches(dir) && filepath.Base(dir) != "node_modules"
}

// WithTargets adds what risky links lead to, since a tool that opens the link runs what the target says.
func (r Risky) WithTargets(p *Project, links map[string]string) Risky {
	const maxHops, maxTargets = 8, 256
	all := slices.Clone(r)
	for range maxHops {
		before := len(all)
		for link, target := range links {
			if !all.Matches(link) {
				continue
			}
			if !filepath.IsAbs(target) {
				target = filepath.Join(filepath.Dir(link), target)
			}
			if path, ok := p.Relative(target); ok && len(all) < maxTargets && !slices.Contains(all, path) {
				all = append(all, path)
			}
		}
		if len(all) == before {
			break
		}
	}
	return all
}

func hasPart(path, name string) bool { return strings.Contains("/"+path+"/", "/"+name+"/") }
