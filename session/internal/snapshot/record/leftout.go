package record

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// The user's limit does not apply to a repository's files up to these sizes, since it is useless without them.
const (
	maxGitFile   = 100 << 20
	maxGitObject = 4 << 30
)

// isCache reports whether a folder is left out as a cache. A box could add a CACHEDIR.TAG to get a folder out of the
// snapshots. So in a folder that the old tree records, only a tag that was made after the last session counts.
func (w *Walker) isCache(dir int, names []string, old *tree.Node, at place) bool {
	const tag, signature = "CACHEDIR.TAG", "Signature: 8a477f597d28d172789f06886806bc55"
	if _, found := slices.BinarySearch(names, tag); !found || at.depth == 0 || at.replacesFile || at.inGit || w.tracked[at.path] {
		return false
	}
	// Some tools tag a virtual environment, but it holds programs that the user runs, and nothing builds it again by itself.
	if slices.Contains(names, "pyvenv.cfg") {
		return false
	}
	var st unix.Stat_t
	if unix.Fstatat(dir, tag, &st, unix.AT_SYMLINK_NOFOLLOW) != nil || old.Recorded() && st.Ctim.Nano() <= w.MarkersAfter {
		return false
	}
	start, _ := project.ReadFile(dir, tag, int64(len(signature))) // a tag that cannot be read does not count
	if string(start) != signature || slices.ContainsFunc(w.Include, func(glob string) bool { return includes(glob, at.path) }) {
		return false
	}
	// Risky reads every profile, which a start can skip for the usual names.
	return slices.Contains(usualCaches, filepath.Base(at.path)) || !w.Risky().Matches(at.path)
}

// includes matches a path or a folder above it. As in .gitignore, a glob without a slash in it matches at any depth.
func includes(glob, path string) bool {
	glob, anyDepth := strings.CutPrefix(strings.TrimSuffix(glob, "/"), "**/")
	anyDepth = anyDepth || !strings.Contains(glob, "/")
	for deeper := true; deeper; _, path, deeper = strings.Cut(path, "/") {
		if matched := project.Under(strings.TrimPrefix(glob, "/"), path); matched || !anyDepth {
			return matched
		}
	}
	return false
}

var usualCaches = []string{"target", ".pytest_cache", ".mypy_cache", ".ruff_cache"}

// foundTracked reports whether a tree leaves out, as a cache, a folder in which git tracks files. It notes those
// folders, so that the next try records them.
func (w *Walker) foundTracked(root *tree.Node) (found bool) {
	if w.purpose != ToStart || w.Tracked == nil {
		return false
	}
	var folders []string
	for path := range root.Where((*tree.Node).IsCache) {
		folders = append(folders, path)
	}
	for _, path := range w.Tracked(folders) {
		w.tracked[path], found = true, true
	}
	return found
}

// isGitFile reports whether a file belongs to git, and so is never left out for its size. What is left out is read-only in
// the box, and git cannot work with a read-only index.
func isGitFile(size int64, at place) bool { return at.inGit && size <= maxGitFile }

// fits reports whether the user's limit on size lets a file be recorded. A file that has grown past the limit during a
// session is recorded all the same, since an undo must back it up before it restores the old version.
func (w *Walker) fits(size int64, old *tree.Node, at place) bool {
	return w.MaxFileSize == 0 || size <= w.MaxFileSize || isGitFile(size, at) || w.purpose != ToStart && (old != nil || at.replacesFile) ||
		size <= maxGitObject && project.IsGitObject(w.Project.GitPath(at.path))
}
