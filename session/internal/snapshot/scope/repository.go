package scope

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A repository is a git directory in which something changed.
type repository struct {
	*chooser
	Dir   string
	git   refs.Repository
	owner string // the record of the session's worktree; "" for the main checkout

	before, now *refs.State
	end         *refs.State // nil if it is not known
	neighbours  []neighbour
}

// repositories reads those that hold a change or a named path. A submodule's comes after the one that holds it.
func (c *chooser) repositories(ctx context.Context) (all []*repository) {
	paths := slices.Clone([]string(c.found.Only))
	for _, ch := range c.found.Changes {
		if !ch.Routine() || len(c.found.Only) > 0 {
			paths = append(paths, ch.Path)
		}
	}
	seen := map[string]bool{}
	for _, path := range paths {
		for ; !seen[path]; path = filepath.Dir(path) {
			if _, inGit := c.found.GitFolder(path); !inGit {
				break
			}
			seen[path] = true
			if refs.IsRepository(c.Start.Root.Find(path)) || refs.IsRepository(c.Now.Root.Find(path)) {
				all = append(all, c.read(ctx, path))
			}
		}
	}
	slices.SortFunc(all, func(a, b *repository) int { return len(a.Dir) - len(b.Dir) })
	return all
}

func (c *chooser) read(ctx context.Context, dir string) *repository {
	r := &repository{chooser: c, Dir: dir, git: refs.Repository{Project: c.Project, Dir: dir, Git: c.Git}}
	if dir == "." {
		r.owner = c.Worktree
	}
	r.before, r.now = r.git.Read(ctx, c.Start), r.git.Read(ctx, c.Now)
	if c.End.Root != nil {
		r.end = r.git.Read(ctx, c.End)
	}
	r.neighbours = r.findNeighbours()
	if r.before.Err != nil && ctx.Err() == nil {
		c.Problems = append(c.Problems, hint.Errorf("the refs in %q cannot be read: %w", dir, r.before.Err).
			Hint("a reftable needs git 2.45 or later on your PATH"))
	}
	return r
}

func (r *repository) wasBare() bool {
	settings, _ := gitconfig.Parse(r.Start.Text(tree.Join(r.Dir, "config")))
	return gitconfig.Last(settings, "core.bare") == "true"
}

// A part is what a path in a git directory is to git.
type part int

const (
	elsewhere part = iota // not in this repository
	plain
	object   // never changes once it is written
	refStore // holds the values of refs
	reflog
)

func (r *repository) partOf(path string) (part, string) {
	if !tree.Within(r.Dir, path) || path == r.Dir {
		return elsewhere, ""
	}
	rest := strings.TrimPrefix(path, r.Dir+"/")
	folder, _, _ := strings.Cut(strings.TrimPrefix(rest, "objects/"), "/")
	isSummary := strings.Contains(rest, "multi-pack-index")
	switch {
	case strings.HasSuffix(rest, ".lock"):
		return plain, rest
	case tree.Within("objects", rest) && (len(folder) == 2 || folder == "pack" && !isSummary),
		rest == "lfs", withinAny(rest, "lfs/objects", "annex/objects"):
		return object, rest
	case tree.Within("reftable", rest), !r.before.Reftable && withinAny(rest, "HEAD", "refs", "packed-refs"):
		return refStore, rest
	case tree.Within("logs", rest):
		return reflog, rest
	}
	return plain, rest
}

// isHistory reports what an undo leaves behind in any case: new objects, longer reflogs, and refs in other places.
func (r *repository) isHistory(ch *compare.Change) bool {
	switch part, _ := r.partOf(ch.Path); part {
	case object:
		return ch.Before == nil
	case refStore, reflog:
		return true
	default:
		return false
	}
}

func (r *repository) describe() {
	moved := r.moved()
	if r.OnlyAgent && r.isAccounted() {
		moved = slices.DeleteFunc(moved, func(ref compare.Ref) bool { return len(r.moves(ref.Name)) == 0 })
	} else if r.OnlyAgent {
		moved = slices.DeleteFunc(moved, func(ref compare.Ref) bool { return ref.User })
	}
	for i := range moved {
		if old, _ := r.withoutTheAgent(moved[i]); r.OnlyAgent && old != moved[i].New {
			moved[i].Old, moved[i].User = old, false
		}
	}
	r.show(moved)
	sound := !r.before.Damaged && !r.now.Damaged
	differsOtherwise := slices.ContainsFunc(r.found.Changes, func(ch compare.Change) bool {
		part, _ := r.partOf(ch.Path)
		return part != elsewhere && !r.isHistory(&ch) || part != elsewhere && r.named(ch.Path)
	})
	if sound && len(moved) == 0 && !differsOtherwise {
		r.found.Drop(r.isHistory)
	}
}

func (r *repository) narrow(ctx context.Context) {
	if !refs.IsRepository(r.Start.Root.Find(r.Dir)) {
		r.narrowNew()
		return
	}
	if r.onlyItsOwn() && r.Now.Root.Find(r.Dir) == nil && r.changedSince(r.Dir, nil) {
		r.keepWhole(compare.ChangedLater)
		return
	}
	work := refs.Work{Repository: r.git, Snapshot: r.Start}
	shown, staysPut := r.chooseRefs(&work)
	r.show(shown)

	// Git cannot move refs that it cannot read. Then their files go back, and what has to stay is set again.
	_, noGit := r.Git()
	replaced := !refs.IsRepository(r.Now.Root.Find(r.Dir)) || r.now.Reftable != r.before.Reftable
	unusable := r.now.Damaged || noGit != nil && len(staysPut) == 0
	byFile := replaced || unusable && r.before.Err == nil
	if work.ByFile = byFile; byFile {
		work.Moves, work.SetStashes = nil, !slices.Equal(work.Stashes, r.before.Stashes)
		for _, name := range staysPut {
			work.Moves = append(work.Moves, refs.Move{Name: name, From: r.before.Values[name], To: r.now.Values[name]})
		}
	}
	if byFile && !r.found.Only.Covers(r.Dir) {
		work.Moves, work.SetStashes = nil, false
	}
	if len(shown) > 0 || r.named(tree.Join(r.Dir, r.ownDir("index"))) {
		r.found.Include(tree.Join(r.Dir, "objects"))
	}
	r.narrowFiles(ctx, &work, shown, staysPut)
	r.Work = append(r.Work, work)
}

// ownDir returns where the session's worktree has a file such as its index.
func (r *repository) ownDir(name string) string {
	if r.owner == "" {
		return filepath.Clean(name)
	}
	return filepath.Join("worktrees", r.owner, name)
}

// show adds refs to the report. Those of a submodule appear under the .git that holds it.
func (r *repository) show(moved []compare.Ref) {
	outer, _ := r.found.GitFolder(r.Dir)
	prefix, _ := filepath.Rel(outer, r.Dir)
	for _, ref := range moved {
		if refs.IsListed(ref.Name) {
			ref.Name = tree.Join(prefix, ref.Name)
			r.found.Refs[outer] = append(r.found.Refs[outer], ref)
		}
	}
}
