package gitguard

import (
	"path/filepath"
	"strconv"
	"strings"

	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// config checks a config file and the files that the user's settings include
// from it. It returns the settings of the file itself.
func (s *sweep) config(d dir, name string, depth int) []setting {
	now, changed := s.look(d, name)
	before := s.baseline[d.join(name)]
	switch {
	case !changed:
	case now.kind != file && now.kind != absent || before.kind != file && before.kind != absent:
		now = s.revert(d, name, now, "a config file was replaced")
	default:
		allowed := func(c setting) bool {
			return harmless(c) || c.key == "core.worktree" && depth == 0 && s.submoduleTree(d, c.value)
		}
		if text, keys := rewriteConfig(before.data, now.data, allowed); keys != nil {
			mode := now.mode
			if before.kind == file {
				mode = before.mode
			}
			now = s.replace(d, name, now, entry{file, mode, text}, "changed "+listKeys(keys))
		}
	}
	if now.kind == link {
		return s.configAt(from(d.path, now.data), depth+1)
	}
	if now.kind != file {
		return nil
	}
	settings, _ := parseConfig(now.data)
	for _, c := range settings {
		if section, _, name, _ := c.parts(); name == "path" && (section == "include" || section == "includeif") {
			s.configAt(from(d.path, s.expandHome(c.value)), depth+1)
		}
	}
	return settings
}

func (s *sweep) configAt(path string, depth int) []setting {
	if depth > maxIncludes || !s.first(path, "config") {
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
	if d.path == s.gitDir && tree != s.project || !strings.Contains(d.path, "/modules/") || !plainPath(value) ||
		strings.Contains(strings.ToLower(tree)+"/", "/.git/") || hostpath.Within(s.common, tree) && !hostpath.Within(s.common, s.project) {
		return false
	}
	top, err := openDir(tree)
	if err != nil {
		return missing(err) && hostpath.Within(s.project, tree)
	}
	defer top.close()
	dotGit, _ := top.read(".git")
	named, _ := parseGitFile(dotGit)
	return hostpath.Within(s.project, tree) || filepath.Clean(from(tree, named)) == d.path
}

// queueRemotes notes the local repositories that a push or fetch would use.
func (s *sweep) queueRemotes(settings []setting, base string) {
	named := map[string]bool{".": true}
	for _, c := range settings {
		if section, remote, name, _ := c.parts(); section == "remote" && name == "url" {
			named[remote] = true
		}
	}
	for _, c := range settings {
		section, _, name, _ := c.parts()
		isURL := section == "remote" && (name == "url" || name == "pushurl")
		// Git takes a name that no remote has for a path.
		isName := c.key == "remote.pushdefault" || section == "branch" && (name == "remote" || name == "pushremote")
		if path, local := localPath(c.value); local && (isURL || isName && !named[c.value]) {
			if path = strings.TrimRight(from(base, s.expandHome(path)), "/"); s.first(path, "remote") {
				s.remotes = append(s.remotes, path)
			}
		}
	}
}

func listKeys(keys []string) string {
	const shown = 8
	list := strings.Join(keys[:min(len(keys), shown)], ", ")
	if len(keys) > shown {
		list += " and " + strconv.Itoa(len(keys)-shown) + " more"
	}
	return list
}
