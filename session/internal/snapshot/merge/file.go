package merge

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"hash"

	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// leaf merges what has no children: files, links, FIFOs and what was left out.
func (m *merger) leaf(path string, base, ours, theirs *tree.Node) *tree.Node {
	switch {
	case same(base, theirs), same(ours, theirs):
		return ours
	case theirs.Omitted(): // nothing is written for it, and the comparison reports it
		return theirs
	case same(base, ours), m.Torn && m.isTorn(path, ours, theirs):
		return theirs
	case ours == nil || theirs == nil:
		const reason = "deleted on one side, changed on the other"
		if m.Markers { // git, too, leaves the changed version for the user to judge
			m.Marked = append(m.Marked, Conflict{path, reason})
			return cmp.Or(ours, theirs)
		}
		return m.conflict(path, ours, reason)
	case base == nil && ours.HasContent() && theirs.HasContent() && m.Markers:
		return m.file(path, &tree.Node{Meta: tree.Meta{Mode: ours.Mode}}, ours, theirs)
	case base == nil:
		return m.conflict(path, ours, "added on both sides")
	case !base.HasContent() || !ours.HasContent() || !theirs.HasContent():
		return m.conflict(path, ours, "changed on both sides")
	}
	return m.file(path, base, ours, theirs)
}

// file merges the permissions and the content, each by itself.
func (m *merger) file(path string, base, ours, theirs *tree.Node) *tree.Node {
	merged := *ours
	ok := mergeAttributes(&merged, base, theirs)
	if !ok {
		return m.conflict(path, ours, "different permissions")
	}
	if merged.Sum, ok = pick(base.Sum, ours.Sum, theirs.Sum); ok {
		if merged.Sum != ours.Sum {
			merged.Size = theirs.Size
		}
		return &merged
	}
	if max(base.Size, ours.Size, theirs.Size) > maxSize {
		return m.conflict(path, ours, "over 64 MiB, and changed on both sides")
	}
	b, o, t := m.content(m.Base, path, base), m.content(m.Ours, path, ours), m.content(m.Theirs, path, theirs)
	if isBinary(b) || isBinary(o) || isBinary(t) {
		return m.conflict(path, ours, "binary, and changed on both sides")
	}
	git, err := m.Git()
	if err != nil {
		return m.conflict(path, ours, "changed on both sides; install git to merge its lines")
	}
	text, clean, err := m.lines(git, b, o, t)
	const overlap = "the same or adjacent lines changed"
	switch {
	case err != nil:
		m.err = cmp.Or(m.err, fmt.Errorf("cannot merge %q: %w", path, err))
	case !clean && !m.Markers:
		return m.conflict(path, ours, overlap)
	case !clean:
		m.Marked = append(m.Marked, Conflict{path, overlap})
	}
	merged.Sum, merged.Size = sha256.Sum256(text), int64(len(text))
	m.Made[merged.Sum] = text
	return &merged
}

// isTorn reports whether our file is missing, or is the beginning of theirs.
func (m *merger) isTorn(path string, ours, theirs *tree.Node) bool {
	if !ours.HasContent() || !theirs.HasContent() || ours.Size > theirs.Size {
		return ours == nil
	}
	start := &prefix{sha256.New(), ours.Size}
	m.err = cmp.Or(m.err, m.Theirs.Copy(start, path, theirs))
	return tree.Digest(start.Sum(nil)) == ours.Sum
}

// A prefix hashes the first bytes that are written to it.
type prefix struct {
	hash.Hash
	left int64
}

func (p *prefix) Write(data []byte) (int, error) {
	n, err := p.Hash.Write(data[:min(int64(len(data)), p.left)])
	p.left -= int64(n)
	return len(data), err
}

// content ends the merge if the file cannot be read.
func (m *merger) content(side refs.View, path string, n *tree.Node) []byte {
	if n.Size == 0 {
		return nil
	}
	data, err := side.Read(path, n)
	if err != nil {
		m.err = cmp.Or(m.err, fmt.Errorf("%q: %w", path, err))
	}
	return data
}
