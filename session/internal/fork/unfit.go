package fork

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/repo/private"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// unfit returns why a path is never merged, or 0. A FIFO would hang the user's tools, and a setuid file would lend the
// user's rights.
func unfit(base, now *tree.Node) tree.Reason {
	switch {
	case now.Omitted():
		return now.LeftOut
	case base.Omitted():
		return base.LeftOut
	case now.Is(tree.FIFO), now.Is(tree.File) && now.Mode&(unix.S_ISUID|unix.S_ISGID) != 0:
		return tree.Special
	}
	return 0
}

// writtenIn reports whether anything in a folder has changed since the fork was made. It goes by times, and is for the
// folders that no snapshot holds.
func (f *Fork) writtenIn(dir string) (written bool) {
	made := f.Made().UnixNano()
	_ = filepath.WalkDir(filepath.Join(f.Files(), dir), func(path string, _ fs.DirEntry, err error) error {
		var st unix.Stat_t
		if written = err != nil || unix.Lstat(path, &st) != nil || st.Ctim.Nano() > made; written {
			return fs.SkipAll
		}
		return nil
	})
	return written
}

// isWorktree reports whether a folder is another checkout of the same files.
func (w *Work) isWorktree(path string, now *tree.Node) bool {
	return path != "." && now.Child(".git") != nil && strings.Contains(w.Now.Text(path+"/.git"), "/worktrees/")
}

// gitsOwn are the names that make a folder a git directory, or that make git run a command there.
var gitsOwn = []string{"HEAD", "objects", "refs", "commondir", "config", "config.worktree", "hooks"}

// makesRepository reports whether applying a path would make or change a git directory that is not called .git. That
// may be the project's top itself. Git obeys the config of such a folder as soon as the user's shell prompt runs git
// there.
func (w *Work) makesRepository(path string, base, now *tree.Node) bool {
	if slices.Contains(gitsOwn, path) && w.isGitDir(".", w.Base.Root, w.Now.Root) {
		return true
	}
	return path != "." && (base.IsDir() || now.IsDir()) && w.isGitDir(path, base, now)
}

// isGitDir reports whether a folder has the names of a git directory. It also counts those in the project, or several
// applies could each bring a part.
func (w *Work) isGitDir(dir string, base, now *tree.Node) bool {
	has := func(name string) bool {
		if base.Child(name) != nil || now.Child(name) != nil {
			return true
		}
		fd, err := safefs.Open(w.project, tree.Join(dir, name), safefs.AsIs)
		if err == nil {
			unix.Close(fd)
		}
		return err == nil
	}
	return has("HEAD") && (has("commondir") || has("objects") && has("refs"))
}

// Midway reports whether the fork has begun a rebase or a merge, and not ended it. Its files then lack some of its
// commits, and may have git's markers.
func (w *Work) Midway() bool {
	return slices.ContainsFunc(private.Unfinished, func(name string) bool {
		return w.Now.Root.Find(".git/"+name) != nil && w.made.Root.Find(".git/"+name) == nil
	})
}
