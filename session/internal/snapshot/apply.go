package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/record"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/restore"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
	"github.com/nsbox/nsbox/session/internal/snapshot/whole"
)

// Apply pauses the boxes, records the project as a new session, and writes the planned paths. If some fail it does the
// rest, and the Outcome is valid beside the error. Call it once: after any failure, a new plan goes on from where it stopped.
func (p *Plan) Apply(ctx context.Context) (outcome restore.Outcome, err error) {
	if p.Empty() {
		return outcome, nil
	}
	resume, err := p.pause(ctx)
	if err != nil {
		return outcome, err
	}
	told, news, planned := "", p.news(), plannedPaths(p.found.Changes)
	defer func() { err = errors.Join(err, resume(told)) }()
	// The changes are about to be found again. If there are many, more lists of them would be most of the memory.
	p.wrote = !writesNothing(p.Diff)
	p.Changes, p.found.Changes = nil, nil
	// The store stays locked until the files are written. Otherwise gc could free merged content, which no session
	// names yet, and a checkpoint could record the project half done.
	writer, err := p.store.UndoWriter(ctx)
	if err != nil {
		return outcome, notBackedUp(err)
	}
	unlock := sync.OnceFunc(writer.Close)
	defer unlock()
	fresh, pin, err := p.backUp(ctx, writer)
	if err != nil {
		return outcome, notBackedUp(err)
	}
	defer pin.Release()
	if p.begun != nil {
		if err := p.begun(pin.ID); err != nil {
			return outcome, notBackedUp(err)
		}
	}
	told, outcome.ID = news, pin.ID
	if p.wrote {
		choice := p.narrow(ctx, fresh, p.store.Stored(fresh.After))
		fresh.Changes = approved(planned, fresh.Changes)
		p.keepDatabasesWhole(ctx, fresh)
		outcome, err = restore.Changes(ctx, p.store.Store, p.root, pin.ID, fresh)
		if ctx.Err() == nil { // the refs come after the files, which bring back their objects
			err = cmp.Or(err, moveRefs(ctx, p.choice.Work, choice.Work, fresh, &outcome))
		}
		p.did = fresh.Summary().Counts
		p.did.Added, p.did.Deleted = p.did.Deleted, p.did.Added
	}
	unlock()
	if err := cmp.Or(err, p.applyParts(ctx, pin, &outcome)); err != nil {
		return outcome, err
	}
	p.known.Authorship = nil                              // its memory is needed for one more tree
	_, _ = p.store.storeEnd(ctx, p.root, pin, p.enters()) // without an end, later edits are told by their times
	return outcome, pin.End(p.did)
}

// pause stops the boxes that can write the project or the repositories that the plan changes.
func (p *Plan) pause(ctx context.Context) (resume func(news string) error, err error) {
	if p.store.opts.Pause == nil {
		return func(string) error { return nil }, nil
	}
	folders := []string{p.store.project.Path}
	for _, d := range p.ToWrite() {
		if d != p.Diff && d.Kind() != store.Chats {
			folders = append(folders, d.Path)
		}
	}
	return p.store.opts.Pause(ctx, folders)
}

// notBackedUp explains a failure that came before the first write to the project.
func notBackedUp(err error) error {
	if errors.Is(err, ErrConflict) {
		return err
	}
	err = fmt.Errorf("nothing was undone, because the project as it is now cannot be saved: %w", err)
	switch {
	case diskFull(err):
		return hint.Default(err, "make room, with nsbox gc or otherwise, and run the same command again")
	case errors.Is(err, store.ErrLocked):
		return hint.Default(err, "let it finish, with fg if it is stopped, and run the same command again")
	}
	return err
}

// backUp records the project, so that the plan can itself be undone. It also finds the differences again, since the
// project may have changed while the user read the plan.
func (p *Plan) backUp(ctx context.Context, writer *store.Writer) (fresh *compare.Result, pin *store.Pin, err error) {
	w := record.New(p.store.walk, record.ToBackUp)
	w.Store = writer
	defer w.ReportProgress()()
	now, err := w.Walk(ctx, p.root, p.start)
	if err != nil {
		return nil, nil, err
	}
	if p.merge == nil {
		fresh = p.store.differences(p.record.Profile, p.start, now, p.found.Only)
	} else {
		result, err := p.merged(ctx, now, p.found.Only)
		if err != nil {
			return nil, nil, err
		}
		fresh = p.store.differences(p.record.Profile, result.Root, now, p.found.Only)
		if err := p.merge.addContent(ctx, writer, result, fresh.Changes); err != nil {
			return nil, nil, err
		}
	}
	pin, err = writer.Commit(ctx, p.session(), now)
	return fresh, pin, err
}

