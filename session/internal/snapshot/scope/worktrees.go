package scope

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// recordOf returns the record of the worktree in a folder. Each must name the other, since a box can write either.
func recordOf(folder string) string {
	dotGit := filepath.Join(folder, ".git")
	record := project.Pointer(dotGit)
	if filepath.Base(filepath.Dir(record)) != "worktrees" || project.Pointer(filepath.Join(record, "gitdir")) != dotGit {
		return ""
	}
	return record
}

// isInnerWorktree reports whether a folder in the project is another worktree of the project's own repository.
// A box could dress up a folder as one to shield its damage, so it must have been one, or empty, at the start.
func (c *chooser) isInnerWorktree(dir string) bool {
	old := c.Start.Root.Find(dir)
	heldOtherFiles := old != nil && (!old.IsDir() || len(old.Children) > 0) && !old.Child(".git").Is(tree.File)
	if dir == "." || heldOtherFiles || !c.Now.Root.Find(dir).Child(".git").Is(tree.File) {
		return false
	}
	records := filepath.Join(c.Project.Path, ".git/worktrees")
	if own := recordOf(c.Project.Path); own != "" {
		records = filepath.Dir(own)
	}
	return filepath.Dir(recordOf(filepath.Join(c.Project.Path, dir))) == records
}

// spareInnerWorktrees leaves them their files. What was deleted there during the session comes back.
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
	name    string // of its record; "" for the main checkout
	outside bool   // it is known to lie where the session's box could not write
}

func (r *repository) findNeighbours() (all []neighbour) {
	if r.owner != "" && !r.wasBare() {
		all = append(all, neighbour{"", true})
	}
	for _, name := range r.Now.Worktrees(r.Dir) {
		record := tree.Join(r.Dir, "worktrees/"+name)
		onHost := filepath.Join(r.Project.Path, record)
		folder := filepath.Dir(project.Pointer(onHost + "/gitdir"))
		vouched := recordOf(folder) == onHost
		// Its folder may have been moved, or be on a drive that is not mounted.
		wasThere := r.Start.Text(record+"/gitdir") != ""
		inside, isInside := r.Project.Relative(folder)
		isInside = isInside && filepath.IsAbs(folder)
		switch {
		case name == r.owner:
		case isInside && r.isInnerWorktree(inside):
			all = append(all, neighbour{name, false})
		case !isInside && (vouched || wasThere):
			all = append(all, neighbour{name, vouched})
		}
	}
	return all
}

// activity is what some worktrees have done since the session's start, as their HEADs and reflogs tell.
type activity struct {
	branches map[string]bool // that they had checked out
	commits  map[string]bool // that they made or merged
	visited  map[string]bool // every commit that they were at
}

func (r *repository) activityOf(names ...string) activity {
	a := activity{map[string]bool{}, map[string]bool{}, map[string]bool{}}
	for _, name := range names {
		before, now := r.before.Heads[name], r.now.Heads[name]
		a.branches[before.Value], a.branches[now.Value] = true, true
		old := make(map[refs.Entry]bool, len(before.Log))
		for _, entry := range before.Log {
			old[entry] = true
		}
		for _, entry := range now.Log {
			if old[entry] {
				continue
			}
			a.visited[entry.ID] = true
			if move, ok := strings.CutPrefix(entry.Message, "checkout: moving from "); ok {
				from, to, _ := strings.Cut(move, " to ")
				a.branches["refs/heads/"+from], a.branches["refs/heads/"+to] = true, true
			} else if entry.Message != "" && !strings.HasPrefix(entry.Message, "reset: ") && !strings.HasPrefix(entry.Message, "Branch: renamed ") {
				a.commits[entry.ID] = true
			}
		}
	}
	return a
}

// belongsToNeighbour reports whether a ref's present value is another worktree's doing. The commit is that value,
// or what it is a tag of.
func (r *repository) belongsToNeighbour(ref compare.Ref, commit string) bool {
	name := ref.Name
	if r.owner != "" && isPerWorktree(name) {
		return name != "HEAD" || commit != "" // in the common folder, these are the main checkout's
	}
	if commit == "" || isPerWorktree(name) {
		return false
	}
	isCheckedOut := slices.ContainsFunc(r.neighbours, func(n neighbour) bool { return r.now.Heads[n.name].Value == name })
	if r.set(r.Account.Own, name, ref.New) && !isCheckedOut {
		return false
	} else if r.set(r.Account.Elsewhere, name, ref.New) {
		return true
	}
	// What the user did on the host is in no account.
	if r.theirs.commits[commit] && !r.ours.visited[commit] {
		return true
	}
	if name == r.before.Heads[r.owner].Value {
		// A box could hand its own branch to a worktree that it made, to shield what it did to it.
		tookItOver := func(n neighbour) bool { return n.outside && r.now.Heads[n.name].Value == name }
		return r.now.Heads[r.owner].Value != name && slices.ContainsFunc(r.neighbours, tookItOver)
	}
	if remote, ok := strings.CutPrefix(name, "refs/remotes/"); ok {
		_, branch, _ := strings.Cut(remote, "/")
		return r.theirs.branches["refs/heads/"+branch] && !r.ours.branches["refs/heads/"+branch]
	}
	return r.theirs.branches[name]
}

// isNeighboursStash goes by the branch in the message of a stash that no box has made. In doubt a stash stays.
func (r *repository) isNeighboursStash(stash refs.Entry) bool {
	if r.set(r.Account.Elsewhere, refs.Stash, stash.ID) || r.set(r.Account.Own, refs.Stash, stash.ID) {
		return r.set(r.Account.Elsewhere, refs.Stash, stash.ID)
	}
	head, _, _ := strings.Cut(stash.Message, ":")
	branch := "refs/heads/" + head[strings.LastIndex(head, " ")+1:]
	return len(r.neighbours) > 0 && (r.theirs.branches[branch] || !r.ours.branches[branch])
}

func isPerWorktree(name string) bool {
	return !strings.HasPrefix(name, "refs/") || withinAny(name, "refs/bisect", "refs/worktree", "refs/rewritten")
}

func withinAny(path string, dirs ...string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return tree.Within(dir, path) })
}
