package private

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// onHost returns the host's path for one that the box has.
func (s Session) onHost(path string) string {
	if hostpath.Within(s.Project, path) {
		return s.Files + path[len(s.Project):]
	}
	return path
}

// treeOf returns the host's folder that the file gitdir of a worktree's record names, or "".
func (s Session) treeOf(record, gitdir string) string {
	path := strings.TrimSuffix(gitdir, "\n")
	if path != filepath.Clean(path) || filepath.Base(path) != ".git" {
		return "" // after a link, ".." leads elsewhere
	} else if !filepath.IsAbs(path) {
		path = filepath.Join(s.Target, record, path)
	}
	return s.onHost(filepath.Dir(path))
}

// tree returns the working tree of one of the host's git directories, or "".
func (s Session) tree(dir string) string {
	if tree := s.Trees[filepath.Join(s.GitDir, dir)]; tree != "" || !repo.IsRecord(dir) {
		return tree
	}
	gitdir, _ := safefs.ReadFile(safefs.Cwd, filepath.Join(s.GitDir, dir, "gitdir"), unix.PathMax) // without it, the record has no working tree
	return s.treeOf(dir, string(gitdir.Data))
}

// owns reports whether the HEAD and the index of one of the host's git directories are the box's to change.
func (s Session) owns(dir string) bool {
	switch tree := s.tree(dir); {
	case tree != "" || repo.IsRecord(dir):
		return hostpath.WithinAny(s.Writable, tree)
	case dir == ".": // a bare repository, unless the box reaches it through a worktree
		return slices.Contains(s.Writable, s.GitDir) && !slices.ContainsFunc(slices.Collect(maps.Keys(s.Trees)), func(gitDir string) bool { return hostpath.Within(s.GitDir, gitDir) })
	}
	// A submodule that is not checked out goes with the checkout that has it.
	outer, _, _ := strings.Cut("./"+dir, "/modules/")
	return s.owns(filepath.Clean(outer))
}

// copied picks what a copy takes from the host's git directory. Of a checkout that
// the box may not change, it takes only what git needs to know that the checkout exists.
func (s Session) copied() filter {
	owned := map[string]bool{}
	return func(dir, path string) bool {
		if strings.Contains(path, "/") {
			return mayHoldWork(dir, path)
		} else if _, known := owned[dir]; !known {
			owned[dir] = s.owns(dir)
		}
		switch c := repo.ClassOf(path); {
		case c == repo.Object || path == "annex":
			return false
		case !owned[dir] && (c == repo.Index || c == repo.Operation || repo.IsRecord(dir) && c != repo.Ref && c != repo.Pointer):
			return false
		default:
			return c != repo.Transient || path == "logs"
		}
	}
}

func identityOf(path string) string {
	var st unix.Stat_t
	_ = unix.Lstat(path, &st)             // after an error the inode is 0, which no folder has
	return strconv.FormatUint(st.Ino, 10) // the device's number is left out, since it can change at a boot
}

// followRename changes the session's paths to where they are now, if the user has moved the project or a folder
// above it. The result puts the old paths back, since the plan of the running box still has those.
func (r *Repository) followRename() (restore func()) {
	session, unfilled := r.Session, r.unfilled
	now, _ := os.Readlink(safefs.ProcPath(r.real)) // without a name it cannot be followed
	r.follow(r.GitDir, now)
	return func() { r.Session, r.unfilled = session, unfilled }
}

// follow changes the session's paths on the host, given one folder that has moved from before to now.
// It does nothing unless that move has taken the very same git directory along.
func (r *Repository) follow(before, now string) {
	if before == now || now == "" {
		return
	}
	for filepath.Base(before) == filepath.Base(now) {
		before, now = filepath.Dir(before), filepath.Dir(now)
	}
	moved := func(path string) string {
		if hostpath.Within(before, path) {
			return filepath.Join(now, path[len(before):])
		}
		return path
	}
	if identityOf(moved(r.GitDir)) != r.identity {
		return
	}
	trees := map[string]string{}
	for gitDir, tree := range r.Trees {
		trees[moved(gitDir)] = moved(tree)
	}
	r.GitDir, r.Files, r.Trees = moved(r.GitDir), moved(r.Files), trees
	r.Writable, r.unfilled = slices.Clone(r.Writable), slices.Clone(r.unfilled)
	for _, paths := range [][]string{r.Writable, r.unfilled} {
		for i, path := range paths {
			paths[i] = moved(path)
		}
	}
}
