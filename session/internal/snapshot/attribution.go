package snapshot

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/merge"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/scope"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// An attribution separates the agent's work in a session or a turn from everyone else's.
type attribution struct {
	store     *Store
	authors   scope.Authorship
	workSpans []scope.WorkSpan

	// Start and end differ only by the agent's work. So outside git directories, start has what others did meanwhile.
	start, end refs.View
	// These paths cannot be separated, because the user changed the agent's lines. Start has their oldest version.
	entangled []merge.Conflict
	made      map[tree.Digest][]byte // the content in start that came from a merge, and is in no snapshot
}

// attribute goes through the spans from the last, which ends at end, and notes who changed each path. For a show or a
// revert it also takes the agent's work in each span out of start. The result is never nil.
func attribute(ctx context.Context, s *Store, r store.Record, spans []span, end refs.View, why purpose) (*attribution, error) {
	a := &attribution{store: s, authors: scope.Authorship{}, made: map[tree.Digest][]byte{}, start: end, end: end}
	later, worked := end, false
	asLeft := map[string]refs.View{} // for each entangled path, the project as the agent left it
	for i, sp := range slices.Backward(spans) {
		if i+1 < len(spans) && sp.SameTree(spans[i+1].Checkpoint) {
			continue
		}
		if s.opts.Chats { // an agent writes its chats at any time
			sp.whose, sp.gaps = "", nil
		}
		root, err := s.ReadCheckpoint(r, sp.Checkpoint)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return a, err
		}
		earlier := s.Stored(root)
		worked = worked || sp.whose == "" || sp.whose == compare.Overlapped
		afterWork := why == toRevert && !worked // a revert treats the time after the agent's last stop as later work
		agents, mixed := a.noteAuthors(sp, root, later.Root, afterWork)
		switch {
		case afterWork:
			a.start, a.end = earlier, earlier
		case why == toDiff || why == toUndo:
		case !mixed && a.start.Root == later.Root: // all so far is the agent's, so no merge is needed
			a.start = earlier
		default:
			var conflicts []merge.Conflict
			if a.start, conflicts, err = a.change(ctx, a.start, later, earlier, agents); err != nil {
				return a, err
			}
			for _, c := range conflicts {
				if asLeft[c.Path].Root == nil {
					a.entangled, asLeft[c.Path] = append(a.entangled, c), later
				}
			}
		}
		if why == toRevert && sp.whose == "" && (sp.movedRefs || !sp.isQuiet()) {
			a.workSpans = append(a.workSpans, scope.WorkSpan{Start: earlier, End: later})
		}
		later = earlier
	}
	if err := a.startAsOldest(ctx, later); err != nil || why != toShow {
		return a, err
	}
	return a, a.endAsLeft(ctx, asLeft)
}

// noteAuthors adds the changes of one span to the authors. It returns the paths that go back with the agent's work, and
// whether someone else changed any path.
func (a *attribution) noteAuthors(sp span, before, after *tree.Node, afterWork bool) (agents pathSet, mixed bool) {
	agents = pathSet{}
	eachChange(".", before, after, after, func(path string, now, folder *tree.Node) {
		inGit := project.InGit(a.store.project.GitPath(path))
		by, reason := a.authors[path], sp.authorOf(now, folder, inGit)
		if afterWork && (inGit || reason == compare.ByUser) {
			return
		}
		by.Agent, mixed = by.Agent || reason == "", mixed || reason != ""
		if by.Other == "" || by.Other == compare.ByUser { // any other reason is a doubt, which the user must hear of
			by.Other = cmp.Or(reason, by.Other)
		}
		a.authors[path] = by
		if reason == "" || inGit && sp.whose == "" {
			agents.add(path)
		}
	})
	return agents, mixed
}

// A pathSet holds some paths, and the folders above them.
type pathSet map[string]bool

func (set pathSet) add(path string) {
	for ; !set[path]; path = filepath.Dir(path) {
		set[path] = true
	}
}

