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
	now, changed := s.compare(d, name)
	before := s.baseline[d.join(name)]
	switch {
	case !changed:
	case !now.fileOrAbsent() || !before.fileOrAbsent():
		now = s.revert(d, name, now, "a config file was replaced")
	default:
		allowed := func(c gitconfig.Setting) bool {
			return harmless(c) || c.Key == "core.worktree" && depth == 0 && s.submoduleTree(d, c.Value)
		}
		if text, keys := rewriteConfig(before.data, now.data, allowed); keys != nil {
			mode := now.mode
			if before.kind == file {
				mode = before.mode
			}
			now = s.replace(d, name, now, entry{file, mode, text}, "changed "+words.First(8, keys))
		}
	}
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
	top, err := openDir(tree)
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
