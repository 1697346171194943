package layout

import (
	"slices"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// Since returns the mounts that turn a running box with the tree old into one with t. These are
// the new entries, and the old ones that a new one puts out of sight, which have to be mounted again.
func (t Tree) Since(old Tree) (added Tree) {
	had := make(map[mounts.Mount]bool, len(old))
	for _, e := range old {
		had[e.identity()] = true
	}
	var covered []string
	for _, e := range t.reopening(old) { // a folder comes before what is in it
		if hostpath.WithinAny(covered, e.Target) {
			added = append(added, e)
		} else if !had[e.identity()] {
			added = append(added, e)
			if e.covers() {
				covered = append(covered, e.Target)
			}
		}
	}
	return added
}

// reopening returns t with a writable bind over each part of the repository that is read-only in old
// and writable in t, such as the record of a worktree that has been granted. The bind is needed
// because a running box cannot lose a mount.
func (t Tree) reopening(old Tree) Tree {
	for _, e := range old {
		if e.Origin.Kind != Repository || e.Kind != mounts.KindBind || e.Writable || !t.writes(e.Target) {
			continue
		}
		e.Writable = true
		at := slices.IndexFunc(t, func(inner Entry) bool { return hostpath.Within(e.Target, inner.Target) })
		if at < 0 {
			at = len(t)
		}
		t = slices.Insert(slices.Clone(t), at, e)
	}
	return t
}

// Unmasking returns the binds that lay the real files over those masks of t whose
// targets are in revealed. A running box cannot lose a mount.
func (v *View) Unmasking(t Tree, revealed map[string]bool) (added Tree) {
	for _, e := range t {
		if e.Origin.Kind == Secrets && revealed[e.Target] {
			real := v.Beneath(e.Target)
			real.NoFollow, real.Optional = true, true
			added = append(added, Entry{real, By("--reveal")})
		}
	}
	return added
}

// writes reports whether the box can write the host's path, at that same path.
func (t Tree) writes(path string) bool {
	e := t.Deciding(path)
	return e != nil && e.Kind == mounts.KindBind && e.Writable && e.Origin.Kind != Guarded && e.Source == e.Target
}

// With returns the tree as it is once the entries from [Tree.Since] are mounted.
func (t Tree) With(added Tree) Tree {
	var covered []string
	for _, e := range added {
		if e.covers() {
			covered = append(covered, e.Target)
		}
	}
	kept := slices.DeleteFunc(slices.Clone(t), func(e Entry) bool { return hostpath.WithinAny(covered, e.Target) })
	return append(kept, added...)
}

// covers reports whether an entry puts the mounts beneath its target out of sight.
func (e Entry) covers() bool { return e.Kind == mounts.KindBind || e.Kind == mounts.KindTmpfs }

// identity leaves out a file's content, so a file that describes the box stays as it is.
func (e Entry) identity() mounts.Mount {
	e.Data = ""
	return e.Mount
}

// Without returns a copy of the layout that lacks some entries.
func (l *Layout) Without(gone func(Entry) bool) *Layout {
	rest := *l
	rest.entries, rest.last, rest.at = slices.DeleteFunc(slices.Clone(l.entries), gone), slices.Clone(l.last), map[string]int{}
	for i, e := range rest.entries {
		if e.Kind != mounts.KindPinned {
			rest.at[e.Target] = i
		}
	}
	return &rest
}
