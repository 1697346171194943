// Package restore writes the old side of some changes back into a project.
package restore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// An Outcome is what an undo did.
type Outcome struct {
	ID         int             // the undo's own session, or 0 if it did not begin
	Restored   int             // paths that got their old state back
	Removed    int             // paths that were new
	Refs       int             // that were moved
	Refused    []string        // refs and the like that could not go back, because git has lost their objects
	LeftAlone  []tree.Omission // new, and not removed, because they could not be stored
	MovedAside []string        // the new names of what was in the way and could not be stored
}

// A restorer takes changes back. All that it removes is in the store already, so it needs no temporary files, which a
// kill would leave in the project. It never writes into a file that exists, which could be a hard link to outside.
type restorer struct {
	Outcome
	store    *store.Store
	at       cursor
	intact   map[inode]string // for each file that had several hard links, a path that has its old state now
	failures int
	first    error
}

// An inode identifies a file with several hard links. The number alone would not do, since a merged tree has nodes from
// several folders and times.
type inode struct {
	number uint64
	mode   uint32
	sum    tree.Digest
}

func inodeOf(n *tree.Node) inode { return inode{n.Inode, n.Mode, n.Sum} }

// Changes gives each changed path of the open project its old state. The id is that of the session which records this.
// If some paths fail, it does the rest.
func Changes(ctx context.Context, s *store.Store, root, id int, found *compare.Result) (Outcome, error) {
	r := restorer{store: s, at: cursor{root: root}, intact: map[inode]string{}, Outcome: Outcome{ID: id}}
	r.findIntact(".", found.Before, found.After)
	changes := found.Changes
	defer r.at.leave(0)
	do := func(ch compare.Change, step func(context.Context, compare.Change) error) {
		if ctx.Err() != nil {
			return
		}
		if err := step(ctx, ch); err != nil {
			r.failures++
			r.first = cmp.Or(r.first, fmt.Errorf("%q: %w", ch.Path, err))
		}
	}
	for _, ch := range slices.Backward(changes) {
		if ch.Before == nil {
			do(ch, r.remove)
		}
	}
	for _, ch := range changes {
		if ch.Before != nil && !ch.StaysPut() && (!ch.Before.IsDir() || !ch.After.IsDir()) {
			do(ch, r.replace)
		}
	}
	for _, ch := range slices.Backward(changes) {
		if ch.Before.IsDir() && !ch.StaysPut() {
			do(ch, r.finishFolder)
		}
	}
	return r.Outcome, r.failure(ctx)
}

// findIntact notes the files with several names that are still as they were.
func (r *restorer) findIntact(path string, old, now *tree.Node) {
	if old.HasContent() && old.Inode == now.Inode && tree.Same(old, now) {
		r.intact[inodeOf(old)] = path
	}
	for a, b := range tree.Pairs(old, now) {
		if a.Recorded() && b != nil && (a.IsDir() || a.Links > 1) {
			r.findIntact(tree.Join(path, a.Name), a, b)
		}
	}
}

func (r *restorer) failure(ctx context.Context) error {
	if ctx.Err() != nil {
		return hint.Errorf("the undo is not complete: %w", ctx.Err()).Hint("run it again to finish")
	}
	if r.failures == 0 {
		return nil
	}
	fix := "all else is done; put that right, and run the same undo again"
	if errors.Is(r.first, store.ErrDamaged) {
		fix = "all else is done; another session may hold a different version: see nsbox sessions"
	}
	if r.failures == 1 {
		return hint.Errorf("cannot undo 1 path: %w", r.first).Hint("%s", fix)
	}
	return hint.Errorf("cannot undo %d paths, among them %w", r.failures, r.first).Hint("%s", fix)
}

func (r *restorer) remove(_ context.Context, ch compare.Change) error {
	if ch.After.Omitted() {
		r.LeftAlone = append(r.LeftAlone, tree.Omission{Path: ch.Path, Reason: ch.After.LeftOut})
		return nil
	}
	dir, name, err := r.at.parentOf(ch.Path)
	if err == nil {
		err = unlink(dir, name, ch.After)
	}
	if errors.Is(err, unix.ENOTEMPTY) || errors.Is(err, unix.ENOENT) {
		return nil // it holds something that is left alone, or is gone already
	} else if err == nil && !ch.Implied {
		r.Removed++
	}
	return err
}

func (r *restorer) replace(ctx context.Context, ch compare.Change) error {
	dir, name, err := r.at.parentOf(ch.Path)
	if err != nil {
		return err
	}
	if ch.KeepsItsFile() {
		if err = setAttributesAt(dir, name, ch.Before); err == nil {
			r.Restored++
		}
		return err
	}
	if ch.Before.HasContent() {
		if err := r.store.Verify(ctx, ch.Before.Sum); err != nil {
			return err
		}
	}
	if ch.After.Recorded() {
		err = unlink(dir, name, ch.After)
	}
	if ch.After.Omitted() || errors.Is(err, unix.ENOTEMPTY) {
		err = r.moveAside(dir, name, ch.Path)
	}
	if err != nil {
		return err
	}
	switch ch.Before.Kind() {
	case tree.Folder:
		return unix.Mkdirat(dir, name, 0o700)
	case tree.File:
		if !r.link(dir, name, ch.Before) {
			err = r.writeFile(ctx, dir, name, ch)
		}
		if err == nil && ch.Before.Links > 1 {
			r.intact[inodeOf(ch.Before)] = ch.Path
		}
	case tree.Link:
		err = unix.Symlinkat(ch.Before.Target, dir, name)
	default:
		err = unix.Mkfifoat(dir, name, 0o600)
	}
	if err == nil && !ch.Before.Is(tree.File) {
		err = setAttributesAt(dir, name, ch.Before)
	}
	if err == nil {
		r.Restored++
	}
	return err
}

func (r *restorer) finishFolder(_ context.Context, ch compare.Change) (err error) {
	if ch.Path == "." {
		r.at.leave(0)
		err = setAttributes(r.at.root, ch.Before)
	} else if dir, name, openErr := r.at.parentOf(ch.Path); openErr != nil {
		err = openErr
	} else {
		err = setAttributesAt(dir, name, ch.Before)
	}
	if err == nil && ch.After.IsDir() && ch.After.Omitted() {
		return fmt.Errorf("its content was not compared: %s", ch.After.LeftOut)
	} else if err == nil && !ch.Implied {
		r.Restored++
	}
	return err
}
