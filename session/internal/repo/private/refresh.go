package private

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
)

// refresh replaces the refs, the index and what goes with them. Settings and hooks stay, since a mount may cover one.
func (r *Repository) refresh(ctx context.Context) error {
	now, unchanged, err := r.listCopy()
	if !unchanged {
		return cmp.Or(err, errors.New("it has work that has not arrived"))
	}
	real, err := list(r.GitDir, r.copied())
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(r.path(gitName))
	if err != nil {
		return err
	}
	defer root.Close()
	// Without these two, nothing arrives. So if this is cut short, the refs that are missing do not pass for deleted ones.
	if err := errors.Join(os.Remove(r.path(baseName)), os.Remove(r.path(madeName))); err != nil {
		return err
	}
	replaced := func(c repo.Class) bool { return c >= repo.Ref && c != repo.Config || c == repo.Transient }
	for _, dir := range now.dirs() {
		if real[dir] == nil {
			if repo.IsRecord(dir) {
				err = errors.Join(err, root.RemoveAll(dir))
			}
			continue
		}
		now[dir]["logs"] = file{} // a listing leaves the reflogs out
		for name := range now[dir] {
			if top := topOf(name); replaced(repo.ClassOf(top)) && top != "lfs" {
				err = errors.Join(err, root.RemoveAll(filepath.Join(dir, top)))
			}
		}
		err = errors.Join(err, r.copyNames(ctx, dir, real[dir], replaced))
	}
	if err != nil {
		return err
	}
	return r.agree("")
}

// CatchUp gives the box the refs and the index that the host has now, if the user has moved a ref. Otherwise its
// next commit would collide with theirs. It calls pause first, and does nothing while a git is at work on either side.
func (r *Repository) CatchUp(ctx context.Context, pause func() (resume func(), err error)) error {
	return r.locked(ctx, func() error {
		defer r.followRename()()
		base, err := r.base()
		if err != nil || !slices.ContainsFunc(base.dirs(), func(dir string) bool { return r.hostHasMoved(ctx, base, dir) }) {
			return nil //nolint:nilerr // the copy stays as it is, and the next arrival says what is wrong
		}
		if resume, err := pause(); err == nil { // otherwise the copy stays as it is, and a collision is named
			defer resume()
			if r.isAtRest() {
				return r.refresh(ctx)
			}
		}
		return nil
	})
}

// hostHasMoved compares the refs of one repository by value, since the two sides store them in different ways.
func (r *Repository) hostHasMoved(ctx context.Context, base image, dir string) bool {
	if repo.IsRecord(dir) {
		return false
	}
	host, err := readSide(ctx, r.Git, filepath.Join(r.GitDir, dir))
	if err != nil {
		return false
	}
	was := host.readImage(ctx, base, dir)
	maps.DeleteFunc(host.Heads, func(name, _ string) bool { return was.Heads[name] == "" }) // a new worktree is no reason
	for _, values := range []map[string]string{was.Values, host.Values} {
		maps.DeleteFunc(values, func(name, _ string) bool { return !refs.IsListed(name) })
	}
	return was.Err == nil && (!maps.Equal(was.Heads, host.Heads) || !maps.Equal(was.Values, host.Values))
}

// isAtRest reports whether all of the box's work has arrived, and no git on either side is in the middle of something.
func (r *Repository) isAtRest() bool {
	box, unchanged, _ := r.listCopy()
	host, err := list(r.GitDir, r.copied())
	isBusy := func(im image) bool {
		return im.has(func(name string) bool {
			return strings.HasSuffix(name, ".lock") && repo.ClassOf(topOf(name)) != repo.Unknown || slices.Contains(Unfinished, topOf(name))
		})
	}
	// The host's index would name a submodule that the copy lacks.
	isNewSubmodule := func(dir string) bool { return box[dir] == nil && !repo.IsRecord(dir) }
	return unchanged && err == nil && !isBusy(box) && !isBusy(host) && !slices.ContainsFunc(host.dirs(), isNewSubmodule)
}
