package store

import (
	"encoding/binary"
	"errors"
	"strings"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A page is some entries of one folder, in order. Each folder among them names its own pages by hash. Format 1 has
// one manifest instead, which holds the whole tree, depth first.

// A page starts with the number of its format. A manifest starts with 1, the length of the name ".".
const (
	oldPageMark = 2
	pageMark    = 3
)

// typicalEntry is the bytes that a file takes, for a guess at how many entries are to come.
const typicalEntry = 80

var errMalformed = errors.New("malformed list of files")

// An entry is a node as it is stored.
type entry struct {
	*tree.Node
	pages []tree.Digest // of a folder
}

func appendPage(b []byte, nodes []*tree.Node, pages map[*tree.Node][]tree.Digest) []byte {
	b = append(b, pageMark)
	for _, n := range nodes {
		b = appendString(b, n.Name)
		b = appendNumbers(b, uint64(n.Mode), uint64(n.UID), uint64(n.GID), uint64(n.LeftOut),
			uint64(n.Size), uint64(n.Mtime), uint64(n.Ctime), n.Inode, n.Mount, uint64(n.Links))
		b = appendString(b, string(n.Xattrs))
		switch n.Kind() {
		case tree.File:
			b = append(b, n.Sum[:]...)
		case tree.Link:
			b = appendString(b, n.Target)
		case tree.Folder:
			b = appendNumbers(b, uint64(len(pages[n])))
			for _, page := range pages[n] {
				b = append(b, page[:]...)
			}
		}
	}
	return b
}

func appendNumbers(b []byte, numbers ...uint64) []byte {
	for _, number := range numbers {
		b = binary.AppendUvarint(b, number)
	}
	return b
}

func appendString(b []byte, s string) []byte {
	return append(appendNumbers(b, uint64(len(s))), s...)
}

// parseEntries reads a page, or a manifest as its one entry.
func parseEntries(data []byte) (entries []entry, err error) {
	p := pageParser{rest: data}
	if len(data) > 0 && (data[0] == pageMark || data[0] == oldPageMark) {
		entries = make([]entry, 0, min(len(data)/typicalEntry+1, 512))
		for p.rest = data[1:]; len(p.rest) > 0 && !p.bad; {
			entries = append(entries, p.entry(data[0]))
		}
	} else {
		entries = []entry{{Node: p.subtree(0)}}
	}
	if p.bad || len(p.rest) > 0 {
		return nil, errMalformed
	}
	return entries, nil
}

// hasValidNames reports whether the children of a folder are in order, and each is one step down. An undo passes
// these names to the kernel, where ".." or a slash would lead out of the project.
func hasValidNames(folder *tree.Node) bool {
	last := ""
	for _, n := range folder.Children {
		if n.Name <= last || n.Name == "." || n.Name == ".." || strings.Contains(n.Name, "/") {
			return false
		}
		last = n.Name
	}
	return true
}

// A pageParser reads the fields of a page. After the first malformed one it sets bad, and what it returns means
// nothing.
type pageParser struct {
	rest  []byte
	bad   bool
	nodes []tree.Node // allocated and not yet used
}

func (p *pageParser) header() *tree.Node {
	if len(p.nodes) == 0 {
		p.nodes = make([]tree.Node, min(len(p.rest)/typicalEntry+1, 64))
	}
	n := &p.nodes[0]
	n.Name, p.nodes = string(p.bytes(p.number())), p.nodes[1:]
	n.Mode, n.UID, n.GID = uint32(p.number()), uint32(p.number()), uint32(p.number())
	n.LeftOut = tree.Reason(p.number())
	p.require(n.LeftOut <= tree.LastReason)
	return n
}

func (p *pageParser) status(n *tree.Node) {
	n.Size, n.Mtime, n.Ctime, n.Inode = int64(p.number()), int64(p.number()), int64(p.number()), p.number()
	p.require(n.Size >= 0)
}

func (p *pageParser) digest() (sum tree.Digest) {
	copy(sum[:], p.bytes(uint64(len(sum))))
	return sum
}

func (p *pageParser) entry(mark byte) entry {
	e := entry{Node: p.header()}
	p.status(e.Node)
	e.Mount = p.number()
	if mark == pageMark {
		e.Links, e.Xattrs = uint32(p.number()), tree.Xattrs(p.bytes(p.number()))
	}
	switch e.Kind() {
	case tree.File:
		e.Sum = p.digest()
	case tree.Link:
		e.Target = string(p.bytes(p.number()))
	case tree.Folder:
		for count := p.number(); count > 0 && !p.bad; count-- {
			e.pages = append(e.pages, p.digest())
		}
	}
	return e
}

// subtree reads format 1.
func (p *pageParser) subtree(depth int) *tree.Node {
	n := p.header()
	p.require(depth <= tree.MaxDepth)
	switch n.Kind() {
	case tree.File:
		p.status(n)
		n.Sum = p.digest()
	case tree.Link:
		n.Target = string(p.bytes(p.number()))
	case tree.Folder:
		for count := p.number(); count > 0 && !p.bad; count-- {
			n.Children = append(n.Children, p.subtree(depth+1))
		}
		p.require(hasValidNames(n))
	}
	return n
}

func (p *pageParser) require(ok bool) { p.bad = p.bad || !ok }

func (p *pageParser) number() uint64 {
	number, size := binary.Uvarint(p.rest)
	p.require(size > 0)
	p.rest = p.rest[max(size, 0):]
	return number
}

func (p *pageParser) bytes(size uint64) (b []byte) {
	p.require(size <= uint64(len(p.rest)))
	if !p.bad {
		b, p.rest = p.rest[:size], p.rest[size:]
	}
	return b
}
