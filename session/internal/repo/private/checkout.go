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

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/repo"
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

// name is what package refs calls the checkout.
func (c *checkout) name() string {
	if isRecord(c.dir) {
		return filepath.Base(c.dir)
	}
	return ""
}

// checkoutsOf returns those of a repository's checkouts that are the box's to change.
func (a *arrival) checkoutsOf(repository string) (all []*checkout) {
	for _, dir := range a.box.dirs() {
		c := &checkout{dir: dir, isNew: a.base[dir] == nil}
		switch {
		case commonOf(dir) != repository:
			continue
		case c.isNew && isRecord(dir):
			c.tree = a.treeOf(dir, a.box[dir]["gitdir"].data)
			c.stray = !hostpath.WithinAny(a.Writable, c.tree) || a.isInCopy(c.tree)
		case c.isNew || a.owns(dir):
			c.tree = a.tree(dir)
		default:
			if isRecord(dir) {
				a.settle(dir, ref)
			}
			a.settle(dir, index, operation)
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

func (a *arrival) checkout(ctx context.Context, c *checkout) error {
	if c.stray {
		return nil
	}
	if isRecord(c.dir) {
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
		a.settle(c.dir, ref, operation)
		return nil
	}
	for _, name := range a.base[c.dir].changed(a.box[c.dir], operation) {
		if err := a.swapFile(c.dir, name); errors.Is(err, errCollision) {
			a.note(hint.Errorf("you and the box both changed %q, and yours stays", a.onHostAt(c.dir, name)))
		} else if err != nil {
			return err
		}
	}
	a.settle(c.dir, operation)
	return nil
}

// record brings home a linked worktree's own files. Its refs go by file, since no other worktree shares them.
func (a *arrival) record(c *checkout) error {
	base, box := a.base[c.dir], a.box[c.dir]
	if c.isNew {
		if _, err := os.Lstat(a.onHostAt(c.dir)); err == nil {
			return errCollision
		}
		if err := errors.Join(a.swap(c.dir, "commondir", nil, &file{data: "../..\n"}), a.swap(c.dir, repo.MadeInBox, nil, &file{}), os.MkdirAll(a.onHostAt(c.dir, "refs"), 0o777)); err != nil {
			return err
		}
	}
	// The project's own record, and those of its submodules, keep their places.
	movable := a.Trees[a.onHostAt(c.dir)] == "" && hostpath.WithinAny(a.Writable, a.treeOf(c.dir, box["gitdir"].data))
	if base["gitdir"].data != box["gitdir"].data && movable {
		if err := a.swapFile(c.dir, "gitdir"); err != nil {
			return err
		}
	}
	if err := errors.Join(a.settings(c.dir), a.plainFiles(c.dir)); err != nil || c.stays && !c.isNew {
		return err
	}
	a.settle(c.dir, tie)
	const tables = "reftable/tables.list"
	if !repo.ValidHead(box["HEAD"].data) || strings.Contains(box[tables].data, "/") { // git removes the tables that the list names
		return errors.New("its HEAD is damaged")
	}
	// A table comes before the list that names it, and goes after that.
	names := base.changed(box, ref)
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
	a.settle(c.dir, ref)
	return nil
}
