package scope

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/hostpath"

	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// adminDirOf returns the folder in .git/worktrees that belongs to the linked worktree at a path, or "". Each of the two
// must name the other, since a box can write either.
func adminDirOf(folder string) string {
	dotGit := filepath.Join(folder, ".git")
	adminDir := project.Pointer(dotGit)
	if filepath.Base(filepath.Dir(adminDir)) != "worktrees" || project.Pointer(filepath.Join(adminDir, "gitdir")) != dotGit {
		return ""
	}
	return adminDir
}

// isRepairedPointer reports whether a change is to one of the two files that link a worktree and its repository, and
// git made it after the user moved one of them. The old path leads nowhere, so restoring it would break the worktree.
func (c *chooser) isRepairedPointer(ch *compare.Change) bool {
	name := filepath.Base(ch.Path)
	if name != ".git" && name != "gitdir" || !ch.Since || !ch.Before.Is(tree.File) || c.named(ch.Path) {
		return false
	}
	dir := filepath.Join(c.Project.Path, filepath.Dir(ch.Path))
	_, err := os.Lstat(project.From(dir, strings.TrimPrefix(c.Start.Text(ch.Path), "gitdir: ")))
	if name == ".git" {
		return errors.Is(err, fs.ErrNotExist) && adminDirOf(dir) != ""
	}
	return errors.Is(err, fs.ErrNotExist) && adminDirOf(filepath.Dir(project.Pointer(dir+"/gitdir"))) == dir
}

// isInnerWorktree reports whether a folder in the project is another worktree of the project's own repository. A box
// could turn a folder into a worktree to keep its damage there from being undone. So the folder must have been a
// worktree, or empty, at the start.
func (c *chooser) isInnerWorktree(dir string) bool {
	old := c.Start.Root.Find(dir)
	heldOtherFiles := old != nil && (!old.IsDir() || len(old.Children) > 0) && !old.Child(".git").Is(tree.File)
	if dir == "." || heldOtherFiles || !c.Now.Root.Find(dir).Child(".git").Is(tree.File) {
		return false
	}
	adminDirs := filepath.Join(c.Project.Path, ".git/worktrees")
	if own := adminDirOf(c.Project.Path); own != "" {
		adminDirs = filepath.Dir(own)
	}
	return filepath.Dir(adminDirOf(filepath.Join(c.Project.Path, dir))) == adminDirs
}

// spareInnerWorktrees leaves the files of the worktrees inside the project as they are. Only what was deleted there
// during the session comes back.
func (c *chooser) spareInnerWorktrees() {
	known := map[string]string{".": ""}
	var worktreeOf func(dir string) string
	worktreeOf = func(dir string) string {
		found, ok := known[dir]
		if !ok {
			if found = worktreeOf(filepath.Dir(dir)); found == "" && c.isInnerWorktree(dir) {
				found = dir
			}
			known[dir] = found
		}
		return found
	}
	c.found.Drop(func(ch *compare.Change) bool {
		dir := ch.Path
		if !ch.After.IsDir() {
			dir = filepath.Dir(dir)
		}
		worktree := worktreeOf(dir)
		if worktree == "" || c.named(worktree) || ch.After == nil && !ch.Since {
			return false
		}
		c.Spared = append(c.Spared, worktree)
		return true
	})
}

// A neighbour is another worktree of a repository.
type neighbour struct {
	name    string // of its folder in .git/worktrees; "" for the main checkout
	outside bool   // it is known to lie where the session's box could not write
}

// findNeighbours lists the worktrees whose work an undo spares. It skips one that a box may have forged.
func (r *repository) findNeighbours() (all []neighbour) {
	settings, _ := gitconfig.Parse(r.Start.Text(tree.Join(r.Dir, "config"))) // a broken config says nothing
	if r.worktree != "" && gitconfig.Last(settings, "core.bare") != "true" {
		all = append(all, neighbour{"", true})
	}
	for _, name := range r.Now.Worktrees(r.Dir) {
		adminDir := tree.Join(r.Dir, "worktrees/"+name)
		onHost := filepath.Join(r.Project.Path, adminDir)
		folder := filepath.Dir(project.Pointer(onHost + "/gitdir"))
		isVerified := adminDirOf(folder) == onHost
		// Its folder may have been moved, or be on a drive that is not mounted.
		wasThere := r.Start.Text(adminDir+"/gitdir") != ""
		inside, isInside := r.Project.Relative(folder)
		isInside = isInside && filepath.IsAbs(folder)
		switch {
		case name == r.worktree:
		case isInside && r.isInnerWorktree(inside):
			all = append(all, neighbour{name, false})
		case !isInside && (isVerified || wasThere):
			all = append(all, neighbour{name, isVerified})
		}
	}
	return all
}

