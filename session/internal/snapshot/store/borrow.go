package store

import (
	"context"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// Stores share content as the clones of "git clone --local" do: by hard links to files that never change. So each
// store is still complete, with its own lock and limits, and collecting garbage in one cannot harm another.
//
// A box cannot use this to read another project. A pack is linked only for content that this project already has,
// no tree names its other objects, and the other store is never written.
const (
	borrowAfter = 256 << 10 // bytes that a writer stores before it looks at other stores; a new store looks sooner
	worthALink  = 32 << 10  // bytes that it must need of a pack to link it; a common licence is not enough
	maxOffers   = 1 << 20   // objects of other stores that it keeps an index of
)

// An offer is a file of another store.
type offer struct {
	from *Store
	name string
	pack *pack // nil for an object's own file

	mu     sync.Mutex
	wanted int64 // bytes
	linked bool
}

// shortKey stands for a hash among the offers. A wrong match only fails to verify.
func shortKey(sum tree.Digest) uint64 { return binary.BigEndian.Uint64(sum[:]) }

// borrow links a file of another store that holds a sound copy of the object, if that is worth it.
func (w *Writer) borrow(ctx context.Context, sum tree.Digest, size int64) bool {
	if stored := w.reserved.Load() + size; w.Repairing || stored < worthALink || stored < borrowAfter && w.Last.ID != 0 {
		return false
	}
	o := w.offers()[shortKey(sum)]
	if o == nil {
		return false
	}
	at := location{name: o.name, packed: o.pack != nil, slot: slot{sum: sum}}
	if at.packed {
		x, _ := o.pack.index()
		at.slot, _ = x.find(sum)
	}
	if at.sum != sum || o.from.check(ctx, at, nil) != nil {
		return false
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.wanted += size; !o.linked && o.wanted >= worthALink {
		// A pack of the same name is the same pack. An object's file of the same name may be a damaged copy.
		err := unix.Link(o.from.path(o.name), w.store.path(o.name))
		o.linked = err == nil || at.packed && errors.Is(err, unix.EEXIST)
		if !at.packed {
			w.reusesLoose.Store(true)
		}
	}
	return o.linked
}

// offers indexes what the other stores hold, beginning with those that were used last. It skips a store that it cannot
// read, which only makes this one take more room.
func (s *Store) offers() map[uint64]*offer {
	var dirs []string
	used := map[string]int64{}
	states := []string{s.state}
	if s.Peers != nil {
		states = s.Peers()
	}
	for _, state := range states {
		names, _ := readNames(filepath.Join(state, "snapshots"))
		for _, name := range names {
			dir := filepath.Join(state, "snapshots", name)
			if info, err := os.Stat(dir + "/sessions"); err == nil && dir != s.dir {
				dirs, used[dir] = append(dirs, dir), info.ModTime().Unix()
			}
		}
	}
	slices.SortFunc(dirs, func(a, b string) int { return int(used[b] - used[a]) })
	all, seen := map[uint64]*offer{}, map[string]bool{}
	for i := 0; i < len(dirs) && len(all) < maxOffers; i++ {
		other := &Store{dir: dirs[i]}
		packs, _ := other.packs()
		for _, p := range packs {
			if seen[p.name] || len(all) >= maxOffers {
				continue
			}
			seen[p.name] = true
			o := &offer{from: other, name: p.name, pack: p}
			x, _ := p.index()
			for i := range x.len() {
				all[shortKey(x.at(i).sum)] = o
			}
		}
		names, _ := readNames(other.path("objects"))
		for _, name := range names {
			if sum, ok := parseDigest(strings.TrimSuffix(name, compressed)); ok {
				all[shortKey(sum)] = &offer{from: other, name: "objects/" + name}
			}
		}
	}
	return all
}
