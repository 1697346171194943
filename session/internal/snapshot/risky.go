package snapshot

import (
	"path/filepath"
	"slices"
	"strings"
)

// riskyPaths are the files and folders that make a host tool run commands, beyond those known by name.
type riskyPaths []string

// inProject returns those of the paths that are in the project, relative to it.
func (s *Store) inProject(all []string) (paths []string) {
	for _, path := range all {
		if path, ok := relative(s.project, path); ok {
			paths = append(paths, path)
		}
	}
	return paths
}

// relative turns a path that is absolute or relative to the project into a clean one inside it.
func relative(project, path string) (string, bool) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(project, path)
	}
	path, err := filepath.Rel(project, path)
	return path, err == nil && filepath.IsLocal(path)
}

// matches reports whether a file or link is risky. A link counts if it stands where a folder on the way would.
func (r riskyPaths) matches(path string) bool {
	if slices.ContainsFunc(r, func(p string) bool { return within(p, path) || within(path, p) }) {
		return true
	}
	if dir, rest, ok := splitGit(path); ok {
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
	return parent == ".claude" && strings.HasPrefix(name, "settings") && strings.HasSuffix(name, ".json") ||
		hasStep(path, ".opencode") || hasStep(path, ".codex")
}

// riskyInGit judges a file in a git directory. The project's own config is not on the list:
// daily work rewrites it, and the git guard reads it key by key.
func riskyInGit(dir, rest string) bool {
	if within("refs", rest) || within("logs", rest) || dir == ".git" && rest == "config" {
		return false
	}
	switch filepath.Base(rest) {
	case ".", "config", "config.worktree", "commondir":
		return true
	}
	return hasStep(rest, "hooks") && !strings.HasSuffix(rest, ".sample")
}

// guards reports whether a folder must be recorded even if it claims to be a cache.
func (r riskyPaths) guards(dir string) bool {
	return inGit(dir) || r.matches(dir) && filepath.Base(dir) != "node_modules"
}

// withTargets adds what risky links lead to, since a tool that opens the link runs what the target says.
func (r riskyPaths) withTargets(project string, links map[string]string) riskyPaths {
	const maxHops, maxTargets = 8, 256
	all := slices.Clone(r)
	for range maxHops {
		before := len(all)
		for link, target := range links {
			if !all.matches(link) {
				continue
			}
			if !filepath.IsAbs(target) {
				target = filepath.Join(filepath.Dir(link), target)
			}
			if path, ok := relative(project, target); ok && len(all) < maxTargets && !slices.Contains(all, path) {
				all = append(all, path)
			}
		}
		if len(all) == before {
			break
		}
	}
	return all
}

func hasStep(path, name string) bool { return strings.Contains("/"+path+"/", "/"+name+"/") }

func inGit(path string) bool { return hasStep(path, ".git") }

// splitGit cuts a path after its first ".git". The rest is "." for that folder or file itself.
func splitGit(path string) (dir, rest string, ok bool) {
	i := strings.Index("/"+path+"/", "/.git/")
	if i < 0 {
		return "", "", false
	}
	dir = path[:i+len(".git")]
	return dir, filepath.Clean("." + path[len(dir):]), true
}
