package scope

import (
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
func (r *repository) narrowFiles(work *refs.Work, staysPut []string) {
	newObjects := slices.ContainsFunc(r.found.Changes, func(ch compare.Change) bool {
		part, _ := r.partOf(ch.Path)
		return part == object && ch.Before == nil && !ch.Since
	})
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
			return ch.Before == nil && !r.Now.IsFalseObject(ch.Path)
		case part == refStore || part == reflog:
			ch.Needed = true
			return !work.ByFile && !r.goesBackAsFile(ch, part, rest, staysPut)
		case strings.HasSuffix(rest, ".lock") && ch.Before != nil && !named:
			return true // the snapshot caught a git at work
		case !named && r.isNeighbours(ch, rest):
			return true
		case rest == r.ownDir("index") && ch.Before != nil:
			// Even "git status" rewrites the index, so it follows the branch and not its own times.
			touched := r.End.Root == nil || differ(ch.Before, r.End.Root.Find(ch.Path))
			headStays := r.owner == "" && slices.Contains(staysPut, "HEAD") || slices.Contains(staysPut, r.now.Heads[r.owner].Value)
			if r.Alone && !named && (headStays || !touched) {
				return true
			}
			ch.Needed, ch.Staged, work.Index = true, newObjects, r.ownDir(".")
		}
		// These go with the index and the refs. A lock that a killed git left would stop them.
		isLock := strings.HasSuffix(rest, ".lock") && r.wasInterrupted()
		ch.Needed = ch.Needed || isLock || strings.Contains(rest, "sharedindex.")
		return false
	})
}

// wasInterrupted is false while other boxes may be at work, whose locks are live.
func (r *repository) wasInterrupted() bool { return !r.Alone || r.Resumed }

// goesBackAsFile picks, among the files of refs and reflogs, the few that git does not see to.
func (r *repository) goesBackAsFile(ch *compare.Change, part part, rest string, staysPut []string) bool {
	top, _, _ := strings.Cut(rest, "/")
	onlyTheModeChanged := ch.Before.IsDir() && ch.After.IsDir()
	if onlyTheModeChanged || top != "refs" && top != "HEAD" && r.named(tree.Join(r.Dir, top)) {
		return true
	}
	if part == refStore || ch.Before == nil || !r.found.Only.Covers(r.Dir) {
		return false
	}
	// A reflog that only grew is history. One that lost lines, as with its branch, comes back.
	name := strings.TrimPrefix(rest, "logs/")
	shrank := ch.After == nil || ch.After.Is(tree.File) && ch.After.Size < ch.Before.Size
	isOthers := slices.Contains(staysPut, name) || r.theirs.branches[name] && ch.After != nil || name == "HEAD" && r.owner != ""
	return shrank && !isOthers && name != refs.Stash && (!r.Alone || !ch.Since)
}

// isNeighbours reports a change to the state of another worktree, such as its index or a rebase in progress.
func (r *repository) isNeighbours(ch *compare.Change, rest string) bool {
	if ch.Risky && ch.Before != nil {
		return false
	}
	for _, n := range r.neighbours {
		dir, holds := r.Dir, !withinAny(strings.TrimSuffix(rest, ".lock"), common...) && !ch.Risky
		if n.name != "" {
			dir, holds = tree.Join(r.Dir, "worktrees/"+n.name), tree.Within("worktrees/"+n.name, rest)
		}
		if !holds {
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

// isBroken reports whether a worktree's folder in the git directory has lost something that git never removes.
func (r *repository) isBroken(dir string) bool {
	return slices.ContainsFunc([]string{"HEAD", "index", "commondir", "gitdir", "reftable/tables.list"}, func(name string) bool {
		path := tree.Join(dir, name)
		return r.Start.Root.Find(path) != nil && r.Now.Root.Find(path) == nil
	})
}
