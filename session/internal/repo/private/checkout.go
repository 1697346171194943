package private

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
)

// A checkout is a HEAD, with its index and its unfinished operation.
type checkout struct {
	dir   string // a repository, or the record of one of its worktrees
	tree  string // its files on the host, if that is known
	isNew bool
	stray bool // the box made it in a folder that the host does not have

	head   refs.Move
	commit string // what the box has checked out, if a ref has changed
	stays  bool   // the host's HEAD cannot follow the box's, so only what is staged arrives
}

// headName returns the key of a checkout in [refs.State.Heads].
func headName(dir string) string {
	if repo.IsRecord(dir) {
		return filepath.Base(dir)
	}
	return ""
}

// checkoutsOf returns those of a repository's checkouts that are the box's to change.
func (a *arrival) checkoutsOf(repository string) (all []*checkout) {
	for _, dir := range a.box.dirs() {
		c := &checkout{dir: dir, isNew: a.base[dir] == nil}
		switch {
		case repo.CommonOf(dir) != repository:
			continue
		case c.isNew && repo.IsRecord(dir):
			c.tree = a.treeOf(dir, a.box[dir]["gitdir"].data)
			c.stray = !hostpath.WithinAny(a.Writable, c.tree) || a.isInCopy(c.tree)
		case c.isNew || a.owns(dir):
			c.tree = a.tree(dir)
		default:
			if repo.IsRecord(dir) {
				a.settle(dir, repo.Ref)
			}
			a.settle(dir, repo.Index, repo.Operation)
			continue
		}
		all = append(all, c)
	}
	return all
}

// isInCopy reports whether a worktree's files lie in the copy, as do those that a box makes in a bare repository.
func (a *arrival) isInCopy(tree string) bool {
	inCheckout := func(path string) bool { return hostpath.Within(a.GitDir, path) && hostpath.Within(path, tree) }
	return hostpath.Within(a.GitDir, tree) && !slices.ContainsFunc(slices.Collect(maps.Values(a.Trees)), inCheckout)
}

// checkout brings home the index of a checkout, and the state of its unfinished operation.
func (a *arrival) checkout(ctx context.Context, c *checkout) error {
	if c.stray {
		return nil
	}
	if repo.IsRecord(c.dir) {
		if err := a.record(c); errors.Is(err, errCollision) && !c.isNew {
			c.stays = true
		} else if err != nil {
			return fmt.Errorf("the worktree %q: %w", c.tree, err)
		}
	}
	if err := a.index(ctx, c); err != nil {
		return err
	}
	if c.stays {
		where := ""
		if branch, ok := strings.CutPrefix(c.head.To, "refs/heads/"); ok && c.head.To != c.head.From {
			where = fmt.Sprintf(" on the branch %q", branch)
		}
		a.note(hint.Errorf("HEAD in %q stays as you have it, so git status shows the box's work%s as changes", cmp.Or(c.tree, a.onHostAt(c.dir)), where))
		a.settle(c.dir, repo.Ref, repo.Operation)
		return nil
	}
	return a.swapFiles(c.dir, repo.Operation, func(string) bool { return true })
}

// record brings home a linked worktree's own files. Its refs go by file, since no other worktree shares them.
func (a *arrival) record(c *checkout) error {
	base, box := a.base[c.dir], a.box[c.dir]
	if c.isNew {
		if _, err := os.Lstat(a.onHostAt(c.dir)); err == nil {
			return errCollision
		}
		if err := a.makeGitDir(c.dir, files{"commondir": {data: "../..\n"}, repo.MadeInBox: {}}); err != nil {
			return err
		}
	}
	// The box may move a worktree within what it can write, but not one that it was given.
	movable := a.Trees[a.onHostAt(c.dir)] == "" && hostpath.WithinAny(a.Writable, a.treeOf(c.dir, box["gitdir"].data))
	if base["gitdir"].data != box["gitdir"].data && movable {
		if err := a.swapFile(c.dir, "gitdir"); err != nil {
			return err
		}
	}
	if err := errors.Join(a.settings(c.dir), a.plainFiles(c.dir)); err != nil || c.stays && !c.isNew {
		return err
	}
	a.settle(c.dir, repo.Pointer)
	const tables = "reftable/tables.list"
	if !repo.ValidHead(box["HEAD"].data) || !repo.UseOf(tables).Valid(box[tables].data) {
		return errors.New("its HEAD is damaged")
	}
	// A table comes before the list that names it, and goes after that.
	names := base.changed(box, repo.Ref)
	rank := func(name string) int {
		if _, exists := box[name]; !exists {
			return 2
		} else if name == tables || name == "HEAD" {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(names, func(x, y string) int { return rank(x) - rank(y) })
	for _, name := range names {
		if err := a.swapFile(c.dir, name); err != nil {
			return err
		}
	}
	if c.head.From != c.head.To {
		a.moved(c.dir, c.head)
	}
	a.settle(c.dir, repo.Ref)
	return nil
}

// removeRecords follows git worktree remove and prune, for the worktrees that the box could write.
func (a *arrival) removeRecords(repository string) (err error) {
	for _, dir := range a.base.dirs() {
		if a.box[dir] != nil || !repo.IsRecord(dir) || repo.CommonOf(dir) != repository {
			continue
		}
		tree := a.tree(dir)
		if _, gone := os.Lstat(filepath.Join(tree, ".git")); hostpath.WithinAny(a.Writable, tree) && safefs.Missing(gone) {
			err = errors.Join(err, os.RemoveAll(a.onHostAt(dir)))
			_ = unix.Rmdir(a.onHostAt(filepath.Dir(dir))) // it fails if the folder is not empty
		}
		delete(a.base, dir)
	}
	return err
}