// change makes in a view the changes that lead from base to theirs, at some paths only.
func (a *attribution) change(ctx context.Context, view, base, theirs refs.View, only pathSet) (refs.View, []merge.Conflict, error) {
	result, err := merge.Trees(ctx, merge.Input{Base: base, Ours: view, Theirs: theirs, Git: a.store.git,
		Decide: func(path string, base, ours, theirs *tree.Node) (*tree.Node, bool) {
			if !only[path] {
				return ours, true
			}
			return revertGitDir(a.store.project, path, base, ours, theirs)
		}})
	maps.Copy(a.made, result.Made)
	return result.View, result.Conflicts, err
}

// startAsOldest gives each entangled path its oldest version in start. A path that has it already is not entangled
// after all, as when the user had thrown the agent's work away.
func (a *attribution) startAsOldest(ctx context.Context, oldest refs.View) (err error) {
	paths := pathSet{}
	a.entangled = slices.DeleteFunc(a.entangled, func(c merge.Conflict) bool {
		if paths[c.Path] || tree.Equal(a.start.Root.Find(c.Path), oldest.Root.Find(c.Path)) {
			return true
		}
		paths.add(c.Path)
		return false
	})
	var conflicts []merge.Conflict
	a.start, conflicts, err = a.change(ctx, a.start, a.start, oldest, paths)
	a.entangled = append(a.entangled, conflicts...)
	return err
}

// endAsLeft gives each entangled path the agent's last version in end, so that the user's lines are not shown as the agent's.
func (a *attribution) endAsLeft(ctx context.Context, asLeft map[string]refs.View) (err error) {
	views, paths := map[*tree.Node]refs.View{}, map[*tree.Node]pathSet{}
	for _, c := range a.entangled {
		if v := asLeft[c.Path]; v.Root != nil {
			if paths[v.Root] == nil {
				views[v.Root], paths[v.Root] = v, pathSet{}
			}
			paths[v.Root].add(c.Path)
		}
	}
	for root, v := range views {
		if a.end, _, err = a.change(ctx, a.end, a.end, v, paths[root]); err != nil {
			return err
		}
	}
	return nil
}

// eachChange visits the paths that differ between two trees. It skips a folder that came or went with its
// content. Folder is the nearest folder above the path that the new tree has.
func eachChange(path string, old, now, folder *tree.Node, visit func(path string, now, folder *tree.Node)) {
	if old.Omitted() || now.Omitted() { // one walk can leave out what another has read
		if old == nil || now == nil || old.Mode != now.Mode || old.Size != now.Size || old.Mtime != now.Mtime {
			visit(path, now, folder)
		}
		return
	}
	if !tree.Same(old, now) && (old != nil && now != nil || len(cmp.Or(old, now).Children) == 0) {
		visit(path, now, folder)
	}
	if now.IsDir() {
		folder = now
	}
	for a, b := range tree.Pairs(old, now) {
		if a != b && (a.IsDir() || a.Omitted() || !tree.Same(a, b)) {
			eachChange(tree.Join(path, cmp.Or(a, b).Name), a, b, folder, visit)
		}
	}
}

// agentsPart returns the part of a session's changes that is the agent's work, and how many paths others changed.
// In doubt, all is the agent's.
func agentsPart(ctx context.Context, s *Store, r store.Record, all *compare.Result) (part *compare.Result, others int) {
	if len(r.Gaps) == 0 && !slices.ContainsFunc(r.Marks, func(c store.Checkpoint) bool { return c.Mark.Rests() }) {
		return all, 0
	}
	spans := spansOf(r, r.Start(), time.Time{}, nil)
	if s.opts.Account != nil {
		agentsMoves(s.opts.Account(s.opts.Box, r.Started).Moves, s.opts.Box, spans)
	}
	a, err := attribute(ctx, s, r, spans, s.Stored(all.After), toShow)
	if err != nil {
		return all, 0
	}
	for _, ch := range all.Changes {
		if by := a.authors[ch.Path]; !by.Agent && by.Other != "" && !ch.Routine() {
			others++
		}
	}
	part = s.differences(r.Profile, a.start.Root, a.end.Root, nil)
	part.Drop(func(ch *compare.Change) bool { return ch.InGit() && !ch.Implied && !a.authors[ch.Path].Agent })
	return part, others
}
