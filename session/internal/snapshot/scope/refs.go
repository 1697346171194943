package scope

import (
	"maps"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// moved returns the selected refs whose value is not that of the start.
func (r *repository) moved() (moved []compare.Ref) {
	if r.before.Err != nil || r.Now.Root.Find(r.Dir).Omitted() {
		return nil
	}
	all := maps.Clone(r.before.Values)
	maps.Copy(all, r.now.Values)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		old, now := r.before.Values[name], r.now.Values[name]
		differs := old != now || name == refs.Stash && !slices.Equal(r.before.Stashes, r.now.Stashes)
		if differs && r.found.Only.Covers(tree.Join(r.Dir, name)) {
			ref := compare.Ref{Name: name, Old: old, New: now, Since: r.movedAfterEnd(name)}
			by := r.Authorship[tree.Join(r.Dir, name)]
			ref.User = r.Latest && !r.ByNsbox && r.isGuarded() && !r.boxSet(name, now) || by.Other.IsUsers() && !by.Agent
			moved = append(moved, ref)
		}
	}
	return moved
}

// movedAfterEnd reports whether a ref moved after the session's end. In doubt it did not.
func (r *repository) movedAfterEnd(name string) bool {
	if r.end == nil {
		path := tree.Join(r.Dir, name)
		return r.changedAfterEnd(path, r.Now.Root.Find(path))
	}
	return r.end.Err == nil && r.end.Values[name] != r.now.Values[name]
}

// isBranchInUse reports whether a value of HEAD names a branch that someone else has moved.
func (r *repository) isBranchInUse(head string) bool {
	byOthers := r.Authorship[tree.Join(r.Dir, head)].Other != "" && !r.boxSet(head, r.now.Values[head])
	return strings.HasPrefix(head, "refs/") && (r.movedAfterEnd(head) || byOthers)
}

// A refChoice says which of the refs that moved in a repository go back.
type refChoice struct {
	*repository
	back      []compare.Ref // each goes back to its Old
	staying   []string
	headStays bool // the session's worktree has another HEAD than at the start, and keeps it
	work      refs.Work
}

func chooseRefs(r *repository) *refChoice {
	c := &refChoice{repository: r, work: refs.Work{Repository: r.git, Snapshot: r.Start, Stashes: r.now.Stashes}}
	for _, ref := range r.moved() {
		c.choose(ref)
	}
	c.headStays = slices.Contains(c.staying, "HEAD")
	if r.worktree != "" {
		c.headStays = c.keepsLinkedHead()
	}
	// Deleting a new branch would leave a HEAD that stays on it without a commit.
	branch := r.now.Heads[r.worktree]
	at := slices.IndexFunc(c.back, func(ref compare.Ref) bool { return ref.Name == branch })
	if c.headStays && r.before.Values[branch] == "" && at >= 0 {
		c.back, c.staying = slices.Delete(c.back, at, at+1), append(c.staying, branch)
		c.tellKept(branch, compare.CheckedOut)
	}
	c.planMoves()
	return c
}

// choose decides whether one ref goes back.
func (c *refChoice) choose(ref compare.Ref) {
	path := tree.Join(c.Dir, ref.Name)
	forced := ref.New == refs.Broken || c.found.Only.Names(path)
	var why compare.Reason
	if c.OnlyAgent && !forced && refs.IsListed(ref.Name) {
		ref.Old, why = c.withoutTheAgent(ref)
		ref.User = false
	}
	switch {
	case ref.Name == refs.Stash:
		c.work.Stashes = c.stashes(forced)
		if c.work.SetStashes = !slices.Equal(c.work.Stashes, c.now.Stashes); c.work.SetStashes {
			ref.Old, ref.Since = topOf(c.work.Stashes), ref.Since && !c.OnlyAgent
			c.back = append(c.back, ref)
		} else if why == compare.CannotTell {
			c.tellKept(ref.Name, why)
		}
	case ref.Old == refs.Broken:
	case !forced && c.mayBeNeighbours(ref):
		c.staying = append(c.staying, ref.Name)
		if refs.IsListed(ref.Name) {
			c.Spared = append(c.Spared, path)
		}
	case ref.Old == ref.New || c.OnlyAgent && ref.Since && !forced:
		c.staying = append(c.staying, ref.Name)
		c.tellKept(ref.Name, why)
	default:
		c.back = append(c.back, ref)
	}
}

// planMoves says how the refs get their values. Usually git moves them. If git cannot read the repository, the files
// of all refs go back instead, and git then sets again those that have to stay.
func (c *refChoice) planMoves() {
	_, noGit := c.Git()
	replaced := !refs.IsRepository(c.Now.Root.Find(c.Dir)) || c.now.Reftable != c.before.Reftable
	unusable := c.now.Damaged || noGit != nil && len(c.staying) == 0
	c.work.ByFile = replaced || unusable && c.before.Err == nil
	switch {
	case !c.work.ByFile:
		for _, ref := range c.back {
			if ref.Name != refs.Stash {
				c.work.Moves = append(c.work.Moves, refs.Move{Name: ref.Name, From: ref.New, To: ref.Old})
			}
		}
	case c.found.Only.Covers(c.Dir):
		c.work.SetStashes = !slices.Equal(c.work.Stashes, c.before.Stashes)
		for _, name := range c.staying {
			c.work.Moves = append(c.work.Moves, refs.Move{Name: name, From: c.before.Values[name], To: c.now.Values[name]})
		}
	default:
		c.work.SetStashes = false
	}
}

// keepsLinkedHead reports whether a revert leaves the changed HEAD of a linked worktree. Unlike the main checkout's,
// that is not moved as a ref. It goes back as a file, or with the files of its own reftable.
func (c *refChoice) keepsLinkedHead() bool {
	path, now := c.ownPath("HEAD"), c.now.Heads[c.worktree]
	if !c.OnlyAgent || now == c.before.Heads[c.worktree] || c.found.Only.Names(path) {
		return false
	}
	return c.Authorship[path].Other != "" || c.isBranchInUse(now) || c.changedAfterEnd(path, c.Now.Root.Find(path)) || keptSets(c.chooser)[c.ownPath("reftable")]
}

// stashes returns what the list of stashes should become: those of the start, and then the newer ones that stay.
func (c *refChoice) stashes(forced bool) (list []refs.Entry) {
	if forced {
		return c.before.Stashes
	}
	has := func(s *refs.State, stash refs.Entry) bool { return s != nil && refs.HasStash(s.Stashes, stash) }
	by := c.Authorship[tree.Join(c.Dir, "logs/"+refs.Stash)]
	for _, stash := range c.before.Stashes {
		droppedByOthers := !has(c.now, stash) && (has(c.end, stash) || by.Other != "" && !by.Agent)
		if !c.OnlyAgent || !droppedByOthers {
			list = append(list, stash)
		}
	}
	for _, stash := range c.now.Stashes {
		isOwn := c.boxSet(refs.Stash, stash.ID) || c.ByNsbox && has(c.end, stash)
		if !has(c.before, stash) && !isOwn && (c.OnlyAgent || len(c.neighbours) > 0) {
			list = append(list, stash)
		}
	}
	return list
}

func topOf(stashes []refs.Entry) string {
	if len(stashes) == 0 {
		return ""
	}
	return stashes[len(stashes)-1].ID
}
