package gitguard

import (
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/words"
)

// config checks a config file and the files that the user's settings include
// from it. It returns the settings of the file itself.
func (s *sweep) config(d dir, name string, depth int) []gitconfig.Setting {
	now := s.repairConfig(d, name, depth, false)
	if now.kind == link {
		return s.configAt(from(d.path, now.data), depth+1)
	}
	if now.kind != file {
		return nil
	}
	settings, _ := gitconfig.Parse(now.data)
	for _, c := range settings {
		if c.IsInclude() {
			s.configAt(from(d.path, s.expandHome(c.Value)), depth+1)
		}
	}
	return settings
}

// repairConfig returns what a config file holds once it has only allowed changes.
func (s *sweep) repairConfig(d dir, name string, depth int, locked bool) entry {
	now, changed := s.compare(d, name)
	before := s.baseline[d.join(name)]
	if !changed {
		return now
	}
	if !now.fileOrAbsent() || !before.fileOrAbsent() {
		return s.revert(d, name, now, "a config file was replaced")
	}
	own := movedOrDeleted(before.data, now.data)
	text, keys := rewriteConfig(before.data, now.data, func(c gitconfig.Setting) bool {
		switch {
		case harmless(c) || own(c):
			return true
		case isModulePath(c):
			return depth == 0 && s.beneathModules(d, c.Value)
		}
		return c.Key == "core.worktree" && depth == 0 && s.submoduleTree(d, c.Value)
	})
	if keys == nil {
		return now
	}
	if s.repairs() && !locked {
		defer d.lock(name, s.waitUntil())()
		return s.repairConfig(d, name, depth, true) // git may have written it meanwhile
	}
	mode := now.mode
	if before.kind == file {
		mode = before.mode
	}
	return s.replace(d, name, change{rejected: now, keys: keys}, entry{file, mode, text}, "changed "+words.First(8, keys))
}

// isModulePath is true of the key that extensions.submodulePathConfig brings.
func isModulePath(c gitconfig.Setting) bool {
	section, _, name, hasSub := c.Parts()
	return section == "submodule" && hasSub && name == "gitdir"
}

// beneathModules allows the places where git itself puts a submodule's git directory.
func (s *sweep) beneathModules(d dir, value string) bool {
	if !plainPath(value) || !filepath.IsAbs(value) && (filepath.Base(d.path) != ".git" || !strings.HasPrefix(value, ".git/")) {
		return false // a relative path starts at the top of whichever worktree is in use
	}
	rest, ok := strings.CutPrefix(filepath.Clean(from(filepath.Dir(d.path), value)), d.path+"/")
	return ok && (strings.HasPrefix(rest, "modules/") || strings.HasPrefix(rest, "worktrees/") && strings.Contains(rest, "/modules/"))
}

func (s *sweep) configAt(path string, depth int) []gitconfig.Setting {
	if depth > gitconfig.MaxIncludeDepth || !s.firstVisit(path, "config") {
		return nil
	}
	d, name, ok := s.parent(path)
	if !ok {
		return nil
	}
	defer d.close()
	return s.config(d, name, depth)
}

// submoduleTree allows the core.worktree that git gives a submodule. Any other
// would have the host's git check files out wherever the box chose.
func (s *sweep) submoduleTree(d dir, value string) bool {
	tree := filepath.Clean(from(d.path, value))
	switch {
	case !strings.Contains(d.path, "/modules/") || !plainPath(value):
		return false
	case d.path == s.gitDir && tree != s.project:
		return false // the project's own repository keeps its worktree
	case strings.Contains(strings.ToLower(tree)+"/", "/.git/"):
		return false // a checkout there could write hooks
	case hostpath.Within(s.common, tree) && !hostpath.Within(s.common, s.project):
		return false // so could one in a git directory of another name
	}
	top, err := s.anchors.openDir(tree)
	if err != nil {
		return safefs.Missing(err) && hostpath.Within(s.project, tree)
	}
	defer top.close()
	dotGit, _ := top.read(".git")
	named, _ := parseGitFile(dotGit)
	return hostpath.Within(s.project, tree) || filepath.Clean(from(tree, named)) == d.path
}

// queueRemotes notes the local repositories that a push or fetch would use.
func (s *sweep) queueRemotes(settings []gitconfig.Setting, base string) {
	named := map[string]bool{".": true}
	for _, c := range settings {
		if section, remote, name, _ := c.Parts(); section == "remote" && name == "url" {
			named[remote] = true
		}
	}
	for _, c := range settings {
		section, _, name, _ := c.Parts()
		isURL := section == "remote" && (name == "url" || name == "pushurl")
		// Git takes a name that no remote has for a path.
		isName := c.Key == "remote.pushdefault" || section == "branch" && (name == "remote" || name == "pushremote")
		if path, local := localPath(c.Value); local && (isURL || isName && !named[c.Value]) {
			if path = strings.TrimRight(from(base, s.expandHome(path)), "/"); s.firstVisit(path, "remote") {
				s.remotes = append(s.remotes, path)
			}
		}
	}
}
