package scope

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/hostpath"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A repository is a git directory in which something changed.
type repository struct {
	*chooser
	Dir      string
	git      refs.Repository
	worktree string // the linked worktree that the session ran in; "" for the main checkout

	before, now *refs.State
	end         *refs.State // nil if it is not known
	neighbours  []neighbour
}

// repositories reads each repository that holds a change or a named path. A submodule comes after the repository that
// holds it.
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
		r.worktree = c.Worktree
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

// A kind says what a path in a git directory is to git.
type kind int

const (
	elsewhere kind = iota // not in this repository
	plain
	object   // never changes once it is written
	refStore // holds the values of refs
	reflog
)

// kindOf returns the kind of a path of the project, and the rest of the path after the git directory.
func (r *repository) kindOf(path string) (kind, string) {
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
		rest == "lfs", hostpath.WithinAny([]string{"lfs/objects", "annex/objects"}, rest):
		return object, rest
	case tree.Within("reftable", rest), !r.before.Reftable && hostpath.WithinAny([]string{"HEAD", "refs", "packed-refs"}, rest):
		return refStore, rest
	case tree.Within("logs", rest):
		return reflog, rest
	}
	return plain, rest
}

// isHistory reports whether a change is one that an undo never takes back as a file: a new object, a reflog, or a ref.
func (r *repository) isHistory(ch *compare.Change) bool {
	kind, _ := r.kindOf(ch.Path)
	return kind == object && ch.Before == nil || kind == refStore || kind == reflog
}

// describe adds the refs that moved to the comparison. If nothing else differs but history, as after "git gc" or an
// undo, it drops those changes.
func (r *repository) describe() {
	var shown []compare.Ref
	for _, ref := range r.moved() {
		if r.OnlyAgent && (r.isGuarded() && len(r.moves(ref.Name)) == 0 || !r.isGuarded() && ref.User) {
			continue
		}
		if old, _ := r.withoutTheAgent(ref); r.OnlyAgent && old != ref.New {
			ref.Old, ref.User = old, false
		}
		shown = append(shown, ref)
	}
	r.show(shown)
	differsOtherwise := slices.ContainsFunc(r.found.Changes, func(ch compare.Change) bool {
		kind, _ := r.kindOf(ch.Path)
		return kind != elsewhere && (!r.isHistory(&ch) || r.named(ch.Path))
	})
	if !r.before.Damaged && !r.now.Damaged && len(shown) == 0 && !differsOtherwise {
		r.found.Drop(r.isHistory)
	}
}

// narrow takes out of the comparison what has to stay in the repository, and adds git's work to the choice.
func (r *repository) narrow(ctx context.Context) {
	switch {
	case !refs.IsRepository(r.Start.Root.Find(r.Dir)):
		r.narrowCreated()
	case r.sparesOthers() && r.Now.Root.Find(r.Dir) == nil && r.changedAfterEnd(r.Dir, nil): // the user has deleted it
		r.keepWhole(compare.ChangedLater)
	default:
		chosen := chooseRefs(r)
		r.show(chosen.back)
		if len(chosen.back) > 0 || r.named(r.ownPath("index")) {
			r.found.Include(tree.Join(r.Dir, "objects")) // a ref or an index that was named needs its objects back too
		}
		narrowFiles(ctx, chosen)
		r.Work = append(r.Work, chosen.work)
	}
}

// inOwnDir returns where in the git directory the session's worktree keeps a file such as its index.
func (r *repository) inOwnDir(name string) string {
	if r.worktree == "" {
		return filepath.Clean(name)
	}
	return filepath.Join("worktrees", r.worktree, name)
}

// ownPath is inOwnDir for a path that is relative to the project.
func (r *repository) ownPath(name string) string { return tree.Join(r.Dir, r.inOwnDir(name)) }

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

// tellKept lists a path of the git directory as kept, unless the reason is empty.
func (r *repository) tellKept(rest string, why compare.Reason) {
	if why != "" {
		r.found.Kept = append(r.found.Kept, compare.Kept{Path: tree.Join(r.Dir, rest), Reason: why})
	}
}