// plannedPaths returns the paths that the user has seen, each with the reason why it was left out, if it was.
func plannedPaths(changes []compare.Change) map[string]tree.Reason {
	planned := make(map[string]tree.Reason, len(changes))
	for _, ch := range changes {
		planned[ch.Path] = ch.LeftOut
	}
	return planned
}

// approved drops the paths that changed only after the user saw the plan.
func approved(planned map[string]tree.Reason, changes []compare.Change) []compare.Change {
	return slices.DeleteFunc(changes, func(ch compare.Change) bool {
		_, listed := planned[ch.Path]
		listed = listed || ch.Needed && ch.After == nil // git may have pruned an object meanwhile
		// The plan could not list what an unreadable folder holds.
		for dir := ch.Path; !listed && dir != "."; {
			dir = filepath.Dir(dir)
			listed = planned[dir] == tree.Unreadable
		}
		return !listed
	})
}

// keepDatabasesWhole takes out of the changes each file that a program has opened since the plan was made, and each
// database of which the store has lost a file. It adds them to what the plan has kept.
func (p *Plan) keepDatabasesWhole(ctx context.Context, fresh *compare.Result) {
	groups, damaged := p.groups(fresh.After), map[whole.Group]bool{}
	groups.Keep(fresh, p.target())
	for _, ch := range fresh.Changes {
		group := groups.Of(ch.Path)
		needsContent := ch.Before.HasContent() && !ch.OnlyAttributes() && (group.Folder || len(groups.Members(group)) > 1)
		if needsContent && !damaged[group] && p.store.Verify(ctx, ch.Before.Sum) != nil {
			damaged[group] = true
			fresh.Kept = append(fresh.Kept, compare.Kept{Path: group.Path, Reason: "a database, of which the stored copy is damaged", Unfinished: true})
		}
	}
	if len(damaged) > 0 {
		fresh.Drop(func(ch *compare.Change) bool { return damaged[groups.Of(ch.Path)] })
	}
	for _, kept := range fresh.Kept {
		if kept.Unfinished && !slices.ContainsFunc(p.found.Kept, func(known compare.Kept) bool { return known.Path == kept.Path }) {
			p.found.Kept = append(p.found.Kept, kept)
		}
	}
}

// moveRefs does git's work in each repository, as far as the user has seen it in the plan.
func moveRefs(ctx context.Context, plan, all []refs.Work, fresh *compare.Result, outcome *restore.Outcome) (failure error) {
	for _, work := range all {
		at := slices.IndexFunc(plan, func(planned refs.Work) bool { return planned.Dir == work.Dir })
		if at < 0 {
			continue
		}
		if planned := plan[at]; !planned.ByFile && !work.ByFile {
			names := map[string]bool{}
			for _, move := range planned.Moves {
				names[move.Name] = true
			}
			work.Moves = slices.DeleteFunc(work.Moves, func(move refs.Move) bool { return !names[move.Name] })
			work.SetStashes = work.SetStashes && planned.SetStashes
		}
		refused, err := work.Do(ctx)
		outcome.Refused = append(outcome.Refused, refused...)
		if err != nil && failure == nil {
			failure = hint.Default(fmt.Errorf("cannot move the refs in %q: %w", work.Dir, err), "all else is done; put that right, and run the same undo again")
		}
	}
	for _, moved := range fresh.Refs {
		outcome.Refs += len(moved)
	}
	return failure
}

// applyParts carries out the parts' plans as parts of the pinned session, and adds what they did to the outcome.
func (p *Plan) applyParts(ctx context.Context, pin *store.Pin, outcome *restore.Outcome) (failure error) {
	for _, d := range p.Parts {
		part := &Plan{Diff: d, begun: func(id int) error {
			return p.store.AddPart(pin, store.Part{ID: id, Path: d.Path, Kind: d.kind})
		}}
		did, err := part.Apply(ctx)
		if err != nil && failure == nil {
			failure = fmt.Errorf("in %q: %w", d.Path, err)
		}
		p.did = p.did.Plus(part.did)
		outcome.Restored, outcome.Removed, outcome.Refs = outcome.Restored+did.Restored, outcome.Removed+did.Removed, outcome.Refs+did.Refs
		outcome.Refused, outcome.LeftAlone = append(outcome.Refused, did.Refused...), append(outcome.LeftAlone, did.LeftAlone...)
		for _, name := range did.MovedAside {
			outcome.MovedAside = append(outcome.MovedAside, filepath.Join(d.Path, name))
		}
	}
	return failure
}
