package scope

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// common is what all worktrees share of a git directory. The rest is the main checkout's.
var common = []string{"branches", "common", "config", "description", "gc.pid", "hooks", "info", "lfs", "logs", "lost-found", "objects",
	"packed-refs", "refs", "reftable", "remotes", "rr-cache", "shallow", "svn", "worktrees"}

// narrowFiles drops the changes to a repository's files that an undo must not take back.
func (r *repository) narrowFiles(ctx context.Context, work *refs.Work, back []compare.Ref, staysPut []string) {
	var hasNewObjects, madeObjects bool
	for _, ch := range r.found.Changes {
		if part, _ := r.partOf(ch.Path); part == object && ch.Before == nil {
			hasNewObjects, madeObjects = true, madeObjects || !ch.Since
		}
	}
	keptSets, headStays := r.keptSets(), r.headStays(staysPut)
	index, indexStays := tree.Join(r.Dir, r.ownDir("index")), false
	if r.OnlyAgent && r.found.Only.Covers(index) && !r.named(index) && r.Now.Root.Find(index) != nil {
		moved := map[string]string{}
		for _, ref := range back {
			moved[ref.Name] = ref.Old
		}
		if r.owner != "" && !headStays {
			moved[r.ownDir("HEAD")] = r.before.Heads[r.owner]
		}
		indexStays = !r.revertIndex(ctx, work, moved)
	}
	r.found.Drop(func(ch *compare.Change) bool {
		part, rest := r.partOf(ch.Path)
		named := slices.Contains(r.found.Only, ch.Path)
		switch {
		case part == elsewhere:
			return false
		case part == object:
			if ch.After == nil && r.before.Reftable && !work.ByFile && r.found.Only.Covers(r.Dir) {
				work.SeenStashes = r.before.Stashes
			}
			ch.Needed = true
			return ch.Before == nil && !r.Now.IsFalseObject(ch.Path) && !unlock(ch)
		case part == refStore || part == reflog:
			ch.Needed = true
			return !work.ByFile && !r.goesBackAsFile(ch, part, rest, staysPut) && !unlock(ch)
		case r.OnlyAgent && ch.Before == nil && strings.HasPrefix(filepath.Base(rest), refs.SharedIndex):
			return true // an index that stays may need it, and git removes it once none does
		case strings.HasSuffix(rest, ".lock") && ch.Before != nil && !named:
			return true // the snapshot caught a git at work
		case !named && r.isNeighbours(ch, rest):
			return true
		case r.OnlyAgent && !named && !ch.Since && r.isUsersSetting(ch, rest):
			if !ch.After.IsDir() {
				r.found.Kept = append(r.found.Kept, compare.Kept{Path: ch.Path, Reason: compare.NotTheBoxs})
			}
			return true
		case keptSets[filepath.Dir(ch.Path)] && !named && !ch.Risky:
			return true
		case rest == refs.Shallow && hasNewObjects && r.mergesShallow(ch, work):
			return true
		case rest == r.ownDir("HEAD") && headStays:
			ch.Since = true
		case ch.Path == index && indexStays:
			return !ch.KeepsItsFile()
		case ch.Path == index && ch.Before != nil:
			ch.Needed, ch.Staged, work.Index = true, madeObjects || r.OnlyAgent, r.ownDir(".")
		}
		ch.Needed = ch.Needed || r.cannotStayAlone(rest)
		return false
	})
}

// unlock turns a change that stays into one that gives the owner back the right to write. Git needs that for its
// folders and its reflogs, but never has it for an object.
func unlock(ch *compare.Change) bool {
	isLog := ch.After.HasContent() && strings.Contains("/"+ch.Path, "/logs/")
	if !isLog && !ch.After.IsDir() || ch.After.Mode&0o200 != 0 {
		return false
	}
	writable := *ch.After
	writable.Mode |= 0o200
	if ch.Before != nil && ch.Before.Kind() == writable.Kind() {
		writable.Mode = ch.Before.Mode
	}
	ch.Before, ch.Status, ch.Implied = &writable, compare.Changed, false
	return true
}

// fileSets are the folders whose files make sense only together. A worktree's own reftable goes back by file.
var fileSets = []string{"reftable", "rebase-merge", "rebase-apply", "sequencer"}

