package private

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/copier"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// maxNesting bounds submodules in submodules.
const maxNesting = 8

// StandIn returns a folder of the box's own for the empty one of a submodule. What the box
// checks out there arrives when it has ended, and can no longer change the .git in it.
func (r *Repository) StandIn(ctx context.Context, path, target string) (m mounts.Mount, err error) {
	err = r.locked(ctx, func() error {
		if !slices.Contains(r.unfilled, path) {
			r.unfilled = append(r.unfilled, path)
		}
		m = mounts.Mount{Source: r.standIn(path), Target: target, Writable: true, NoFollow: true}
		return errors.Join(os.MkdirAll(m.Source, 0o777), r.saveSession())
	})
	return m, err
}

func (r *Repository) standIn(path string) string {
	return r.path(submodulesName, strconv.Itoa(slices.Index(r.unfilled, path)))
}

func (a *arrival) fillSubmodules(ctx context.Context) (err error) {
	for _, path := range a.unfilled {
		names, unreadable := os.ReadDir(a.standIn(path))
		if len(names) == 0 && (unreadable == nil || safefs.Missing(unreadable)) {
			continue
		}
		if there, _ := os.ReadDir(path); len(there) > 0 {
			err = errors.Join(err, fmt.Errorf("you and the box both filled %q", path))
		} else if !a.isSafeToEnter(a.standIn(path), path, 0) {
			err = errors.Join(err, fmt.Errorf("the box made a repository in %q that is no submodule of git's making", path))
		} else {
			c := copier.New(ctx, new(atomic.Int64), new(atomic.Int64))
			failed := c.Tree(a.standIn(path), path, ".", func(string) bool { return true })
			if c.Close(); failed == nil {
				failed = safefs.RemoveAll(a.standIn(path)) // or a second try would find both filled
			}
			err = errors.Join(err, failed)
		}
	}
	return err
}

// isSafeToEnter reports whether the host's git can enter a folder without obeying the box. The folder is at now, and will
// be at final. It is safe if it has no .git, or one that names a submodule's git directory on the host, whose settings are the user's.
func (a *arrival) isSafeToEnter(now, final string, depth int) bool {
	pointer, err := safefs.ReadFile(safefs.Cwd, filepath.Join(now, ".git"), unix.PathMax)
	if err != nil {
		return safefs.Missing(err)
	}
	named, ok := strings.CutPrefix(strings.TrimSuffix(string(pointer.Data), "\n"), "gitdir: ")
	if !ok || named != filepath.Clean(named) || depth > maxNesting {
		return false
	} else if !filepath.IsAbs(named) {
		named = filepath.Join(final, named)
	}
	dir, _ := filepath.Rel(a.GitDir, named) // both are absolute
	if real, err := list(a.GitDir, noFiles); err != nil || real[dir] == nil || dir == "." || repo.IsRecord(dir) {
		return false
	}
	links, err := repo.GitlinksOf(named, repo.HashSize(named))
	return err == nil && !slices.ContainsFunc(links, func(name string) bool {
		return repo.IsSparseFolder(name) || !a.isSafeToEnter(filepath.Join(now, name), filepath.Join(final, name), depth+1)
	})
}
