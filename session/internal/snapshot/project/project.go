// Package project opens the folder that is recorded, and knows what the paths in it mean to git and other host tools.
package project

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// ErrChanged means that a name no longer leads to what it led to a moment ago.
var ErrChanged = errors.New("it changed meanwhile")

// A Project is a folder that has snapshots.
type Project struct {
	Path   string // real and clean
	GitDir bool   // it is the git directory of a project that lies elsewhere
}

// Open refuses links, because a box in a parent folder could have put one in place of the project.
func (p *Project) Open() (int, error) {
	fd, err := safefs.Open(safefs.Cwd, p.Path, safefs.AsFolder)
	if err != nil {
		return -1, fmt.Errorf("cannot open the project %q: %w", p.Path, err)
	}
	return fd, nil
}

// OpenFile opens a regular file. It takes one name at a time, since a path may exceed PATH_MAX.
func OpenFile(root int, path string) (*os.File, error) {
	first, rest, deeper := strings.Cut(path, "/")
	if deeper {
		dir, err := safefs.Open(root, first, safefs.AsFolder)
		if err != nil {
			return nil, err
		}
		defer unix.Close(dir)
		return OpenFile(dir, rest)
	}
	fd, err := safefs.Open(root, first, safefs.ForReading)
	if err != nil {
		return nil, err
	}
	if _, err := StatAs(fd, tree.File); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), strconv.Quote(first)), nil
}

// StatAs is fstat that gives ErrChanged if what was opened is of another kind.
func StatAs(fd int, kind tree.Kind) (st unix.Stat_t, err error) {
	err = unix.Fstat(fd, &st)
	if err == nil && tree.MetaOf(&st).Kind() != kind {
		err = ErrChanged
	}
	return st, err
}

// Relative turns a path that is absolute or relative to the project into a clean one inside it.
func (p *Project) Relative(path string) (string, bool) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(p.Path, path)
	}
	path, err := filepath.Rel(p.Path, path)
	return path, err == nil && filepath.IsLocal(path)
}

// Inside returns those of the paths that are in the project, relative to it.
func (p *Project) Inside(all []string) (paths []string) {
	for _, path := range all {
		if path, ok := p.Relative(path); ok {
			paths = append(paths, path)
		}
	}
	return paths
}

// GitPath spells a path so that the rules for .git apply to all of a git directory's store.
func (p *Project) GitPath(path string) string {
	if p.GitDir {
		return filepath.Join(".git", path)
	}
	return path
}

// IsGitObject reports a loose object or a part of a pack.
func IsGitObject(gitPath string) bool {
	dir := filepath.Dir(gitPath)
	name := filepath.Base(dir)
	return strings.HasSuffix(filepath.Dir(dir), "/objects") && (name == "pack" || len(name) == 2) && InGit(dir)
}

// InGit reports whether a path is, or is inside, a .git.
func InGit(path string) bool { return hasPart(path, ".git") }

// SplitGit cuts a path after its first ".git". The rest is "." for that folder or file itself.
func SplitGit(path string) (dir, rest string, ok bool) {
	i := strings.Index("/"+path+"/", "/.git/")
	if i < 0 {
		return "", "", false
	}
	dir = path[:i+len(".git")]
	return dir, filepath.Clean("." + path[len(dir):]), true
}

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
