// Package tree is the model of a snapshot: the names in a project, their attributes, and the hashes of their content.
package tree

import (
	"iter"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// MaxDepth is how deeply folders may nest.
const MaxDepth = 256

// A Kind is the type of a file, with the value that stat gives it.
type Kind uint32

// The kinds that can be recorded.
const (
	File   Kind = unix.S_IFREG
	Folder Kind = unix.S_IFDIR
	Link   Kind = unix.S_IFLNK
	FIFO   Kind = unix.S_IFIFO
)

// A Node is one name in the project. A finished node never changes, so trees share what is the same.
// A nil node stands for a name that does not exist.
type Node struct {
	Name string
	Meta
	Sum      Digest  // of a file's content; zero for a huge file that a comparison did not need to read
	Target   string  // of a link
	Xattrs   Xattrs  // of a file or folder; unknown if Links is 0
	Children []*Node // of a folder, sorted by name
}

// Meta holds a node's attributes. It is also the stat cache: a file whose Meta is unchanged is not read again.
type Meta struct {
	Mode, UID, GID     uint32
	Links              uint32 // a file's number of names, and 1 for other kinds; 0 in what formats 1 and 2 stored
	LeftOut            Reason // nonzero if the content is not recorded
	Size, Mtime, Ctime int64  // Ctime is 0 if the file or folder was too fresh to be trusted
	Inode              uint64
	Mount              uint64 // identifies the file system that is mounted here; 0 if none is
}

// BeingWritten is the Ctime of a file that a program was writing while it was read. Its copy may be torn.
const BeingWritten = -1

// MetaOf keeps what a snapshot needs of a status.
func MetaOf(st *unix.Stat_t) Meta {
	m := Meta{Mode: st.Mode, UID: st.Uid, GID: st.Gid, Links: 1}
	if m.Kind() == File {
		m.Size, m.Mtime, m.Ctime, m.Inode = st.Size, st.Mtim.Nano(), st.Ctim.Nano(), st.Ino
		m.Links = max(uint32(st.Nlink), 1)
	} else if m.Kind() == Folder {
		m.Inode = st.Ino
	}
	return m
}

// Kind returns the type of the file.
func (m Meta) Kind() Kind { return Kind(m.Mode & unix.S_IFMT) }

// Perm returns the mode without the type.
func (m Meta) Perm() uint32 { return m.Mode &^ unix.S_IFMT }

// Is reports whether n exists and is of the kind.
func (n *Node) Is(kind Kind) bool { return n != nil && n.Kind() == kind }

// IsDir reports whether n is a folder.
func (n *Node) IsDir() bool { return n.Is(Folder) }

// Omitted reports whether n exists and was left out.
func (n *Node) Omitted() bool { return n != nil && n.LeftOut != 0 }

// Recorded reports whether n exists and was not left out.
func (n *Node) Recorded() bool { return n != nil && n.LeftOut == 0 }

// IsCache reports whether n is a cache folder whose names are known. The folder and its children count as left out, but
// the children have their sizes and times. Formats 1 and 2 did not store them.
func (n *Node) IsCache() bool { return n.IsDir() && n.LeftOut == Rebuildable && n.Links != 0 }

// HasContent reports whether n is a recorded file.
func (n *Node) HasContent() bool { return n.Is(File) && n.LeftOut == 0 }

func (n *Node) children() []*Node {
	if n == nil {
		return nil
	}
	return n.Children
}

// Child returns the node with that name in a folder, or nil.
func (n *Node) Child(name string) *Node {
	i, found := slices.BinarySearchFunc(n.children(), name, ByName)
	if !found {
		return nil
	}
	return n.Children[i]
}

// ByName is the order of a folder's children, for a binary search.
func ByName(n *Node, name string) int { return strings.Compare(n.Name, name) }

// ChildrenNamed is Child for each of some sorted names, in one pass.
func (n *Node) ChildrenNamed(names []string) []*Node {
	found, rest := make([]*Node, len(names)), n.children()
	for i, name := range names {
		for len(rest) > 0 && rest[0].Name < name {
			rest = rest[1:]
		}
		if len(rest) > 0 && rest[0].Name == name {
			found[i], rest = rest[0], rest[1:]
		}
	}
	return found
}

// Find returns the node at path, or the left-out folder that would hold it.
func (n *Node) Find(path string) *Node {
	for name := range strings.SplitSeq(path, "/") {
		if name != "." && !n.Omitted() {
			n = n.Child(name)
		}
	}
	return n
}

// Where yields each node of a tree that pick accepts, with its path. It does not enter a folder that was left out.
func (n *Node) Where(pick func(*Node) bool) iter.Seq2[string, *Node] {
	return func(yield func(string, *Node) bool) { n.where(".", pick, yield) }
}

func (n *Node) where(dir string, pick func(*Node) bool, yield func(string, *Node) bool) (more bool) {
	if pick(n) && !yield(Join(dir, n.Name), n) {
		return false
	} else if len(n.Children) == 0 || n.Omitted() {
		return true
	}
	path := Join(dir, n.Name)
	return !slices.ContainsFunc(n.Children, func(child *Node) bool { return !child.where(path, pick, yield) })
}

// Omissions lists what a tree leaves out.
func (n *Node) Omissions() (all []Omission) {
	for path, omitted := range n.Where((*Node).Omitted) {
		all = append(all, Omission{path, omitted.LeftOut})
	}
	return all
}

// Same reports whether two nodes exist and are the same to the user. It ignores their children, times and owners.
func Same(a, b *Node) bool {
	return a != nil && b != nil && a.Mode == b.Mode && a.LeftOut == b.LeftOut &&
		a.Size == b.Size && a.Sum == b.Sum && a.Target == b.Target &&
		(a.Xattrs == b.Xattrs || a.Links == 0 || b.Links == 0) // formats 1 and 2 did not record them
}

// Equal reports whether two trees differ at most in times, owners and inodes.
func Equal(a, b *Node) bool {
	return a == b || Same(a, b) && a.Name == b.Name && slices.EqualFunc(a.Children, b.Children, Equal)
}

// Pairs yields the children of two nodes, matched by name. One of a pair may be nil.
func Pairs(left, right *Node) iter.Seq2[*Node, *Node] {
	return func(yield func(*Node, *Node) bool) {
		for a, b := left.children(), right.children(); len(a)+len(b) > 0; {
			var x, y *Node
			switch {
			case len(b) == 0 || len(a) > 0 && a[0].Name < b[0].Name:
				x, a = a[0], a[1:]
			case len(a) == 0 || b[0].Name < a[0].Name:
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

// Join adds a name to a path in the project, whose root is ".".
func Join(dir, name string) string {
	if dir == "." {
		return name
	}
	return dir + "/" + name
}

// Within is [hostpath.Within] for paths in the project.
func Within(dir, path string) bool { return dir == "." || hostpath.Within(dir, path) }

// A Reason says why something is left out. The numbers are part of the store's format.
type Reason uint8

// The reasons.
const (
	Rebuildable Reason = iota + 1
	TooLarge
	Unreadable
	Special
	TooDeep
	Unsteady
	StateFolder
	Mounted

	LastReason = Mounted
)

func (r Reason) String() string {
	return [...]string{"", "rebuildable", "too large", "unreadable", "socket or device", "nested too deeply",
		"kept changing", "nsbox's own state", "another file system"}[r]
}

// An Omission is a path that a snapshot left out.
type Omission struct {
	Path   string
	Reason Reason
}
