package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"sync"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A treeCache remembers the pages that were read or written. All trees that have a page share its nodes, so reading,
// comparing or storing one more tree costs only what has changed.
type treeCache struct {
	sync.Mutex
	nodes map[tree.Digest][]*tree.Node // the entries of each page
	pages map[*tree.Node][]tree.Digest // the pages of each folder
	size  int                          // at least the number of nodes that it holds
}

func (c *treeCache) add(page tree.Digest, nodes []*tree.Node) {
	if c.nodes[page] == nil {
		c.nodes[page] = nodes
	}
	c.size += len(nodes)
}

// Cached returns about how many nodes of trees the store keeps in memory.
func (s *Store) Cached() int {
	s.trees.Lock()
	defer s.trees.Unlock()
	return s.trees.size
}

// Forget frees the memory that holds trees and the indexes of packs.
func (s *Store) Forget() {
	s.trees.Lock()
	defer s.trees.Unlock()
	s.trees.nodes, s.trees.pages, s.trees.size = map[tree.Digest][]*tree.Node{}, map[*tree.Node][]tree.Digest{}, 0
	s.listed.Store(nil)
}

// ReadTree returns the snapshot from the start of a session.
func (s *Store) ReadTree(r Record) (*tree.Node, error) { return s.ReadCheckpoint(r, r.Start()) }

// ReadCheckpoint returns the snapshot at one of a session's checkpoints. Pin the session while you use it.
func (s *Store) ReadCheckpoint(r Record, c Checkpoint) (*tree.Node, error) {
	from := &reader{store: s}
	defer from.close()
	s.trees.Lock()
	defer s.trees.Unlock()
	top, err := s.trees.read(from, c.tree, 0)
	if err == nil && (len(top) != 1 || top[0].Name != "." || !top[0].IsDir()) {
		err = errMalformed
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the list of files of session %d: %w", r.ID, err)
	}
	return top[0], nil
}

// Recent returns the last tree that the newest session stored, or nil. A walk uses it as a second cache.
func (s *Store) Recent() *tree.Node {
	newest, _ := s.newest() // without it, the walk is only slower
	return s.lastTree(newest)
}

func (s *Store) lastTree(r Record) (root *tree.Node) {
	if all := r.Checkpoints(); r.ID != 0 {
		root, _ = s.ReadCheckpoint(r, all[len(all)-1]) // without it, the walk is only slower
	}
	return root
}

// read returns the entries of a page, each with all that is beneath it.
func (c *treeCache) read(from *reader, page tree.Digest, depth int) ([]*tree.Node, error) {
	if nodes := c.nodes[page]; nodes != nil {
		return nodes, nil
	}
	entries, _, err := from.entries(page, depth)
	if err != nil {
		return nil, err
	}
	nodes := make([]*tree.Node, len(entries))
	for i, e := range entries {
		for _, inner := range e.pages {
			children, err := c.read(from, inner, depth+1)
			if err != nil {
				return nil, err
			}
			e.Children, c.pages[e.Node] = append(e.Children, children...), e.pages
		}
		if nodes[i] = e.Node; !hasValidNames(e.Node) {
			return nil, errMalformed
		}
	}
	c.add(page, nodes)
	return nodes, nil
}

// entries reads a page that lies at some depth in its tree. It also returns the page's size.
func (r *reader) entries(page tree.Digest, depth int) ([]entry, int64, error) {
	data, err := r.read(page)
	if err != nil {
		return nil, 0, err
	} else if depth > tree.MaxDepth {
		return nil, 0, errMalformed
	}
	entries, err := parseEntries(data)
	return entries, int64(len(data)), err
}

// addTree adds the pages of a tree that the store does not have yet, and returns the name of the tree.
func (w *Writer) addTree(ctx context.Context, root *tree.Node) (tree.Digest, error) {
	// After much content, the pages get a pack of their own, so that a start need not load the index of that content.
	if len(w.batch.slots) > 1000 {
		if err := w.batch.closePack(); err != nil {
			return tree.Digest{}, err
		}
	}
	w.batch.kind = treePack
	w.store.trees.Lock()
	defer w.store.trees.Unlock()
	return w.addPage(ctx, []*tree.Node{root})
}

// addPage adds a page with the nodes as its entries. Before that, it adds the pages of the new folders among them.
func (w *Writer) addPage(ctx context.Context, nodes []*tree.Node) (tree.Digest, error) {
	cache := &w.store.trees
	for _, folder := range nodes {
		if len(folder.Children) == 0 || cache.pages[folder] != nil && !w.Repairing {
			continue
		}
		var pages []tree.Digest
		for rest := folder.Children; len(rest) > 0; {
			count := pageLength(rest)
			page, err := w.addPage(ctx, rest[:count])
			if err != nil {
				return page, err
			}
			pages, rest = append(pages, page), rest[count:]
		}
		cache.pages[folder] = pages
	}
	data := appendPage(nil, nodes, cache.pages)
	page, _, err := w.Add(ctx, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), -1)
	if err = cmp.Or(err, ctx.Err()); err == nil {
		cache.add(page, nodes)
	}
	return page, err
}

// pageLength says how many entries the next page of a folder takes. The names decide, as in content-defined
// chunking, so that a new name in a large folder changes one page and moves no other. A page has about 200.
func pageLength(entries []*tree.Node) int {
	const least, oneIn, most = 64, 128, 512
	for i := least; i < min(len(entries), most); i++ {
		if sum := sha256.Sum256([]byte(entries[i].Name)); sum[0]%oneIn == 0 {
			return i
		}
	}
	return min(len(entries), most)
}
