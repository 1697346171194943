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
			ref := compare.Ref{Name: name, Old: old, New: now, Since: r.movedSince(name)}
			by := r.Authorship[tree.Join(r.Dir, name)]
			ref.User = r.Latest && !r.ByNsbox && r.isAccounted() && !r.set(name, now) || by.Other.IsUsers() && !by.Agent
			moved = append(moved, ref)
		}
	}
	return moved
}

func (r *repository) movedSince(name string) bool {
	if r.end == nil {
		path := tree.Join(r.Dir, name)
		return r.changedSince(path, r.Now.Root.Find(path))
	}
	return r.end.Err == nil && r.end.Values[name] != r.now.Values[name]
}

// chooseRefs fills in the moves. It returns the refs that go back, and the names of those that moved and stay.
func (r *repository) chooseRefs(work *refs.Work) (back []compare.Ref, staysPut []string) {
	work.Stashes = r.now.Stashes
	for _, ref := range r.moved() {
		path := tree.Join(r.Dir, ref.Name)
		free := ref.New == refs.Broken || slices.Contains(r.found.Only, path)
		var why compare.Reason
		if r.OnlyAgent && !free && refs.IsListed(ref.Name) {
			ref.Old, why = r.withoutTheAgent(ref)
			ref.User = false
		}
		switch {
		case ref.Name == refs.Stash:
			work.Stashes = r.chooseStashes(free)
			if work.SetStashes = !slices.Equal(work.Stashes, r.now.Stashes); work.SetStashes {
				ref.Old, ref.Since = topOf(work.Stashes), ref.Since && !r.OnlyAgent
				back = append(back, ref)
			} else if why == compare.CannotTell {
				r.found.Kept = append(r.found.Kept, compare.Kept{Path: path, Reason: why})
			}
		case ref.Old == refs.Broken:
		case !free && r.mayBeNeighbours(ref):
			staysPut = append(staysPut, ref.Name)
			if refs.IsListed(ref.Name) {
				r.Spared = append(r.Spared, path)
			}
		case ref.Old == ref.New || r.OnlyAgent && ref.Since && !free:
			staysPut = append(staysPut, ref.Name)
			if why != "" {
				r.found.Kept = append(r.found.Kept, compare.Kept{Path: path, Reason: why})
			}
		default:
			back = append(back, ref)
			work.Moves = append(work.Moves, refs.Move{Name: ref.Name, From: ref.New, To: ref.Old})
		}
	}
	return r.keepBranchOfHead(work, back, staysPut)
}

// headStays reports whether the session's checkout has another HEAD than at the start, and keeps it.
func (r *repository) headStays(staysPut []string) bool {
	if r.owner == "" {
		return slices.Contains(staysPut, "HEAD")
	}
	// A linked worktree's HEAD goes back as a file, or with the files of its reftable.
	path, now := tree.Join(r.Dir, r.ownDir("HEAD")), r.now.Heads[r.owner]
	if !r.OnlyAgent || now == r.before.Heads[r.owner] || slices.Contains(r.found.Only, path) {
		return false
	}
	return r.Authorship[path].Other != "" || r.isBranchInUse(now) || r.changedSince(path, r.Now.Root.Find(path)) || r.keptSets()[tree.Join(r.Dir, r.ownDir("reftable"))]
}

// isBranchInUse reports whether a value of HEAD names a branch that someone else has moved.
func (r *repository) isBranchInUse(head string) bool {
	byOthers := r.Authorship[tree.Join(r.Dir, head)].Other != "" && !r.set(head, r.now.Values[head])
	return strings.HasPrefix(head, "refs/") && (r.movedSince(head) || byOthers)
}

// keepBranchOfHead leaves a new branch in place if HEAD stays on it.
func (r *repository) keepBranchOfHead(work *refs.Work, back []compare.Ref, staysPut []string) ([]compare.Ref, []string) {
	branch := r.now.Heads[r.owner]
	if !r.headStays(staysPut) || r.before.Values[branch] != "" {
		return back, staysPut
	}
	work.Moves = slices.DeleteFunc(work.Moves, func(m refs.Move) bool { return m.Name == branch })
	if at := slices.IndexFunc(back, func(ref compare.Ref) bool { return ref.Name == branch }); at >= 0 {
		r.found.Kept = append(r.found.Kept, compare.Kept{Path: tree.Join(r.Dir, branch), Reason: compare.CheckedOut})
		return slices.Delete(back, at, at+1), append(staysPut, branch)
	}
	return back, staysPut
}

// chooseStashes returns the stashes of the start, and then the newer ones that stay.
func (r *repository) chooseStashes(all bool) (list []refs.Entry) {
	if all {
		return r.before.Stashes
	}
	has := func(s *refs.State, stash refs.Entry) bool { return s != nil && refs.HasStash(s.Stashes, stash) }
	byOthers := r.Authorship[tree.Join(r.Dir, "logs/"+refs.Stash)]
	for _, stash := range r.before.Stashes {
		droppedByOthers := !has(r.now, stash) && (has(r.end, stash) || byOthers.Other != "" && !byOthers.Agent)
		if !r.OnlyAgent || !droppedByOthers {
			list = append(list, stash)
		}
	}
	for _, stash := range r.now.Stashes {
		isOwn := r.set(refs.Stash, stash.ID) || r.ByNsbox && has(r.end, stash)
		if !has(r.before, stash) && !isOwn && (r.OnlyAgent || len(r.neighbours) > 0) {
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
