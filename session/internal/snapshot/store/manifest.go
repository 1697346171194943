package store

import (
	"encoding/binary"
	"errors"
	"strings"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A manifest is a tree written depth first. Numbers are unsigned varints, and a string is its length and its bytes.

var errManifest = errors.New("malformed manifest")

func appendNode(b []byte, n *tree.Node) []byte {
	b = appendString(b, n.Name)
	b = appendNumbers(b, uint64(n.Mode), uint64(n.UID), uint64(n.GID), uint64(n.LeftOut))
	switch n.Kind() {
	case tree.File:
		b = appendNumbers(b, uint64(n.Size), uint64(n.Mtime), uint64(n.Ctime), n.Inode)
		b = append(b, n.Sum[:]...)
	case tree.Link:
		b = appendString(b, n.Target)
	case tree.Folder:
		b = appendNumbers(b, uint64(len(n.Children)))
		for _, child := range n.Children {
			b = appendNode(b, child)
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

func parseManifest(data []byte) (*tree.Node, error) {
	p := manifestParser{rest: data}
	root := p.node(0)
	if p.bad || len(p.rest) > 0 || root.Name != "." || !root.IsDir() {
		return nil, errManifest
	}
	return root, nil
}

type manifestParser struct {
	rest []byte
	bad  bool
}

func (p *manifestParser) node(depth int) *tree.Node {
	n := &tree.Node{Name: string(p.bytes(p.number()))}
	n.Mode, n.UID, n.GID = uint32(p.number()), uint32(p.number()), uint32(p.number())
	n.LeftOut = tree.Reason(p.number())
	p.require(n.LeftOut <= tree.LastReason && depth <= tree.MaxDepth)
	switch n.Kind() {
	case tree.File:
		n.Size, n.Mtime, n.Ctime, n.Inode = int64(p.number()), int64(p.number()), int64(p.number()), p.number()
		copy(n.Sum[:], p.bytes(uint64(len(n.Sum))))
		p.require(n.Size >= 0)
	case tree.Link:
		n.Target = string(p.bytes(p.number()))
	case tree.Folder:
		count, last := p.number(), ""
		n.Children = make([]*tree.Node, 0, min(count, 64))
		for ; count > 0 && !p.bad; count-- {
			child := p.node(depth + 1)
			// Undo hands names to the kernel, so each must be one step down.
			p.require(child.Name > last)
			p.require(child.Name != "." && child.Name != ".." && !strings.Contains(child.Name, "/"))
			n.Children, last = append(n.Children, child), child.Name
		}
	}
	return n
}

func (p *manifestParser) require(ok bool) { p.bad = p.bad || !ok }

func (p *manifestParser) number() uint64 {
	number, size := binary.Uvarint(p.rest)
	p.require(size > 0)
	p.rest = p.rest[max(size, 0):]
	return number
}

func (p *manifestParser) bytes(size uint64) (b []byte) {
	p.require(size <= uint64(len(p.rest)))
	if !p.bad {
		b, p.rest = p.rest[:size], p.rest[size:]
	}
	return b
}
