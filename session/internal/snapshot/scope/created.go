package scope

import (
	"slices"

	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// narrowCreated handles a repository that did not exist at the start. It goes or stays as a whole, since a later commit
// needs the session's objects. It stays if a worktree outside belongs to it, or if a revert finds the work of others in
// it.
func (r *repository) narrowCreated() {
	if !r.named(r.Dir) && slices.ContainsFunc(r.neighbours, func(n neighbour) bool { return n.outside }) {
		r.Spared = append(r.Spared, r.Dir)
		r.found.Drop(func(ch *compare.Change) bool { return tree.Within(r.Dir, ch.Path) && !ch.Risky })
		return
	}
	moved := r.moved()
	for _, ref := range moved {
		reason := r.Authorship[tree.Join(r.Dir, ref.Name)].Other
		if ref.Since {
			reason = compare.ChangedLater
		}
		if reason != "" && r.sparesOthers() {
			r.keepWhole(reason)
			return
		}
	}
	r.show(moved)
	for i := range r.found.Changes {
		ch := &r.found.Changes[i]
		ch.Needed = ch.Needed || tree.Within(r.Dir, ch.Path)
	}
}

// sparesOthers reports whether what others did to this repository has to stay.
func (r *repository) sparesOthers() bool { return r.OnlyAgent && !r.named(r.Dir) }

// keepWhole leaves the repository as it is. It lists the repository as kept, and also each file in it that runs
// commands.
func (r *repository) keepWhole(reason compare.Reason) {
	r.found.Kept = append(r.found.Kept, compare.Kept{Path: r.Dir, Reason: reason})
	r.found.Keep(func(ch *compare.Change) compare.Reason {
		if tree.Within(r.Dir, ch.Path) {
			return reason
		}
		return ""
	})
}
