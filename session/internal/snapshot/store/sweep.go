package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// Each checkpoint adds a pack, and each start opens them. So small ones are merged once there are this many.
const (
	maxSmallPacks = 12
	smallPack     = 512 << 10
)

// sweep removes the objects that are not live. Unless it is thorough, it leaves large packs that are mostly live.
func (s *Store) sweep(ctx context.Context, live map[tree.Digest]bool, thorough bool) error {
	missing := maps.Clone(live)
	if err := cmp.Or(os.RemoveAll(s.path("tmp")), s.sweepLoose(ctx, live, missing)); err != nil {
		return err
	}
	packs, err := s.listPacks()
	if err != nil {
		return err
	}
	var sparse, unreadable []*pack
	for _, p := range packs {
		used, unused, err := p.weigh(live, missing)
		shared := s.stat(p).Nlink > 1 // a copy of its live part would take room, and free none
		worthCopying := thorough || used < smallPack || unused > used/4
		switch {
		case err != nil:
			return err
		case used+unused == 0:
			unreadable = append(unreadable, p)
		case used == 0:
			if err := os.Remove(s.path(p.name)); err != nil {
				return err
			}
		case shared && unused > used, !shared && unused > 0 && worthCopying:
			sparse = append(sparse, p)
		}
	}
	if len(missing) > 0 {
		s.noteDamage()
	} else if err := s.removePacks(unreadable); err != nil { // while content is missing, they may hold it
		return err
	}
	for _, p := range sparse {
		err := s.repack(ctx, []*pack{p}, func(sum tree.Digest) bool { return live[sum] })
		if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
			continue // a smaller one may fit
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) sweepLoose(ctx context.Context, live, missing map[tree.Digest]bool) error {
	names, err := readNames(s.path("objects"))
	for _, name := range names {
		sum, ok := parseDigest(strings.TrimSuffix(name, filepath.Ext(name)))
		if ok && live[sum] {
			delete(missing, sum)
		} else if ok {
			if err := cmp.Or(ctx.Err(), os.Remove(s.path("objects/"+name))); err != nil {
				return err
			}
		}
	}
	return err
}

// weigh returns the bytes of a pack that are live and those that are not, and takes its objects out of missing.
func (p *pack) weigh(live, missing map[tree.Digest]bool) (used, unused int64, err error) {
	x, err := p.index()
	for i := range x.len() {
		if slot := x.at(i); live[slot.sum] {
			used += int64(slot.length) + slotSize
			delete(missing, slot.sum)
		} else {
			unused += int64(slot.length) + slotSize
		}
	}
	return used, unused, err
}

// stat returns the zero status for a pack that is gone.
func (s *Store) stat(p *pack) (st unix.Stat_t) {
	_ = unix.Stat(s.path(p.name), &st)
	return st
}

func (s *Store) mergeSmallPacks(ctx context.Context) error {
	packs, err := s.packs()
	if err != nil || len(packs) < maxSmallPacks {
		return err
	}
	var small []*pack
	for _, p := range packs {
		if p.kind() != treePack {
			break
		}
		if st := s.stat(p); st.Nlink == 1 && st.Size < smallPack {
			if x, _ := p.index(); x.len() > 0 { // sweep decides about an unreadable one
				small = append(small, p)
			}
		}
	}
	if len(small) < maxSmallPacks {
		return nil
	}
	return s.repack(ctx, small, func(tree.Digest) bool { return true })
}

// repack copies the wanted objects of packs of one kind to new ones, and removes the old once those are on disk.
func (s *Store) repack(ctx context.Context, packs []*pack, wanted func(tree.Digest) bool) error {
	b, r := s.newBatch(packs[0].kind()), reader{store: s}
	defer b.discard()
	defer r.close()
	for _, p := range packs {
		x, err := p.index()
		for i := 0; i < x.len() && err == nil; i++ {
			if slot := x.at(i); wanted(slot.sum) {
				_, err = r.load(location{p.name, true, slot})
				if errors.Is(err, ErrDamaged) {
					s.noteDamage()
					err = nil
				} else if err == nil {
					err = b.addPacked(slot.sum, r.stored, int(slot.size))
				}
			}
		}
		if err != nil {
			return err
		}
	}
	if err := b.commit(ctx, false); err != nil {
		return err
	}
	return s.removePacks(packs)
}

func (s *Store) removePacks(packs []*pack) (err error) {
	for _, p := range packs {
		err = cmp.Or(err, os.Remove(s.path(p.name)))
	}
	s.listed.Store(nil)
	return err
}
