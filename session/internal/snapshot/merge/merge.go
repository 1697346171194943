// Package merge is the three-way merge of trees: it makes in ours the changes that lead from a base to theirs.
// It writes nothing. Git merges the lines of a file that both sides changed.
package merge

import (
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// Input is three trees, each with the means to read its files.
type Input struct {
	Base, Ours, Theirs refs.View
	Only               compare.Selection
	Git                func() (*hostgit.Git, error) // without git, a file whose content both sides changed is a conflict

	// Markers settles the conflicts that git leaves to the user's editor: a text file gets conflict markers, and
	// a file that one side deleted keeps the other's version.
	Markers bool

	// Decide may settle a path, and all beneath it, by returning true. It may be nil.
	Decide func(path string, base, ours, theirs *tree.Node) (*tree.Node, bool)

	// Torn says that an earlier attempt to write theirs was cut short. A file of ours that is missing, or holds only
	// the beginning of theirs, is then no conflict.
	Torn bool
}

// A Conflict is a path that both sides changed, in ways that do not go together.
type Conflict struct{ Path, Reason string }

// A Result is the merged tree. It has ours wherever there is a conflict.
type Result struct {
	refs.View
	Conflicts []Conflict
	Marked    []Conflict             // those that [Input.Markers] settled, which are not among Conflicts
	Made      map[tree.Digest][]byte // content that neither side has
}

type merger struct {
	Input
	Result
	ctx context.Context
	box *hostgit.Box // nil until git is needed
	err error
}

// Trees merges. The result shares with ours every node that stays.
func Trees(ctx context.Context, in Input) (*Result, error) {
	m := &merger{Input: in, ctx: ctx, Result: Result{Made: map[tree.Digest][]byte{}}}
	m.Root, m.Copy = m.node(".", in.Base.Root, in.Ours.Root, in.Theirs.Root), m.copy
	if m.box != nil {
		m.box.Close()
	}
	return &m.Result, cmp.Or(m.err, ctx.Err())
}

func (m *merger) copy(to io.Writer, path string, n *tree.Node) error {
	if data, ok := m.Made[n.Sum]; ok {
		_, err := to.Write(data)
		return err
	}
	if theirs := m.Theirs.Root.Find(path); theirs.HasContent() && theirs.Sum == n.Sum {
		return m.Theirs.Copy(to, path, n)
	}
	return m.Ours.Copy(to, path, n)
}

// node merges one name. It does so twice, once as a folder and once as anything else, which covers every way in which a
// folder can become a file or the reverse. It is a conflict if both results exist.
func (m *merger) node(path string, base, ours, theirs *tree.Node) *tree.Node {
	covered := m.Only.Covers(path)
	if base == theirs || !covered && !m.Only.HasPathIn(path) || m.err != nil || m.ctx.Err() != nil {
		return ours
	}
	if m.Decide != nil {
		if n, settled := m.Decide(path, base, ours, theirs); settled {
			return n
		}
	}
	if covered && !same(base, theirs) && isSameOmission(base, ours) {
		return theirs
	}
	known := len(m.Conflicts)
	baseFolder, baseLeaf := split(base)
	ourFolder, leaf := split(ours)
	theirFolder, theirLeaf := split(theirs)
	if covered {
		leaf = m.leaf(path, baseLeaf, leaf, theirLeaf)
	}
	folder := m.folder(path, baseFolder, ourFolder, theirFolder)
	if leaf == nil || folder == nil {
		return cmp.Or(leaf, folder)
	}
	m.Conflicts = m.Conflicts[:known]
	return m.conflict(path, ours, "a folder on one side only")
}

// split returns n as the first result if it is a folder whose content is known, and otherwise as the second.
func split(n *tree.Node) (folder, leaf *tree.Node) {
	if n.IsDir() && n.Recorded() {
		return n, nil
	}
	return nil, n
}

func (m *merger) folder(path string, base, ours, theirs *tree.Node) *tree.Node {
	if base == theirs {
		return ours
	}
	merged := *cmp.Or(ours, theirs, base)
	merged.Children = m.children(path, base, ours, theirs)
	exists, covered := ours != nil, m.Only.Covers(path)
	if covered {
		exists, _ = pick(base != nil, ours != nil, theirs != nil)
	}
	if !exists && len(merged.Children) == 0 {
		return nil
	}
	if covered && ours != nil && theirs != nil {
		switch {
		case base != nil:
			if !mergeAttributes(&merged, base, theirs) {
				m.conflict(path, ours, "different permissions")
			}
		case m.Torn:
			merged.Mode = theirs.Mode // a new folder gets its permissions last
		}
	}
	if ours != nil && merged.Mode == ours.Mode && merged.Xattrs == ours.Xattrs && slices.Equal(merged.Children, ours.Children) {
		return ours
	}
	return &merged
}

func (m *merger) children(path string, base, ours, theirs *tree.Node) (all []*tree.Node) {
	for b, t := range tree.Pairs(base, theirs) {
		name := cmp.Or(b, t).Name
		if n := m.node(tree.Join(path, name), b, ours.Child(name), t); n != nil {
			all = append(all, n)
		}
	}
	for o := range tree.Pairs(ours, nil) {
		if base.Child(o.Name) == nil && theirs.Child(o.Name) == nil {
			all = append(all, o)
		}
	}
	slices.SortFunc(all, func(a, b *tree.Node) int { return tree.ByName(a, b.Name) })
	return all
}

// mergeAttributes gives a copy of our node the permissions and extended attributes that only theirs has changed.
// It returns false if the permissions conflict.
func mergeAttributes(merged, base, theirs *tree.Node) (ok bool) {
	if base.Links != 0 && theirs.Links != 0 { // older stores did not record them
		merged.Xattrs, _ = pick(base.Xattrs, merged.Xattrs, theirs.Xattrs)
	}
	merged.Mode, ok = pick(base.Mode, merged.Mode, theirs.Mode)
	return ok
}

// pick merges one value. It returns ours and false if the sides changed it differently.
func pick[T comparable](base, ours, theirs T) (T, bool) {
	if ours == base {
		return theirs, true
	}
	return ours, theirs == base || theirs == ours
}

func (m *merger) conflict(path string, ours *tree.Node, reason string) *tree.Node {
	m.Conflicts = append(m.Conflicts, Conflict{path, reason})
	return ours
}

func same(a, b *tree.Node) bool { return a == b || tree.Same(a, b) }

// isSameOmission reports whether ours is the very file that the base left out. The backup before a restore reads such a file,
// so its node differs from the base although the file has not changed.
func isSameOmission(base, ours *tree.Node) bool {
	if !base.Omitted() || ours == nil || base.LeftOut != tree.Unreadable && base.LeftOut != tree.TooLarge {
		return false
	}
	return base.Mode == ours.Mode && base.Size == ours.Size && base.Mtime == ours.Mtime
}
