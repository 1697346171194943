package store

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// Collected is what GC did.
type Collected struct {
	Kept    int   `json:"kept"`              // sessions
	Dropped int   `json:"dropped"`           // sessions
	Size    int64 `json:"size"`              // bytes that the store holds now
	Freed   int64 `json:"freed"`             // bytes
	Damaged []int `json:"damaged,omitempty"` // sessions whose list of files is damaged
}

// GC drops the sessions beyond the limits, and frees all that no session needs. It works on a full disk.
func (s *Store) GC(ctx context.Context) (Collected, error) {
	if _, err := readFormat(s.dir); errors.Is(err, fs.ErrNotExist) {
		return Collected{}, nil
	}
	unlock, err := s.lock(ctx, patience)
	if err != nil {
		return Collected{}, err
	}
	defer unlock()
	records, err := s.records()
	if err != nil {
		return Collected{}, err
	}
	before := len(records)
	c, err := s.collect(ctx, s.trim(records))
	if err != nil {
		return Collected{}, fmt.Errorf("cannot clean the snapshot store: %w", err)
	}
	c.Dropped = before - c.Kept
	return c, nil
}

// collect applies KeepSize, and removes the objects that are left without a session. The caller holds the lock.
func (s *Store) collect(ctx context.Context, records []Record) (c Collected, err error) {
	keep := s.protected(records)
	var first, others []Record
	for _, r := range slices.Backward(records) {
		if slices.Contains(keep, r.ID) || s.inUse(r) {
			first = append(first, r)
		} else {
			others = append(others, r)
		}
	}
	live := map[tree.Digest]bool{}
	var history int64
	full := false
	for i, r := range slices.Concat(first, others) {
		if ctx.Err() != nil {
			return c, ctx.Err()
		}
		if full && s.drop(r) {
			continue
		}
		more, size, err := s.mark(r, live)
		if errors.Is(err, ErrDamaged) || errors.Is(err, errManifest) {
			c.Damaged = append(c.Damaged, r.ID) // without their names, its files are of no use to undo
		} else if err != nil {
			return c, err
		}
		if i >= len(first) {
			full = full || history+size > s.limits.KeepSize
			if full && s.drop(r) {
				for _, sum := range more {
					delete(live, sum)
				}
				continue
			}
			history += size
		}
		c.Kept++
	}
	// A power cut must not bring back a session whose objects are gone.
	if err := syncPaths(s.path("sessions")); err != nil {
		return c, err
	}
	if err := s.sweep(ctx, live, &c); err != nil {
		return c, err
	}
	s.writeUsage(usage{history: history})
	return c, nil
}

// mark adds a session's objects to live, and returns those that were not in it, with their size.
func (s *Store) mark(r Record, live map[tree.Digest]bool) (more []tree.Digest, size int64, err error) {
	add := func(sum tree.Digest, bytes int64) {
		if !live[sum] {
			live[sum] = true
			more, size = append(more, sum), size+bytes
		}
	}
	for _, c := range s.detailed(r).Checkpoints() {
		root, err := s.ReadCheckpoint(r, c)
		if err != nil {
			return more, size, err
		}
		add(c.tree, 0)
		root.EachFile(func(n *tree.Node) { add(n.Sum, n.Size) })
	}
	return more, size, nil
}

func (s *Store) sweep(ctx context.Context, live map[tree.Digest]bool, c *Collected) error {
	if err := os.RemoveAll(s.path("tmp")); err != nil {
		return err
	}
	names, err := readNames(s.path("objects"))
	if err != nil {
		return err
	}
	missing := len(live)
	for _, name := range names {
		sum, ok := parseDigest(name)
		info, err := os.Lstat(s.path("objects/" + name))
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			return err
		case !ok:
		case live[sum]:
			c.Size += info.Size()
			missing--
		default:
			if err := os.Remove(s.path("objects/" + name)); err != nil {
				return err
			}
			c.Freed += info.Size()
		}
	}
	if missing > 0 {
		s.noteDamage()
	}
	return nil
}