// mayBeNeighbours reports whether a ref's present value may be the work of another worktree, which shares the refs.
// That is assumed unless the ref is gone, is the branch of this worktree, or got its value from the session.
func (r *repository) mayBeNeighbours(ref compare.Ref) bool {
	name := ref.Name
	if r.worktree != "" && isPerWorktree(name) {
		return name != "HEAD" || ref.New != "" // in the common folder, these are the main checkout's
	}
	if ref.New == "" || isPerWorktree(name) || len(r.neighbours) == 0 || name == r.now.Heads[r.worktree] {
		return false
	}
	wasOwn := name == r.before.Heads[r.worktree]
	// A box could check out its own branch in a worktree that it made, to keep its commits from being undone.
	isCheckedOut := slices.ContainsFunc(r.neighbours, func(n neighbour) bool { return r.now.Heads[n.name] == name && (n.outside || !wasOwn) })
	return isCheckedOut || !wasOwn && !r.boxSet(name, ref.New)
}

// common lists what all worktrees share of a git directory. The rest of it belongs to the main checkout.
var common = []string{"branches", "common", "config", "description", "gc.pid", "hooks", "info", "lfs", "logs", "lost-found", "objects",
	"packed-refs", "refs", "reftable", "remotes", "rr-cache", "shallow", "svn", "worktrees"}

// isNeighbours reports whether a change is to the state of another worktree, such as its index or a rebase in progress.
func (r *repository) isNeighbours(ch *compare.Change, rest string) bool {
	if ch.Risky && ch.Before != nil {
		return false
	}
	for _, n := range r.neighbours {
		dir, holds := r.stateOf(n, rest)
		if !holds || n.name == "" && ch.Risky {
			continue
		}
		if r.named(dir) && n.name != "" || ch.After == nil && r.isBroken(dir) {
			return false
		}
		if !ch.Routine() && n.name != "" {
			r.Spared = append(r.Spared, dir)
		}
		return true
	}
	return false
}

// stateOf returns the folder that has a neighbour's own state, and whether a path in the git directory is part of that
// state.
func (r *repository) stateOf(n neighbour, rest string) (dir string, holds bool) {
	if n.name == "" {
		return r.Dir, !hostpath.WithinAny(common, strings.TrimSuffix(rest, ".lock"))
	}
	return tree.Join(r.Dir, "worktrees/"+n.name), tree.Within("worktrees/"+n.name, rest)
}

// isInNeighbourOf reports whether this is a submodule of another worktree of outer. Then its refs stay, as its files do.
func (r *repository) isInNeighbourOf(outer *repository) bool {
	kind, rest := outer.kindOf(r.Dir)
	return kind != elsewhere && !r.named(r.Dir) && slices.ContainsFunc(outer.neighbours, func(n neighbour) bool {
		dir, holds := outer.stateOf(n, rest)
		return holds && (n.name == "" || !r.named(dir))
	})
}

// isBroken reports whether a worktree's folder in the git directory has lost something that git never removes.
func (r *repository) isBroken(dir string) bool {
	return slices.ContainsFunc([]string{"HEAD", "index", "commondir", "gitdir", "reftable/tables.list"}, func(name string) bool {
		path := tree.Join(dir, name)
		return r.Start.Root.Find(path) != nil && r.Now.Root.Find(path) == nil
	})
}

func isPerWorktree(name string) bool {
	return !strings.HasPrefix(name, "refs/") || hostpath.WithinAny([]string{"refs/bisect", "refs/worktree", "refs/rewritten"}, name)
}
