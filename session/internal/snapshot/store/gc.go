package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/nsbox/nsbox/session/internal/state"
)

// Collected is what GC did.
type Collected struct {
	Kept    int   // sessions
	Dropped int   // sessions
	Size    int64 // bytes of disk that the store takes now
	Freed   int64 // bytes of disk
	Damaged []int // sessions whose list of files is damaged
	Losses  Losses
}

// GC drops the sessions beyond the limits, and frees all that no session needs. It works on a full disk.
func (s *Store) GC(ctx context.Context) (Collected, error) {
	if _, _, err := readFormat(s.dir); errors.Is(err, fs.ErrNotExist) {
		return Collected{}, nil
	}
	p, err := s.beginPruning(ctx, patience)
	if err != nil {
		return Collected{}, err
	}
	defer p.unlock()
	sessions, size := len(p.records), s.diskUse()
	p.trim()
	err = p.collect(ctx, true)
	p.Kept, p.Dropped, p.Size = len(p.records), sessions-len(p.records), s.diskUse()
	p.Freed = max(size-p.Size, 0)
	if err != nil {
		err = fmt.Errorf("cannot clean the snapshot store: %w", err)
	}
	return p.Collected, err
}

// The folders that hold a store's data. A user may have moved any of them, and left a link.
var folders = [...]string{"sessions", "objects", "packs"}

func (s *Store) diskUse() (size int64) {
	for _, name := range folders {
		size += state.DiskUse(s.path(name))
	}
	return size + state.DiskUse(s.path("tmp"))
}

// Remove deletes the whole store, unless a session is in use.
func (s *Store) Remove(ctx context.Context) error {
	if _, _, err := readFormat(s.dir); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	p, err := s.beginPruning(ctx, patience)
	if err != nil {
		return err
	}
	defer p.unlock()
	if slices.ContainsFunc(p.records, s.inUse) {
		return errors.New("one of its sessions is in use")
	}
	// The sessions go first and the format file last, so a kill leaves a store that gc can finish.
	for _, name := range folders {
		names, err := readNames(s.path(name))
		for _, file := range names {
			err = cmp.Or(err, os.RemoveAll(filepath.Join(s.path(name), file)))
		}
		if err != nil {
			return err
		}
	}
	return os.RemoveAll(s.dir)
}

// collect applies KeepSize, and removes the objects that are left without a session.
func (p *pruning) collect(ctx context.Context, thorough bool) error {
	if err := p.SyncGitDir(); err != nil {
		return err
	}
	p.listed.Store(nil)
	c := collection{pruning: p, reader: &reader{store: p.Store}, kept: newMarks(nil)}
	err := c.choose(ctx)
	c.reader.close()
	if err != nil {
		return err
	}
	// A power cut must not bring back a session whose objects are gone.
	if err := syncPaths(p.path("sessions")); err != nil {
		return err
	}
	if err := p.sweep(ctx, c.kept.live, thorough); err != nil {
		return err
	}
	p.writeUsage(usage{history: c.history})
	return nil
}

// A collection chooses what fits in KeepSize.
type collection struct {
	*pruning
	reader  *reader
	kept    *marks
	history int64 // bytes that count against KeepSize
	gitRoom int64 // bytes of git's objects that may still be kept without counting
}

// choose keeps the sessions that fit, beginning with the most valuable. It drops only one that does not fit, so a large
// session pushes no small one out.
func (c *collection) choose(ctx context.Context) error {
	var others []Record
	keep := c.protected()
	for _, r := range c.records[max(len(c.records)-c.limits.KeepSessions, 0):] {
		// What an undo removed from the project may be nowhere else, and the user was told that it can come back.
		if r.Undoes != 0 {
			keep = append(keep, r.ID)
		}
	}
	for _, r := range slices.Backward(c.byValue()) {
		if !slices.Contains(keep, r.ID) && !c.inUse(r) {
			others = append(others, r)
			continue
		}
		m, err := c.mark(ctx, r, r.Checkpoints())
		if err != nil {
			return err
		}
		m.keep()
		// "git gc" rewrites all objects, so older sessions then hold the same history in other, often larger files.
		// That must not use up KeepSize.
		c.gitRoom += 2 * m.gitSize
	}
	var left []Record
	for _, r := range others {
		gone, err := c.fit(ctx, r, r.Checkpoints()[:1], c.drop)
		if err != nil {
			return err
		} else if gone {
			c.Losses.TooLarge = append(c.Losses.TooLarge, r.ID)
		} else {
			left = append(left, r)
		}
	}
	// Turns and ends get the room that the starts leave.
	for _, r := range left {
		gone, err := c.fit(ctx, r, r.Checkpoints()[1:], c.thin)
		if err != nil {
			return err
		} else if gone {
			c.Losses.Thinned = append(c.Losses.Thinned, r.ID)
		}
	}
	return nil
}

// fit keeps some checkpoints of a session if there is room for them. Otherwise it calls remove, and keeps them only if
// that fails.
func (c *collection) fit(ctx context.Context, r Record, checkpoints []Checkpoint, remove func(Record) bool) (gone bool, err error) {
	m, err := c.mark(ctx, r, checkpoints)
	if err != nil {
		return false, err
	}
	free := min(m.gitSize, c.gitRoom)
	cost := m.size + m.gitSize - free
	if cost > 0 && c.history+cost > c.limits.KeepSize && remove(r) {
		return true, nil
	}
	m.keep()
	c.history, c.gitRoom = c.history+cost, c.gitRoom-free
	return false, nil
}

func (c *collection) mark(ctx context.Context, r Record, checkpoints []Checkpoint) (*marks, error) {
	if r.unread != nil {
		return nil, r.unread // it may have turns, whose content would be swept away
	}
	m := newMarks(c.kept)
	for _, checkpoint := range checkpoints {
		err := cmp.Or(ctx.Err(), m.page(c.reader, checkpoint.tree, ".", 0))
		if err != nil && !isDamage(err) {
			return nil, err
		}
		if err != nil && !slices.Contains(c.Damaged, r.ID) {
			c.Damaged = append(c.Damaged, r.ID) // an undo cannot find the files beneath the damage, so they are not kept
		}
	}
	return m, nil
}
