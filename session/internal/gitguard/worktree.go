package gitguard

import (
	"errors"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// worktree queues a folder for checkTree. With recursion, a box could chain
// repositories until the sweep ran out of descriptors.
func (s *sweep) worktree(path string) {
	if s.touches(path) && s.firstVisit(path, "") {
		s.queue = append(s.queue, path)
	}
}

// checkTree checks the repository that git finds when it starts in path.
func (s *sweep) checkTree(path string) {
	d, ok := s.open(path)
	if !ok {
		return
	}
	defer d.close()
	if target := s.dotGit(d, ".git"); target != "" {
		s.index(s.gitDirAt(target), d.path)
	}

	// If .git is missing or broken, git tries the folder itself as a bare
	// repository, whose config can then claim a worktree.
	if s.guards(d.path) && d.mayBeGitDir() {
		wasBare := s.baseline[d.path].kind == folder && s.baseline[d.join("HEAD")].kind != absent
		if s.purpose == recording || wasBare {
			s.gitDirAt(d.path)
		} else {
			s.reject(d, "HEAD", "it makes the folder a bare repository")
		}
	}
}

// firstVisit reports whether this is the sweep's first visit to a pair of paths.
func (s *sweep) firstVisit(tree, gitDir string) bool {
	key := [2]string{tree, gitDir}
	seen := s.trees[key]
	s.trees[key] = true
	return !seen
}

// dotGit checks a name that is a git directory or points at one, and returns
// the path of that directory.
func (s *sweep) dotGit(d dir, name string) string {
	now, changed := s.compare(d, name)
	if changed && !s.mayBecome(d, name, now) {
		now = s.revert(d, name, now, "it would lead git to another repository")
	}
	if now.kind == folder || now.kind == link {
		return d.join(name)
	}
	if named, ok := parseGitFile(now); ok {
		return from(d.path, named)
	}
	return ""
}

// mayBecome allows what git init, submodule and worktree do to a .git: its
// target must be where the guard can check it. The project's own stays as it is.
func (s *sweep) mayBecome(d dir, name string, now entry) bool {
	if before := s.baseline[d.join(name)]; d.path == s.project && before.kind != absent && before.kind != folder {
		return false
	}
	if named, ok := parseGitFile(now); ok {
		target := filepath.Clean(from(d.path, named))
		guarded := hostpath.Within(s.project, target) || hostpath.Within(s.common, target)
		// A worktree made in a fork names its record by the box's path. On the host that must lead nowhere.
		ofFork := s.shownAt != "" && filepath.Dir(target) == s.shownAt+"/.git/worktrees" && safefs.Missing(unix.Access(target, unix.F_OK))
		return (guarded || ofFork) && plainPath(named) && !tooDeep(target)
	}
	return now.kind == folder || now.kind == absent || now.kind == file && now.data == ""
}

// index checks the repositories that `git status` in tree would enter.
func (s *sweep) index(g *gitDir, tree string) {
	if g == nil || !s.touches(tree) || !s.firstVisit(tree, g.path) {
		return
	}
	d, ok := s.open(g.path)
	if !ok {
		return
	}
	defer d.close()
	s.look(d.join("index"))
	st, err := d.stat("index")
	if safefs.Missing(err) {
		return
	}
	nested, err := s.indexes.nested(d, &st, g.hashSize)
	for _, name := range nested {
		if tooDeep(tree + "/" + name) {
			err = errIndex
		}
	}
	if err != nil {
		s.badIndex(d, &st, err)
		return
	}
	for _, name := range nested {
		path := filepath.Join(tree, name)
		switch {
		case !s.touches(path):
		case strings.HasSuffix(name, "/"):
			s.search(path)
		case !safefs.Missing(s.lstat(path+"/.git", &st)):
			s.worktree(path)
		}
	}
}

// badIndex sets aside an index that the box changed and the guard cannot read,
// because git might.
func (s *sweep) badIndex(d dir, st *unix.Stat_t, err error) {
	path := d.join("index")
	switch {
	case !s.guards(path):
	case s.purpose == recording:
		s.baseline[path] = entry{kind: opaque, data: stamp(st)}
	case s.purpose == watching || s.baseline[path].data == stamp(st):
	case errors.Is(err, errIndex) || unreadable(err) || safefs.Missing(err) || st.Mode&unix.S_IFMT != unix.S_IFREG:
		s.reject(d, "index", "the index cannot be checked for nested repositories (git reset makes a new one)")
	default:
		s.fail(pathError("read", path, err))
	}
}

// search looks for repositories beneath a folder that a sparse index leaves
// out. If the folder exists, git takes its gitlinks from the object store.
func (s *sweep) search(path string) {
	var st unix.Stat_t
	if s.lstat(path, &st) == nil && st.Mode&unix.S_IFMT != unix.S_IFDIR {
		return
	}
	d, ok := s.open(path)
	if !ok {
		return
	}
	defer d.close()
	if d.has(".git") {
		s.worktree(d.path)
	}
	for _, name := range s.list(d) {
		switch {
		case name == ".git" || !d.isFolder(name):
		case !tooDeep(d.join(name)):
			s.search(d.join(name))
		case s.guards(d.path):
			s.reject(d, name, "folders nested too deep to check")
		}
	}
}

// remote checks each repository that git would try for a local URL.
func (s *sweep) remote(path string) {
	for _, candidate := range [...]string{path + "/.git", path, path + ".git/.git", path + ".git"} {
		var st unix.Stat_t
		if safefs.Missing(s.lstat(candidate, &st)) {
			continue
		}
		if d, name, ok := s.parent(candidate); ok {
			if e, _ := d.read(name); e.kind != file || strings.HasPrefix(e.data, "gitdir: ") { // else it is a bundle
				if e.kind != opaque && s.guards(d.join(name)) {
					s.gitDirAt(s.dotGit(d, name))
				} else if e.kind == link {
					s.gitDirAt(d.join(name))
				}
			}
			d.close()
		}
	}
}
