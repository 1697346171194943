package snapshot

import (
	"crypto/sha256"
	"encoding/hex"
	"iter"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hostpath"
)

type digest [sha256.Size]byte

func (d digest) String() string { return hex.EncodeToString(d[:]) }

func parseDigest(text string) (d digest, ok bool) {
	raw, err := hex.DecodeString(text)
	copy(d[:], raw)
	return d, err == nil && len(raw) == len(d)
}

// A node is one name in the project. A finished node never changes, so trees share what is the same.
type node struct {
	name string
	meta
	sum    digest  // of a file's content; zero if a walk that only looks had no need of it
	target string  // of a link
	kids   []*node // of a folder, sorted by name
}

// meta is a node's attributes, and the stat cache.
type meta struct {
	mode, uid, gid     uint32
	omit               Reason // nonzero if the content is not recorded
	size, mtime, ctime int64  // ctime is 0 if the file was too fresh to be trusted
	ino                uint64
}

func metaOf(st *unix.Stat_t) meta {
	m := meta{mode: st.Mode, uid: st.Uid, gid: st.Gid}
	if m.kind() == unix.S_IFREG {
		m.size, m.mtime, m.ctime, m.ino = st.Size, st.Mtim.Nano(), st.Ctim.Nano(), st.Ino
	}
	return m
}

func (m meta) kind() uint32 { return m.mode & unix.S_IFMT }
func (m meta) perm() uint32 { return m.mode &^ unix.S_IFMT }

func (n *node) is(kind uint32) bool { return n != nil && n.kind() == kind }
func (n *node) isDir() bool         { return n.is(unix.S_IFDIR) }
func (n *node) omitted() bool       { return n != nil && n.omit != 0 }
func (n *node) recorded() bool      { return n != nil && n.omit == 0 }
func (n *node) hasObject() bool     { return n.is(unix.S_IFREG) && n.omit == 0 }

func (n *node) children() []*node {
	if n == nil {
		return nil
	}
	return n.kids
}

func (n *node) child(name string) *node {
	i, found := slices.BinarySearchFunc(n.children(), name, func(kid *node, name string) int {
		return strings.Compare(kid.name, name)
	})
	if !found {
		return nil
	}
	return n.kids[i]
}

// find returns the node at path, or the left-out folder that would hold it.
func (n *node) find(path string) *node {
	for name := range strings.SplitSeq(path, "/") {
		if name != "." && !n.omitted() {
			n = n.child(name)
		}
	}
	return n
}

func (n *node) eachObject(visit func(*node)) {
	if n.hasObject() {
		visit(n)
	}
	for _, kid := range n.kids {
		kid.eachObject(visit)
	}
}

// pairs yields the children of two nodes, matched by name. One of a pair may be nil.
func pairs(left, right *node) iter.Seq2[*node, *node] {
	return func(yield func(*node, *node) bool) {
		for a, b := left.children(), right.children(); len(a)+len(b) > 0; {
			var x, y *node
			switch {
			case len(b) == 0 || len(a) > 0 && a[0].name < b[0].name:
				x, a = a[0], a[1:]
			case len(a) == 0 || b[0].name < a[0].name:
				y, b = b[0], b[1:]
			default:
				x, y, a, b = a[0], b[0], a[1:], b[1:]
			}
			if !yield(x, y) {
				return
			}
		}
	}
}

// join adds a name to a path in the project, whose root is ".".
func join(dir, name string) string {
	if dir == "." {
		return name
	}
	return dir + "/" + name
}

// within is [hostpath.Within] for paths in the project.
func within(dir, path string) bool { return dir == "." || hostpath.Within(dir, path) }
