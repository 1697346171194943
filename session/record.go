package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/snapshot"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
	"github.com/nsbox/nsbox/session/internal/turns"
	"github.com/nsbox/nsbox/session/internal/words"
)

// recorder takes a session's snapshots, and says at exit what has changed.
type recorder struct {
	live   *liveBox
	plan   *plan.Plan // as it was at the start
	stores stores
	turns  *turns.Tracker
	result *Result

	snapshots *snapshot.Store
	run       *snapshot.Run // nil without snapshots
}

func newRecorder(live *liveBox, git *repositories, chats *chatCopy, progress func(files, bytes int64, done bool), result *Result) *recorder {
	p := live.plan()
	return &recorder{live: live, plan: p, stores: stores{Inputs: p.Inputs, progress: progress}, result: result, turns: &turns.Tracker{
		Processes:    live.processes,
		MayLackHooks: mayHaveEditor(p),
		BeforeCheckpoint: func() {
			git.copies.bringHome()
			chats.noteResume()
		},
	}}
}

// takeSnapshots records the project, and what else of the user's the box can destroy.
func (r *recorder) takeSnapshots(ctx context.Context) (_ cleanUp, err error) {
	p := r.plan
	if !p.Snapshot {
		return nil, nil
	}
	label := p.Profile.Name
	if !p.Request.Agent {
		label = "run " + filepath.Base(p.Command[0])
	}
	options := snapshot.Options{Profile: p.Profile.Name, Tracked: p.Git.Tracked}
	if p.Git.GitDir() != p.Git.CommonDir() {
		options.Worktree = "worktrees/" + filepath.Base(p.Git.GitDir())
	}
	r.snapshots = r.stores.of(p.Files(), options)
	if r.run, err = r.snapshots.Begin(ctx, label); err != nil {
		return nil, err
	}
	r.reportLeftOut(r.run.LeftOut)
	endTurns := r.turns.Begin(ctx, !p.MarksTurns, r.run)
	w := &plan.Widening{Plan: p}
	return func(ctx context.Context) {
		r.live.log.SayAtExit(endTurns())
		r.endSession(ctx)
	}, cmp.Or(protectUnrecorded(ctx, r.live, w, p.Files(), r.run.LeftOut), r.addParts(ctx, w))
}

// addParts records the folders outside the project that are new in a plan, and makes what it cannot
// record read-only in that plan. Call it before the box can write them.
func (r *recorder) addParts(ctx context.Context, w *plan.Widening) error {
	if r.run == nil {
		return nil
	}
	for _, part := range partsOf(w.Plan) {
		run, err := r.turns.AddPart(ctx, part)
		if err == nil && run != nil && part.Kind != store.Chats {
			err = protectUnrecorded(ctx, r.live, w, part.Path, run.LeftOut)
		}
		if err != nil {
			return hint.Errorf("in %q: %w", part.Path, err)
		}
	}
	return nil
}

// partsOf returns the folders outside the project that a session covers. A folder of --rw that is
// no repository is not among them, since it may be a cache or a whole disk.
func partsOf(p *plan.Plan) (parts []store.Part) {
	var covered []string
	add := func(kind store.PartKind, path string) {
		info, err := os.Lstat(path)
		if err == nil && info.IsDir() && !hostpath.WithinAny(append(covered, p.Files(), p.State), path) {
			covered, parts = append(covered, path), append(parts, store.Part{Kind: kind, Path: path})
		}
	}
	add(store.GitDir, p.Git.Outside)
	for _, path := range slices.Sorted(slices.Values(p.Writable)) {
		if _, err := os.Lstat(path + "/.git"); err == nil {
			add(store.Checkout, path)
		}
	}
	for _, path := range p.Git.Guarded {
		add(store.GitDir, path)
	}
	for _, m := range p.HomePlan.Mounts[1:] {
		if m.Writable && !hostpath.Within(p.HomePlan.Mounts[0].Source, m.Source) {
			add(store.Chats, m.Source)
		}
	}
	return parts
}

// endSession stores the session's end, and reports what changed.
func (r *recorder) endSession(ctx context.Context) {
	r.result.Session = r.run.ID
	options := r.plan.OptionsToFind(r.plan.Project.Path)
	err := r.live.interruptibly(ctx, func(ctx context.Context) error {
		summary, err := r.run.Finish(ctx)
		for _, note := range r.run.Notes {
			r.live.log.SayAtExit(note)
		}
		if r.run.MovedTo != "" {
			options = r.plan.OptionsToFind(r.run.MovedTo)
		}
		summary.Risky = slices.DeleteFunc(summary.Risky, r.isHandled)
		for _, ch := range r.run.Changes {
			r.result.Changes = append(r.result.Changes, Change{Path: ch.Path, Status: string(ch.Status)})
		}
		if summary.Git > 0 {
			r.result.Refs = r.movedRefs(ctx)
		}
		r.reportChanges(summary)
		if r.plan.Fork == nil && summary.User > 0 && summary.Counts == (store.Counts{User: summary.User}) {
			r.live.log.SayAtExit(hint.Errorf("the project %s", summary.InWords()).Hint("nsbox diff%s --session %d shows how", options, r.run.ID))
		} else if r.plan.Fork == nil && summary.Counts != (store.Counts{}) {
			r.live.log.SayAtExit(hint.Errorf("%s", r.exitLine(ctx, summary.Counts)).Hint("nsbox revert%s %d takes it back, and nsbox show%[1]s %d shows it", options, r.run.ID))
		}
		return err
	})
	if _, stopped := errors.AsType[Interrupted](err); stopped {
		err = hint.Errorf("the list of changes was interrupted").Hint("nsbox show%s %d shows them", options, r.run.ID)
	}
	r.live.log.SayAtExit(err)
}

// isHandled reports whether the holder or the git guard has dealt with a changed file that runs commands.
// The holder does not work in a fork, and leaves some git directories alone.
func (r *recorder) isHandled(path string) bool {
	if filepath.IsAbs(path) { // it is in a part
		return r.plan.Git.Covers(path) || !project.InGit(path) && hostpath.WithinAny(heldFolders(r.plan), path)
	}
	inGit := tree.Within(".git", path) || project.InGit(path) && anyGit(r.plan.Inputs)
	return r.plan.Fork == nil && !inGit || r.plan.Git.Covers(filepath.Join(r.plan.Files(), path))
}

// reportLeftOut names the mounts that could not be recorded.
func (r *recorder) reportLeftOut(all []tree.Omission) {
	dead := slices.DeleteFunc(slices.Clone(all), func(o tree.Omission) bool { return o.Reason != tree.Mounted })
	if len(dead) > 0 {
		r.live.log.Say(hint.Errorf("the snapshot leaves out %s, which does not answer", omissions(dead)).Hint("unmount it, or mount it again"))
	}
}

func omissions(list []tree.Omission) string {
	var names []string
	for _, o := range list {
		names = append(names, fmt.Sprintf("%q (%v)", o.Path, o.Reason))
	}
	return words.Some(names)
}

func (r *recorder) reportChanges(s compare.Summary) {
	r.live.log.SayAtExit(reviewThese("", s.Risky))
	if len(s.Lost) > 0 {
		r.live.log.SayAtExit(hint.Errorf("gone or changed, and not in the snapshot: %s", omissions(s.Lost)))
	}
	if r.plan.Fork != nil {
		r.live.log.SayAtExit(r.forkLine(s.Counts))
	}
}
