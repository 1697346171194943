package fork

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/merge"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// Sight is what it takes to look at a fork's work.
type Sight struct {
	Store    *snapshot.Store // the fork's own
	Named    []string        // the paths or globs that the user named, if any
	Excludes string          // the user's own rules for what git ignores

	Git     func() (*hostgit.Git, error)
	Tracked func(checkout string, paths []string) []string // picks those that a repository tracks
	Undone  func(session int) bool                         // whether that session of the project was taken back
}

// Work is what a fork has, and the project has not had from it. Close it.
type Work struct {
	Sight
	Base, Now refs.View // the two sides for the merge
	Settled   time.Time // every apply that began before this has been finished

	Only    compare.Selection // what Named stands for
	Paths   []string          // what is to be merged
	Ignored []string          // stays, unless it is named; only the outermost paths
	LeftOut []tree.Omission   // cannot be merged
	Commits []Commits
	Behind  []string // branches, stashes and new repositories, which stay in the fork

	fork          *Fork
	made          refs.View // what the fork was made with
	lock, project int
	kept          int
	ledger        *ledger
	skipped       map[string]bool
}

// Work records the fork as it is now. All that follows reads the record, so a box can swap nothing after the user has agreed.
func (f *Fork) Work(ctx context.Context, sight Sight) (*Work, error) {
	w := &Work{Sight: sight, fork: f, project: -1, skipped: map[string]bool{}}
	var err error
	if w.lock, err = safefs.Open(safefs.Cwd, filepath.Join(f.Dir, formatFile), unix.O_RDWR); err != nil {
		return nil, safefs.PathError("open", filepath.Join(f.Dir, formatFile), err)
	}
	if err = unix.Flock(w.lock, unix.LOCK_EX|unix.LOCK_NB); errors.Is(err, unix.EAGAIN) {
		err = hint.Errorf("the fork %q is being applied", f.Name).Hint("finish that first")
	} else if err == nil {
		err = w.find(ctx)
	}
	if err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Close lets the next apply begin.
func (w *Work) Close() {
	safefs.Release(w.lock)
	unix.Close(w.project)
}

func (w *Work) find(ctx context.Context) (err error) {
	if w.project, err = safefs.Open(safefs.Cwd, w.fork.Project, safefs.AsFolder); err != nil {
		return safefs.PathError("open", w.fork.Project, err)
	}
	if w.ledger, err = w.fork.readLedger(); err != nil {
		return err
	}
	if w.made, err = w.Store.Kept(Base); err != nil {
		return err
	}
	w.Base, w.Settled = w.made, w.Store.KeptAt(w.ledger.lastDone)
	if w.kept, w.Now, err = w.Store.Keep(ctx, "apply", Base); err != nil {
		return err
	}
	// Who may enter the project is not the fork's to change.
	top := *w.Now.Root
	top.Mode, w.Now.Root = w.Base.Root.Mode, &top
	if len(w.Named) == 0 {
		w.findCommits(ctx, ".", w.Base.Root)
	}
	if w.Base.Root, err = w.advance(ctx, w.Base.Root); err != nil {
		return err
	}
	if w.Only, err = snapshot.Select(&project.Project{Path: w.fork.Project}, w.Named, [2]*tree.Node{w.Now.Root, w.Base.Root}); err != nil {
		return err
	}
	var changed []string
	w.visit(".", w.Base.Root, w.Now.Root, &changed)
	return w.sortOut(ctx, changed)
}

// visit lists the paths that differ, each folder before its content.
func (w *Work) visit(path string, base, now *tree.Node, changed *[]string) {
	if base == now {
		return
	}
	differs, wanted := !compare.Same(base, now), w.Only.Covers(path)
	reason := unfit(base, now)
	switch {
	case strings.EqualFold(filepath.Base(path), ".git"): // some file systems fold case
		w.skipped[path] = true
		if base == nil && wanted {
			w.Behind = append(w.Behind, path)
		}
		return
	case w.isWorktree(path, now), w.makesRepository(path, base, now):
		w.skipped[path] = true
		if !merge.Equal(base, now) && wanted {
			w.Behind = append(w.Behind, path)
		}
		return
	case reason != 0:
		w.skipped[path] = true
		rewritten := base.Is(tree.File) && now.Is(tree.File) && base.Mtime != now.Mtime
		if wanted && (differs || rewritten || now.IsDir() && w.fork.writtenIn(path)) {
			w.LeftOut = append(w.LeftOut, tree.Omission{Path: path, Reason: reason, New: !base.Omitted()})
		}
		return
	case differs && wanted:
		*changed = append(*changed, path)
	}
	for a, b := range tree.Pairs(base, now) {
		w.visit(tree.Join(path, cmp.Or(a, b).Name), a, b, changed)
	}
}

// sortOut divides the changed paths into those to merge and those that git ignores.
func (w *Work) sortOut(ctx context.Context, changed []string) error {
	if len(changed) == 0 {
		return nil
	}
	ignored, err := w.ignored(ctx, slices.Concat(changed, []string(w.Only)))
	if err != nil {
		return err
	}
	for _, path := range changed {
		// Naming a folder does not name the ignored files in it, unless it is ignored itself.
		named := slices.ContainsFunc(w.Only, func(name string) bool { return ignored[name] && tree.Within(name, path) })
		if !ignored[path] || named {
			w.Paths = append(w.Paths, path)
			continue
		}
		if !w.skipped[filepath.Dir(path)] {
			w.Ignored = append(w.Ignored, path)
		}
		w.skipped[path] = true
	}
	return nil
}

// Skips reports whether the merge is to leave a path, and all in it.
func (w *Work) Skips(path string, _ bool) bool { return w.skipped[path] }
