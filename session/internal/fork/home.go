package fork

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/snapshot/project"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/repo/private"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// homeFile caches the state of the fork's refs when its commits last came home to the project. It has a hash of that
// state, and then the fork's git directories, each after a zero byte. Whoever brings the commits home locks it.
const homeFile = "home"

// Repositories are the git directories of a fork. They are those that it was made with, and their submodules.
type Repositories struct {
	*Fork
	Host private.Host
	Made func() (refs.View, error)               // what the fork was made with
	Find func(folder string) (*repo.Plan, error) // the repository of a folder of the project
}

// checkouts returns the git directory of each checkout in a tree. That of a submodule lies inside another.
func checkouts(made refs.View) map[string]string {
	found := map[string]string{}
	for path := range made.Root.Where(func(n *tree.Node) bool { return n.Name == ".git" }) {
		checkout := filepath.Dir(path)
		if named, ok := strings.CutPrefix(made.Text(path), "gitdir: "); ok {
			path = filepath.Join(checkout, strings.TrimSpace(named))
		}
		if !project.InGit(checkout) && refs.IsRepository(made.Root.Find(path)) {
			found[checkout] = path
		}
	}
	return found
}

// pair joins the repository of one of the fork's checkouts to the project's. It also returns the git directory of the
// project's checkout.
func (r Repositories) pair(made refs.View, checkout, dir string) (_ private.Fork, gitDir string) {
	f := private.Fork{Host: r.Host, Name: r.Name, Files: r.Files(), Made: made, Dir: dir, Tree: checkout}
	if git, gone := r.Find(filepath.Join(r.Project, checkout)); gone == nil {
		f.Home, gitDir = git.CommonDir(), git.GitDir()
	}
	return f, gitDir
}

// all returns each repository before the one that holds it, so that no commit arrives before those of its submodules.
func (r Repositories) all() (all []private.Fork, err error) {
	made, err := r.Made()
	if err != nil {
		return nil, err
	}
	for checkout, dir := range checkouts(made) {
		if dir != tree.Join(checkout, ".git") && strings.Contains(dir, "/modules/") {
			continue // it is found below, with those that are not checked out
		}
		f, gitDir := r.pair(made, checkout, dir)
		inner, failed := f.Submodules(gitDir)
		all, err = append(append(all, f), inner...), cmp.Or(err, failed)
	}
	slices.SortFunc(all, func(a, b private.Fork) int { return cmp.Or(len(b.Dir)-len(a.Dir), strings.Compare(a.Dir, b.Dir)) })
	return all, err
}

// stamp returns what homeFile would hold for some git directories as they are now.
func (r Repositories) stamp(dirs []string) string {
	sum := sha256.New()
	for _, dir := range dirs {
		fmt.Fprint(sum, dir, private.Stamp(filepath.Join(r.Files(), dir)))
	}
	return strings.Join(append([]string{fmt.Sprintf("%x", sum.Sum(nil))}, dirs...), "\x00")
}

// BringHome gives the project the fork's commits now, as [private.Fork] says, and flushes them to the disk.
func (r Repositories) BringHome(ctx context.Context) error { return r.bringHome(ctx, true) }

// Settle is BringHome, unless no ref of the fork has moved since that was last tried. Then it is quick.
func (r Repositories) Settle(ctx context.Context) error { return r.bringHome(ctx, false) }

func (r Repositories) bringHome(ctx context.Context, always bool) error {
	ctx, cancel := context.WithTimeout(ctx, hostgit.Patience)
	defer cancel()
	path := filepath.Join(r.Dir, homeFile)
	fd, err := safefs.Open(safefs.Cwd, path, unix.O_RDWR|unix.O_CREAT)
	if err != nil {
		return safefs.PathError("open", path, err)
	}
	defer safefs.Release(fd)
	if err := safefs.Lock(ctx, fd); err != nil {
		return err
	}
	if last, _ := os.ReadFile(path); !always && string(last) == r.stamp(strings.Split(string(last), "\x00")[1:]) {
		return nil
	}
	all, err := r.all()
	var dirs []string
	for _, f := range all {
		if f.Tree != "" {
			dirs = append(dirs, f.Dir)
		}
	}
	stamp := r.stamp(dirs)
	for _, f := range all {
		if failed := f.BringHome(ctx); failed != nil && f.Tree != "." {
			err = errors.Join(err, fmt.Errorf("%q: %w", f.Dir, failed))
		} else if failed != nil {
			err = errors.Join(err, failed)
		}
	}
	if ctx.Err() == nil && unix.Ftruncate(fd, 0) == nil {
		_, _ = unix.Write(fd, []byte(stamp)) // without it the work is done again
	}
	return err
}

// Remote is the folder of the bare repository through which a box fetches from the project.
func (f *Fork) Remote() string { return filepath.Join(f.Dir, "remote") }

// Log is [private.Fork.Log] for the project's own repository.
func (r Repositories) Log(ctx context.Context, options ...string) (name, text string, err error) {
	all, err := r.all()
	at := slices.IndexFunc(all, func(f private.Fork) bool { return f.Tree == "." })
	if err != nil || at < 0 {
		return "", "", err
	}
	f, gitDir := r.pair(all[at].Made, ".", all[at].Dir)
	return f.Log(ctx, gitDir, options...)
}

// Unsaved names all that is new in the fork's git directories, and cannot be shown to be in the project: refs, stashes,
// commits that only a reflog holds, staged content, objects of Git LFS, unknown files and new repositories.
// Call it after BringHome, while no box has the fork. A repository that cannot be read is named with the cause.
func (r Repositories) Unsaved(ctx context.Context) (unsaved []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, hostgit.Patience)
	defer cancel()
	all, err := r.all()
	if err != nil {
		return nil, err
	}
	known := map[string]bool{}
	for _, f := range slices.Backward(all) {
		known[f.Dir] = true
		if f.Home == "" {
			if r.writtenIn(f.Dir) {
				unsaved = append(unsaved, f.Dir)
			}
			continue
		}
		names, err := f.Unsaved(ctx, r.Project)
		if err != nil {
			names = append(names, fmt.Sprintf("%s (%v)", f.Dir, err))
		}
		for _, name := range names {
			if f.Tree != "." {
				name += " in " + cmp.Or(f.Tree, f.Dir)
			}
			unsaved = append(unsaved, name)
		}
	}
	err = filepath.WalkDir(r.Files(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || entry.Name() != ".git" {
			return cmp.Or(err, ctx.Err())
		}
		if path = path[len(r.Files())+1:]; !known[path] && r.writtenIn(path) {
			unsaved = append(unsaved, path)
		}
		return fs.SkipDir
	})
	return unsaved, err
}