// keptSets returns the file sets that stay whole, because somebody else has written in them.
func (r *repository) keptSets() map[string]bool {
	kept := map[string]bool{}
	for i := range r.found.Changes {
		ch := &r.found.Changes[i]
		if dir := filepath.Dir(ch.Path); r.OnlyAgent && slices.Contains(fileSets, filepath.Base(dir)) && r.notItsOwn(ch) != "" {
			kept[dir] = true
		}
	}
	return kept
}

// cannotStayAlone picks the files that go back whoever changed them.
func (r *repository) cannotStayAlone(rest string) bool {
	if strings.HasSuffix(rest, ".lock") {
		return r.wasInterrupted() // one that a killed git left would stop the index and the refs
	}
	// Each of these is one of several files that name each other.
	return strings.Contains(rest, refs.SharedIndex) || strings.HasPrefix(rest, "objects/info/commit-graph") ||
		strings.HasPrefix(rest, "objects/pack/multi-pack-index")
}

// mergesShallow leaves the list of shallow commits to git if it names new ones, since those may stay.
func (r *repository) mergesShallow(ch *compare.Change, work *refs.Work) bool {
	if _, noGit := r.Git(); noGit != nil || r.OnlyAgent && ch.Since {
		return false
	}
	work.Shallow = work.NewShallow(r.Now)
	return len(work.Shallow) > 0
}

// wasInterrupted is false while other boxes may be at work, whose locks are live.
func (r *repository) wasInterrupted() bool { return !r.OnlyAgent || r.Resumed }

// goesBackAsFile picks, among the files of refs and reflogs, the few that git does not see to.
func (r *repository) goesBackAsFile(ch *compare.Change, part part, rest string, staysPut []string) bool {
	top, _, _ := strings.Cut(rest, "/")
	onlyTheModeChanged := ch.Before.IsDir() && ch.After.IsDir() || ch.Before.HasContent() && ch.After.HasContent() && ch.Before.Sum == ch.After.Sum
	if onlyTheModeChanged || top != "refs" && top != "HEAD" && r.named(tree.Join(r.Dir, top)) {
		return true
	}
	if part == refStore || ch.Before == nil || !r.found.Only.Covers(r.Dir) {
		return false
	}
	// A reflog that only grew is history. One that lost lines, as with its branch, comes back.
	name := strings.TrimPrefix(rest, "logs/")
	shrank := ch.After == nil || ch.After.Is(tree.File) && ch.After.Size < ch.Before.Size
	isOthers := slices.Contains(staysPut, name) || name == "HEAD" && r.owner != ""
	return shrank && !isOthers && name != refs.Stash && (!r.OnlyAgent || !ch.Since)
}

// isNeighbours reports a change to the state of another worktree, such as its index or a rebase in progress.
func (r *repository) isNeighbours(ch *compare.Change, rest string) bool {
	if ch.Risky && ch.Before != nil {
		return false
	}
	for _, n := range r.neighbours {
		dir, holds := r.homeOf(n, rest)
		if !holds || n.name == "" && ch.Risky {
			continue
		}
		if r.named(dir) && n.name != "" || ch.After == nil && r.isBroken(dir) {
			return false
		}
		if !ch.Routine() && n.name != "" {
			r.Spared = append(r.Spared, dir)
		}
		return true
	}
	return false
}

// homeOf returns the folder that has a neighbour's own state, and whether a path in the git directory is part of that.
func (r *repository) homeOf(n neighbour, rest string) (dir string, holds bool) {
	if n.name == "" {
		return r.Dir, !withinAny(strings.TrimSuffix(rest, ".lock"), common...)
	}
	return tree.Join(r.Dir, "worktrees/"+n.name), tree.Within("worktrees/"+n.name, rest)
}

// isInNeighbourOf reports whether this is a submodule of another worktree of outer. Then its refs stay, as its files do.
func (r *repository) isInNeighbourOf(outer *repository) bool {
	part, rest := outer.partOf(r.Dir)
	return part != elsewhere && !r.named(r.Dir) && slices.ContainsFunc(outer.neighbours, func(n neighbour) bool {
		dir, holds := outer.homeOf(n, rest)
		return holds && (n.name == "" || !r.named(dir))
	})
}

// isBroken reports whether a worktree's folder in the git directory has lost something that git never removes.
func (r *repository) isBroken(dir string) bool {
	return slices.ContainsFunc([]string{"HEAD", "index", "commondir", "gitdir", "reftable/tables.list"}, func(name string) bool {
		path := tree.Join(dir, name)
		return r.Start.Root.Find(path) != nil && r.Now.Root.Find(path) == nil
	})
}
