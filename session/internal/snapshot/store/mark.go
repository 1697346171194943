package store

import (
	"bufio"
	"cmp"
	"errors"
	"io"
	"io/fs"
	"maps"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// marks are the objects that some checkpoints need, beyond those of an earlier set.
type marks struct {
	earlier *marks // or nil
	live    map[tree.Digest]bool
	// These are the pages whose entries are marked. Live cannot tell, since a box can write a file that equals a page.
	visited map[tree.Digest]bool

	gitSize, size int64 // the bytes of git's objects and of all else, before compression
}

func newMarks(earlier *marks) *marks {
	return &marks{earlier: earlier, live: map[tree.Digest]bool{}, visited: map[tree.Digest]bool{}}
}

// keep adds the marks to the earlier set.
func (m *marks) keep() {
	maps.Copy(m.earlier.live, m.live)
	maps.Copy(m.earlier.visited, m.visited)
}

// add marks an object, and its chunks if it has any. It counts the bytes that were not marked before.
func (m *marks) add(s *Store, sum tree.Digest, size int64, total *int64) error {
	if m.live[sum] || m.earlier.live[sum] {
		return nil
	}
	m.live[sum] = true
	if size <= maxPacked {
		*total += size
		return nil
	}
	f, err := openFile(s.path(looseName(sum)+chunkList), unix.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		*total += size
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	for list := bufio.NewReader(f); ; {
		chunk, err := nextChunk(list)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if !m.live[chunk] && !m.earlier.live[chunk] {
			m.live[chunk], *total = true, *total+chunkSize
		}
	}
}

// page marks a page of the folder at dir, and all that it leads to. After damage it marks what it still can.
func (m *marks) page(r *reader, sum tree.Digest, dir string, depth int) error {
	if m.visited[sum] || m.earlier.visited[sum] {
		return nil
	}
	entries, size, err := r.entries(sum, depth)
	err = cmp.Or(m.add(r.store, sum, size, &m.size), err)
	if err == nil {
		err = m.entries(r, entries, dir, depth)
	}
	m.visited[sum] = err == nil
	return err
}

// entries marks the content of some entries of the folder at dir. It goes on after damage, but not after other errors.
func (m *marks) entries(r *reader, entries []entry, dir string, depth int) (damage error) {
	total := &m.size
	if project.IsGitObject(r.store.project.GitPath(tree.Join(dir, "name"))) {
		total = &m.gitSize
	}
	for _, e := range entries {
		if e.HasContent() {
			if err := m.add(r.store, e.Sum, e.Size, total); err != nil {
				return err
			}
		}
		for _, child := range e.Children { // format 1 has them in place of pages
			if err := m.entries(r, []entry{{Node: child}}, tree.Join(dir, e.Name), depth+1); err != nil {
				return err
			}
		}
		for _, page := range e.pages {
			err := m.page(r, page, tree.Join(dir, e.Name), depth+1)
			if err != nil && !isDamage(err) {
				return err
			}
			damage = cmp.Or(damage, err)
		}
	}
	return damage
}

func isDamage(err error) bool { return errors.Is(err, ErrDamaged) || errors.Is(err, errMalformed) }
