package record

import (
	"io"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

const (
	maxGitObject = 4 << 30 // a repository is useless without its objects, so they have a limit of their own
	rescueSize   = 1 << 30 // bytes of oversized files that one undo stores before it replaces them

	clockTick = 10 * time.Millisecond // how far a file's times can lag behind the clock
)

// mayBeRebuildable reports whether a folder can be left out for its name or for a marker in it.
func (w *Walker) mayBeRebuildable(at place) bool {
	if at.depth == 0 || at.replacesFile || at.inGit || w.tracked[at.path] {
		return false
	}
	if slices.ContainsFunc(w.Include, func(glob string) bool { return includes(glob, at.path) }) {
		return false
	}
	// The names that are usual spare a start the reading of every profile.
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

var usualCaches = []string{"node_modules", ".venv", "venv", "target", ".pytest_cache", ".mypy_cache", ".ruff_cache"}

// foundTracked reports whether the walk left out a folder with files that git tracks. The next walk will not.
func (w *Walker) foundTracked() (found bool) {
	if w.purpose != ToRecord || w.Tracked == nil {
		return false
	}
	var folders []string
	for _, o := range w.LeftOut {
		if o.Reason == tree.Rebuildable {
			folders = append(folders, o.Path)
		}
	}
	for _, path := range w.Tracked(folders) {
		w.tracked[path], found = true, true
	}
	return found
}

// checkReplaced notes a left-out folder that was emptied or made anew. File systems reuse an inode's number at
// once, so it also looks for any name in the folder that is older than the session.
func (w *Walker) checkReplaced(parent int, n, old *tree.Node, at place) {
	if old.LeftOut != tree.Rebuildable || !n.IsDir() {
		return
	}
	fd, st, err := openAs(parent, new(*n), safefs.ForListing)
	if err != nil {
		return
	}
	defer unix.Close(fd)
	began := max(w.Since.Add(-clockTick).UnixNano(), old.Ctime)
	isOld := func(name string) bool {
		var st unix.Stat_t
		return unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW) == nil && st.Ctim.Nano() <= began
	}
	if st.Ctim.Nano() == old.Ctime || old.Ctime == 0 && isOld(".") {
		return
	}
	names, _ := safefs.List(fd)
	if old.Inode != 0 && old.Inode != st.Ino || !slices.ContainsFunc(names, isOld) {
		w.mu.Lock()
		w.Replaced[at.path] = true
		w.mu.Unlock()
	}
}

// marked reports whether a folder is a cache or a virtual environment. A box could plant a marker to get a folder
// out of the record, so in a folder that was recorded only a marker made since the last session counts.
func (w *Walker) marked(dir int, names []string, old *tree.Node) bool {
	for _, marker := range [...]string{"CACHEDIR.TAG", "pyvenv.cfg"} {
		if _, found := slices.BinarySearch(names, marker); !found {
			continue
		}
		var st unix.Stat_t
		err := unix.Fstatat(dir, marker, &st, unix.AT_SYMLINK_NOFOLLOW)
		isFile := err == nil && st.Mode&unix.S_IFMT == unix.S_IFREG
		mayBePlanted := old.Recorded() && st.Ctim.Nano() <= w.MarkersAfter
		if !isFile || mayBePlanted {
			continue
		}
		if marker == "CACHEDIR.TAG" && hasSignature(dir, marker) || marker == "pyvenv.cfg" && onlyEnvironment(names) {
			return true
		}
	}
	return false
}

func hasSignature(dir int, name string) bool {
	const signature = "Signature: 8a477f597d28d172789f06886806bc55"
	f, err := project.OpenFile(dir, name)
	if err != nil {
		return false
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, int64(len(signature))))
	return string(start) == signature
}

// onlyEnvironment is false for a folder of sources in which someone ran "python -m venv .".
func onlyEnvironment(names []string) bool {
	usual := []string{"pyvenv.cfg", "bin", "etc", "include", "lib", "lib64", "man", "share", ".gitignore", ".lock"}
	return !slices.ContainsFunc(names, func(name string) bool { return !slices.Contains(usual, name) })
}

// fits reports whether a file is small enough to be recorded. One that grew past the limit since the session's
// start has to make way for its old version, so undo stores it if it can.
func (w *Walker) fits(size int64, old *tree.Node, at place) bool {
	switch {
	case size <= w.MaxFileSize:
		return true
	case size <= maxGitObject && project.IsGitObject(w.Project.GitPath(at.path)):
		return true
	case w.purpose == ToRecord || old == nil && !at.replacesFile:
		return false
	case old.HasContent() && size == old.Size:
		return true
	case w.purpose == ToFollow:
		return false
	}
	return size <= rescueSize && w.rescued.Add(size) <= rescueSize
}
