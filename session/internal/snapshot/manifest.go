package snapshot

import (
	"encoding/binary"
	"errors"
	"strings"

	"golang.org/x/sys/unix"
)

// A manifest is a tree written depth first. Numbers are unsigned varints, and a string is its length and its bytes.

var errManifest = errors.New("malformed manifest")

func appendNode(b []byte, n *node) []byte {
	b = appendString(b, n.name)
	b = appendNumbers(b, uint64(n.mode), uint64(n.uid), uint64(n.gid), uint64(n.omit))
	switch n.kind() {
	case unix.S_IFREG:
		b = appendNumbers(b, uint64(n.size), uint64(n.mtime), uint64(n.ctime), n.ino)
		b = append(b, n.sum[:]...)
	case unix.S_IFLNK:
		b = appendString(b, n.target)
	case unix.S_IFDIR:
		b = appendNumbers(b, uint64(len(n.kids)))
		for _, kid := range n.kids {
			b = appendNode(b, kid)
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

func parseManifest(data []byte) (*node, error) {
	p := manifestParser{rest: data}
	root := p.node(0)
	if p.bad || len(p.rest) > 0 || root.name != "." || !root.isDir() {
		return nil, errManifest
	}
	return root, nil
}

type manifestParser struct {
	rest []byte
	bad  bool
}

func (p *manifestParser) node(depth int) *node {
	n := &node{name: string(p.bytes(p.number()))}
	n.mode, n.uid, n.gid = uint32(p.number()), uint32(p.number()), uint32(p.number())
	n.omit = Reason(p.number())
	p.require(n.omit <= lastReason && depth <= maxDepth)
	switch n.kind() {
	case unix.S_IFREG:
		n.size, n.mtime, n.ctime, n.ino = int64(p.number()), int64(p.number()), int64(p.number()), p.number()
		copy(n.sum[:], p.bytes(uint64(len(n.sum))))
		p.require(n.size >= 0)
	case unix.S_IFLNK:
		n.target = string(p.bytes(p.number()))
	case unix.S_IFDIR:
		count, last := p.number(), ""
		n.kids = make([]*node, 0, min(count, 64))
		for ; count > 0 && !p.bad; count-- {
			kid := p.node(depth + 1)
			// Undo hands names to the kernel, so each must be one step down.
			p.require(kid.name > last && kid.name != "." && kid.name != ".." && !strings.Contains(kid.name, "/"))
			n.kids, last = append(n.kids, kid), kid.name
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
	if p.require(size <= uint64(len(p.rest))); !p.bad {
		b, p.rest = p.rest[:size], p.rest[size:]
	}
	return b
}
