package gitguard

import (
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// UsualCommonDir is what git writes to a worktree's commondir file.
const UsualCommonDir = "../..\n"

// gitDir is a git directory that a sweep has checked.
type gitDir struct {
	path     string
	hashSize int // bytes in an object name
}

// isWorktreeRecord reports whether a git directory lies where a linked worktree's does.
func isWorktreeRecord(path string) bool { return filepath.Base(filepath.Dir(path)) == "worktrees" }

// gitDirAt checks the git directory at path. It returns nil if there is none.
func (s *sweep) gitDirAt(path string) *gitDir {
	if g := s.gitDirs[path]; g != nil || path == "" {
		return g
	}
	d, ok := s.open(path)
	if !ok {
		return nil
	}
	defer d.close()
	known := d.path == s.common || s.baseline[d.join("HEAD")].kind != absent
	if !known && !d.mayBeGitDir() {
		return nil
	}
	return s.check(d)
}

// check visits everything in a git directory that can make git run a command.
func (s *sweep) check(d dir) *gitDir {
	if g := s.gitDirs[d.path]; g != nil {
		return g
	}
	g := &gitDir{path: d.path, hashSize: 20}
	s.gitDirs[d.path] = g
	if s.purpose == recording && s.guards(d.path) {
		s.baseline[d.path] = entry{kind: folder}
	}

	settings := s.config(d, "config", 0)
	if gitconfig.Last(settings, "extensions.objectformat") == "sha256" && gitconfig.Last(settings, "core.repositoryformatversion") != "" {
		g.hashSize = 32
	}
	settings = append(settings, s.config(d, "config.worktree", 0)...)
	if common := s.commonDir(d); common != nil {
		g.hashSize = common.hashSize
	}
	if s.guards(d.path) {
		s.head(d)
		s.revertChangesIn(d, "hooks", "a hook")
		s.revertChangesIn(d, "remotes", "a remote in git's old format")
		s.revertChangesIn(d, "branches", "a remote in git's old format")
		if s.purpose != watching {
			s.sequences(d)
		}
	}

	trees := s.treesOf(d, settings)
	s.queueRemotes(settings, append(trees, d.path)[0])
	if d.path == s.common || d.path == s.gitDir {
		s.queueRemotes(settings, s.project) // a relative URL starts at the worktree in use
	}
	for _, tree := range trees {
		s.worktree(tree)
		s.index(g, tree)
	}
	for _, c := range settings {
		if isModulePath(c) {
			s.gitDirAt(from(append(trees, d.path)[0], c.Value))
		}
	}
	for _, name := range [...]string{"worktrees", "modules"} {
		if sub, ok := s.child(d, name); ok {
			s.gitDirsBeneath(sub)
		}
	}
	return g
}

// commonDir checks the file that makes git take config and hooks from another
// folder, and then that folder.
func (s *sweep) commonDir(d dir) *gitDir {
	now, changed := s.compare(d, "commondir")
	standard := isWorktreeRecord(d.path) && now.kind == file && (now.data == UsualCommonDir || now.data == "")
	if changed && !standard {
		now = s.revert(d, "commondir", now, "it would lead git to another config and other hooks")
	}
	named, ok := parsePointer(now.data)
	if now.kind != file || !ok {
		return nil
	}
	common, ok := s.open(from(d.path, named))
	if !ok {
		return nil
	}
	defer common.close()
	return s.check(common)
}

// head repairs a HEAD that would make git pass over this repository.
func (s *sweep) head(d dir) {
	now, changed := s.compare(d, "HEAD")
	if changed && s.purpose != watching && !validHead(now) && validHead(s.baseline[d.join("HEAD")]) {
		s.revert(d, "HEAD", now, "git would no longer recognise the repository")
	}
}

// revertChangesIn lets nothing in a folder change, except git's sample hooks.
func (s *sweep) revertChangesIn(d dir, name, what string) {
	if !s.guards(d.join(name)) {
		return
	}
	now, changed := s.compare(d, name)
	if changed && (now.kind == link || s.baseline[d.join(name)].kind == link) {
		now = s.revert(d, name, now, what)
	}
	if now.kind != folder {
		return
	}
	sub, ok := s.open(d.join(name))
	if !ok {
		return
	}
	defer sub.close()
	hooks := name == "hooks"
	for _, name := range s.list(sub) {
		sample := hooks && strings.HasSuffix(name, ".sample")
		byGuard := strings.Contains(name, rejectedMark) || strings.HasPrefix(name, safefs.TempPrefix)
		if !sample && !byGuard {
			s.revertIfChanged(sub, name, what)
		}
	}
	for _, name := range s.recordedIn(sub.path) {
		if !sub.has(name) {
			s.revertIfChanged(sub, name, what+" was removed")
		}
	}
}

// treesOf returns the worktrees that a git directory names as its own.
func (s *sweep) treesOf(d dir, settings []gitconfig.Setting) (trees []string) {
	if filepath.Base(d.path) == ".git" {
		trees = append(trees, filepath.Dir(d.path))
	}
	if isWorktreeRecord(d.path) {
		s.look(d.join("gitdir"))
		back, ok := s.anchors.readPointer(d.path, "gitdir")
		own := filepath.Join(s.project, ".git")
		if d.path == s.gitDir && (s.purpose == recording || back != own && back != s.anchors.current(own)) {
			s.revertIfChanged(d, "gitdir", "it ties the project to its repository")
		} else if ok {
			trees = append(trees, filepath.Dir(back))
		}
	}
	for _, setting := range settings {
		if setting.Key == "core.worktree" {
			trees = append(trees, filepath.Clean(from(d.path, setting.Value)))
		}
	}
	return trees
}

// gitDirsBeneath checks the git directories under d, and closes it. They lie at
// any depth, since a submodule's name may hold slashes.
func (s *sweep) gitDirsBeneath(d dir) {
	defer d.close()
	if !s.firstVisit(d.path, "beneath") {
		return
	}
	for _, name := range s.list(d) {
		if hostpath.WithinAny(s.readOnly, d.join(name)) && !hostpath.WithinAny(s.readOnly, d.path) {
			continue // another worktree's, out of the box's reach
		}
		sub, ok := s.child(d, name)
		if !ok {
			continue
		}
		if sub.mayBeGitDir() {
			s.check(sub)
			// Git refuses one git directory inside another, but a box could
			// hide one behind a folder that only looks like one.
			if sub.isGitDir() {
				sub.close()
				continue
			}
		}
		s.gitDirsBeneath(sub)
	}
}
