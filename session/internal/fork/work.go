package fork

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A Query says how to find a fork's work.
type Query struct {
	Repositories
	Store  *snapshot.Store // the fork's own
	Named  []string        // the paths or globs that the user named, if any
	Ignore refs.Ignore

	// ToDrop asks what would be lost with the fork. A file then counts as safe if a commit in the project has it, even
	// an unmerged one. Otherwise the query is for an apply, and first takes a snapshot of the fork. The apply reads only
	// that snapshot, so a box cannot swap a file after the user has agreed.
	ToDrop bool

	Undone func(session int) bool // whether that session of the project was taken back
}

// Work is what a fork has, and the project has not had from it. Close it.
type Work struct {
	Query
	Base, Now refs.View // the two sides for the merge
	Settled   time.Time // every apply that began before this has been finished
	Committed bool      // the fork has checked out another commit than it was made with
	Stranded  error     // why some of its commits have not come home

	Only    compare.Selection // what Named stands for
	Paths   compare.Selection // what is to be merged
	Ignored []string          // the outermost paths that git ignores, and that are not merged
	LeftOut []tree.Omission   // cannot be merged
	Behind  []string          // new repositories and worktrees, which stay in the fork

	Declined []string // conflicts that the user settled wholly for their own side; they stay so, unless they are named

	made           refs.View // what the fork was made with
	files, project int       // the two open folders
	kept           int       // the session of Store that holds Now
	ledger         *ledger
	changed        []string        // Paths, Ignored, and all that is in those
	skipped        map[string]bool // what the merge leaves
}

// Work compares a fork with what the project has had from it. The caller has the fork from [Fork.Use] or [Fork.Drop].
func (q Query) Work(ctx context.Context) (*Work, error) {
	w := &Work{Query: q, files: -1, project: -1, skipped: map[string]bool{}}
	if err := w.find(ctx); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

// Close frees the work.
func (w *Work) Close() {
	unix.Close(w.files)
	unix.Close(w.project)
}

func (w *Work) find(ctx context.Context) (err error) {
	if w.project, err = safefs.Open(safefs.Cwd, w.Project, safefs.AsFolder); err != nil {
		return safefs.PathError("open", w.Project, err)
	}
	if w.files, err = safefs.Open(safefs.Cwd, w.Files(), safefs.AsFolder); err != nil {
		return safefs.PathError("open", w.Files(), err)
	}
	if w.ledger, err = w.readLedger(); err != nil {
		return err
	}
	// The tree comes from Store, so that the fork's next snapshot shares the folders that have not changed.
	if w.made, err = w.Store.Kept(Base); err != nil {
		return err
	}
	w.Made = func() (refs.View, error) { return w.made, nil }
	w.Settled = time.Now()
	if w.ledger.cutShort != 0 {
		w.Settled = w.Store.KeptAt(w.ledger.cutShort)
	}
	if err := w.readFiles(ctx); err != nil {
		return err
	}
	// A fork must not change the permissions of the project's own folder.
	top := *w.Now.Root
	top.Mode, top.Xattrs, w.Now.Root = w.made.Root.Mode, w.made.Root.Xattrs, &top
	w.Stranded = w.BringHome(ctx)
	if err := findBase(ctx, w); err != nil {
		return err
	}
	if w.Only, err = snapshot.Select(&project.Project{Path: w.Project}, w.Named, [2]*tree.Node{w.Now.Root, w.Base.Root}); err != nil {
		return err
	}
	w.visit(".", w.Base.Root, w.Now.Root)
	return w.sortOut(ctx)
}

// readFiles sets Now, as [Query.ToDrop] says.
func (w *Work) readFiles(ctx context.Context) (err error) {
	if !w.ToDrop {
		w.kept, w.Now, err = w.Store.Keep(ctx, "apply", w.made.Root)
		return err
	}
	last, err := w.Store.Kept(w.ledger.lastDone)
	if err != nil {
		return err
	}
	seen, err := w.Store.Look(ctx, last.Root)
	if err == nil {
		w.Now = snapshot.Live(w.files, seen.After)
	}
	return err
}

// visit lists the paths that differ, each folder before its content.
func (w *Work) visit(path string, base, now *tree.Node) {
	if base == now && !now.IsDir() { // an unchanged folder may still hold a left-out one that was written
		return
	}
	differs, wanted := !tree.Same(base, now), w.Only.Covers(path)
	reason := unfit(base, now)
	switch {
	case strings.EqualFold(filepath.Base(path), ".git"): // some file systems fold case
		w.skipped[path] = true
		if base == nil && wanted {
			w.Behind = append(w.Behind, path)
		}
		return
	case base != now && (w.isWorktree(path, now) || w.makesRepository(path, base, now)):
		w.skipped[path] = true
		if !tree.Equal(base, now) && wanted {
			w.Behind = append(w.Behind, path)
		}
		return
	case reason != 0:
		w.skipped[path] = true
		rewritten := base.Is(tree.File) && now.Is(tree.File) && base.Ctime != now.Ctime
		if wanted && (differs || rewritten || now.IsDir() && w.writtenIn(path)) {
			w.LeftOut = append(w.LeftOut, tree.Omission{Path: path, Reason: reason})
		}
		return
	case differs && wanted:
		w.changed = append(w.changed, path)
	}
	for a, b := range tree.Pairs(base, now) {
		w.visit(tree.Join(path, cmp.Or(a, b).Name), a, b)
	}
}

// sortOut divides the changed paths into those to merge and those that git ignores.
func (w *Work) sortOut(ctx context.Context) error {
	if len(w.changed) == 0 {
		return nil
	}
	// The rules that the fork was made with count as well as the present ones, or a fork that deleted everything
	// would delete the project's .env.
	var ignored map[string]bool
	git, err := w.Host.Git()
	if err == nil {
		ignored, err = w.Ignore.Pick(ctx, git, slices.Concat(w.changed, []string(w.Only)), w.made, w.Now)
	} else if w.Base.Root.Child(".git") == nil {
		err = nil
	}
	if err != nil {
		return err
	}
	// Naming a folder does not name the ignored files in it, unless it is ignored itself.
	named := slices.DeleteFunc(slices.Clone(w.Only), func(name string) bool { return !ignored[name] })
	for _, path := range w.changed {
		if !ignored[path] || len(named) > 0 && named.Covers(path) {
			w.Paths = append(w.Paths, path)
			continue
		}
		if !w.skipped[filepath.Dir(path)] {
			w.Ignored = append(w.Ignored, path)
		}
		w.skipped[path] = true
	}
	slices.Sort(w.Paths)
	return nil
}

// Lacking returns the outermost of the changed paths at which the project differs from the fork. The deletion of an
// ignored file does not count, and that of a folder counts only through its files.
func (w *Work) Lacking(ctx context.Context) (paths []string) {
	for _, path := range w.changed {
		now, isInLast := w.Now.Root.Find(path), len(paths) > 0 && tree.Within(paths[len(paths)-1], path)
		if !isInLast && (now != nil || !w.skipped[path] && !w.Base.Root.Find(path).IsDir()) && fingerprint(now) != fingerprintAt(ctx, w.project, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// Skips reports whether the merge is to leave a path, and all in it.
func (w *Work) Skips(path string, _ bool) bool { return w.skipped[path] }

// Touches reports whether the merge may change a folder, or something in it.
func (w *Work) Touches(folder string) bool {
	return len(w.Paths) > 0 && (w.Paths.Covers(folder) || w.Paths.HasPathIn(folder))
}
