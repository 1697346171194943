package store

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A storedTree is a tree with its name in the store.
type storedTree struct {
	sum   tree.Digest
	root  *tree.Node
	pages map[*tree.Node][]tree.Digest // of folders, so that one that has not changed is not written again
}

// ReadTree returns the snapshot from the start of a session.
func (s *Store) ReadTree(r Record) (*tree.Node, error) { return s.ReadCheckpoint(r, r.Start()) }

// ReadCheckpoint returns the snapshot at one of a session's checkpoints. Hold the session while you use it.
func (s *Store) ReadCheckpoint(r Record, c Checkpoint) (*tree.Node, error) {
	t, err := s.readTree(c.tree)
	if err != nil {
		return nil, fmt.Errorf("cannot read the list of files of session %d: %w", r.ID, err)
	}
	return t.root, nil
}

// Forget frees the memory that holds indexes, and the start of the session that was begun last.
func (s *Store) Forget() {
	s.last.Store(nil)
	s.listed.Store(nil)
}

func (s *Store) readTree(sum tree.Digest) (storedTree, error) {
	r := &reader{store: s}
	defer r.close()
	top, err := r.entries(sum)
	if err != nil {
		return storedTree{}, err
	}
	if len(top) != 1 || top[0].Name != "." || !top[0].IsDir() {
		return storedTree{}, errManifest
	}
	t := storedTree{sum, top[0].Node, map[*tree.Node][]tree.Digest{}}
	if err := t.readFolder(r, top[0], 0); err != nil {
		return storedTree{}, err
	}
	return t, nil
}

func (r *reader) entries(sum tree.Digest) ([]entry, error) {
	data, err := r.read(sum)
	if err != nil {
		return nil, err
	}
	return parseEntries(data)
}

func (t storedTree) readFolder(r *reader, folder entry, depth int) error {
	if len(folder.pages) == 0 {
		return nil
	}
	t.pages[folder.Node] = folder.pages
	last := ""
	for _, page := range folder.pages {
		entries, err := r.entries(page)
		if err != nil {
			return err
		}
		folder.Children = slices.Grow(folder.Children, len(entries))
		for _, e := range entries {
			if !follows(last, e.Name) || depth >= tree.MaxDepth {
				return errManifest
			}
			if err := t.readFolder(r, e, depth+1); err != nil {
				return err
			}
			folder.Children, last = append(folder.Children, e.Node), e.Name
		}
	}
	return nil
}

// addTree adds the folders that the cached tree does not have.
func (w *Writer) addTree(ctx context.Context, root *tree.Node) (t storedTree, err error) {
	// A large batch gives its trees a pack of their own, so that a start need not load the index of its content.
	if len(w.batch.slots) > 1000 {
		if err := w.batch.closePack(); err != nil {
			return t, err
		}
	}
	w.batch.kind = treePack
	t = storedTree{root: root, pages: make(map[*tree.Node][]tree.Digest, len(w.cached.pages))}
	if err := w.addFolder(ctx, t, root); err != nil {
		return t, err
	}
	t.sum, err = w.addPage(ctx, t, []*tree.Node{root})
	return t, err
}

func (w *Writer) addFolder(ctx context.Context, t storedTree, folder *tree.Node) error {
	for _, child := range folder.Children {
		if err := w.addFolder(ctx, t, child); err != nil {
			return err
		}
	}
	if pages, known := w.cached.pages[folder]; known && !w.Mending {
		t.pages[folder] = pages
		return nil
	}
	if len(folder.Children) > 0 {
		t.pages[folder] = nil // it may occur twice in the tree
	}
	for rest := folder.Children; len(rest) > 0; {
		count := pageLength(rest)
		sum, err := w.addPage(ctx, t, rest[:count])
		if err != nil {
			return err
		}
		t.pages[folder], rest = append(t.pages[folder], sum), rest[count:]
	}
	return nil
}

func (w *Writer) addPage(ctx context.Context, t storedTree, nodes []*tree.Node) (tree.Digest, error) {
	data := appendPage(nil, nodes, t.pages)
	sum, _, err := w.Add(ctx, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), -1)
	return sum, cmp.Or(err, ctx.Err())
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
