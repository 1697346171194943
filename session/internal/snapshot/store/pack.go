package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"sort"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A pack is a file of small objects, followed by their index and a trailer. It never changes once it has its name.
const (
	maxPacked = 1 << 20  // a larger object gets a file of its own
	packSize  = 16 << 20 // a pack is closed once it has this many bytes

	slotSize    = 32 + 3*4
	packMagic   = "nsp2"
	trailerSize = 4 + len(packMagic)
)

// A pack's name starts with its kind. Packs that hold trees are searched first, so a start loads no other index.
const (
	treePack    = "t"
	contentPack = "c"
)

func newPackName(kind string) string {
	return fmt.Sprintf("packs/%s%016x-%s", kind, time.Now().UnixNano(), safefs.RandomName())
}

// A slot says where in a pack an object is. The object is compressed unless its length is its size.
type slot struct {
	sum                  tree.Digest
	offset, length, size uint32
}

// An index is a pack's slots as they are on disk, sorted by hash.
type index []byte

func (x index) len() int { return len(x) / slotSize }

func (x index) at(i int) slot {
	b, number := x[i*slotSize:], binary.BigEndian.Uint32
	return slot{tree.Digest(b), number(b[32:]), number(b[36:]), number(b[40:])}
}

func (x index) find(sum tree.Digest) (slot, bool) {
	i, found := sort.Find(x.len(), func(i int) int { return bytes.Compare(sum[:], x[i*slotSize:][:len(sum)]) })
	if !found {
		return slot{}, false
	}
	return x.at(i), true
}

func appendIndex(b []byte, slots []slot) []byte {
	slices.SortFunc(slots, func(a, b slot) int { return bytes.Compare(a.sum[:], b.sum[:]) })
	for _, s := range slots {
		b = append(b, s.sum[:]...)
		for _, number := range [...]uint32{s.offset, s.length, s.size} {
			b = binary.BigEndian.AppendUint32(b, number)
		}
	}
	return append(binary.BigEndian.AppendUint32(b, uint32(len(slots))), packMagic...)
}

// readIndex returns an empty index if the trailer is damaged. It checks no slot, since each object has a hash.
func readIndex(file io.ReaderAt, size int64) (index, error) {
	var trailer [trailerSize]byte
	end := size - int64(trailerSize)
	if end < 0 {
		return nil, nil
	}
	if _, err := file.ReadAt(trailer[:], end); err != nil {
		return nil, err
	}
	length := int64(binary.BigEndian.Uint32(trailer[:])) * slotSize
	if string(trailer[4:]) != packMagic || length > end {
		return nil, nil
	}
	x := make(index, length)
	_, err := file.ReadAt(x, end-length)
	return x, err
}

type pack struct {
	name  string                // relative to the store
	index func() (index, error) // reads it once
}

func (p *pack) kind() string { return strings.TrimPrefix(p.name, "packs/")[:1] }

func (s *Store) loadIndex(name string) (index, error) {
	f, err := openFile(s.path(name), unix.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil // it was repacked since the listing
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return nil, err
	}
	return readIndex(f, size)
}

// packs returns the last listing, or makes one.
func (s *Store) packs() ([]*pack, error) {
	if known := s.listed.Load(); known != nil {
		return *known, nil
	}
	return s.listPacks()
}

// listPacks lists the packs that hold trees, newest first, and then the others. It keeps the indexes that are loaded.
func (s *Store) listPacks() ([]*pack, error) {
	names, err := readNames(s.path("packs"))
	if err != nil {
		return nil, err
	}
	known := map[string]*pack{}
	if old := s.listed.Load(); old != nil {
		for _, p := range *old {
			known[p.name] = p
		}
	}
	var packs []*pack
	for _, name := range slices.Backward(names) {
		if !strings.HasPrefix(name, treePack) && !strings.HasPrefix(name, contentPack) {
			continue
		}
		p := known["packs/"+name]
		if p == nil {
			p = &pack{"packs/" + name, sync.OnceValues(func() (index, error) { return s.loadIndex("packs/" + name) })}
		}
		packs = append(packs, p)
	}
	s.listed.Store(&packs)
	return packs, nil
}
