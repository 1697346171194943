package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/fork"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/snapshot"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// ForkWork is the part of a fork's work that an apply does not bring into the project. Its paths are relative to the project.
type ForkWork struct {
	Name   string // of the fork
	Folder string // holds the fork's files

	// Unmerged is the project's name for the fork's commits, if some are not merged yet. An apply brings only files.
	Unmerged string
	// Stranded says why some of the fork's commits have not reached the project, or is nil.
	Stranded error

	Ignored  []string   // git ignores these, so they are applied only if they are named
	Declined []string   // the user has kept their own side of a conflict in these, with the same effect
	LeftOut  []Omission // these cannot be applied
	Behind   []string   // these are new repositories and worktrees, which stay in the fork
}

// PlanApply plans to merge into the project's files what a fork has, and the project has not had from it by git or by an
// earlier apply. Other applies to the project wait until the plan is closed.
//
// With Markers, [Plan.Apply] writes conflicts into the files, and then returns an error that names them.
func (h *History) PlanApply(ctx context.Context, name string) (_ *Plan, err error) {
	in, f, err := h.findFork(name)
	if err != nil {
		return nil, err
	}
	paths, err := h.absolutePaths(in)
	if err != nil {
		return nil, err
	}
	unlock, err := f.Use(ctx, func() { h.Request.notify(errors.New("waiting for another apply to this project")) })
	if err != nil {
		return nil, err
	}
	work, err := unappliedWork(ctx, in, fork.Query{Repositories: in.repositoriesOf(f), Named: paths})
	if err != nil {
		unlock()
		return nil, hint.Default(fmt.Errorf("cannot read the fork %s: %w", name, err), "nothing was changed; if the disk is full, make room and run this again")
	}
	release := func() { work.Close(); unlock() }
	p, err := h.planMerge(ctx, in, work)
	if err != nil {
		release()
		return nil, err
	}
	p.release = release
	return p, nil
}

// Apply is [History.PlanApply] and then, if approve returns nil, [Plan.Apply].
func (h *History) Apply(ctx context.Context, name string, approve func() error) error {
	p, err := h.PlanApply(ctx, name)
	if err != nil {
		return err
	}
	return p.applyIf(ctx, approve)
}

func (h *History) planMerge(ctx context.Context, in stores, work *fork.Work) (*Plan, error) {
	command := fmt.Sprint("nsbox apply", in.OptionsToFindProject(), " ", work.Name)
	whole := len(work.Named) == 0
	if whole && work.Midway() {
		return nil, hint.Errorf("nothing was changed, since the fork %s is in the middle of a rebase or a merge", work.Name).
			Hint("have the agent finish or abort that; for the files as they are: %s %s", command, hostpath.Quote(work.Project))
	}
	var unmerged string
	if work.Committed {
		branch, commits, _ := work.Log(ctx, "--format=%h", "-1") // after a failure the branch is empty
		// A script would go on to drop the fork, and the commits would be lost with it.
		if whole && branch == "" && work.Stranded != nil {
			return nil, hint.Errorf("no file was changed, since the commits cannot be brought over: %w", work.Stranded).
				Hint("for the files alone: %s %s", command, hostpath.Quote(work.Project))
		}
		if commits != "" {
			unmerged = branch
		}
	}
	snapshots, err := storeAfterBox(in, in.Project.Path)
	if err != nil {
		return nil, err
	}
	planned, err := snapshots.PlanMerge(ctx, snapshot.Merge{Base: work.Base, Theirs: work.Now, Fork: work.Name,
		Settled: work.Settled, Paths: work.Only, Skip: work.Skips, Touches: work.Touches, Markers: h.Markers})
	if errors.Is(err, snapshot.ErrConflict) {
		return nil, hint.Of(err).Hint("%s", waysToSettle(command, h.Markers, unmerged, work.Branch()))
	} else if err != nil {
		return nil, err
	}
	planned.MarkIncoming(work.Now.Root)

	leftOut := omissionsOf(work.LeftOut)
	for i, o := range work.LeftOut {
		if o.Reason == tree.Special { // for an apply that also means a FIFO, which a snapshot does record
			leftOut[i].Reason = "special file"
		}
	}
	p, write := newPlan(in, planned), heldProject{in.Inputs}.holding(h.Request, planned.Apply)
	p.Path = p.Project
	p.Work = &ForkWork{work.Name, work.Files(), unmerged, work.Stranded, work.Ignored, work.Declined, leftOut, work.Behind}
	p.apply = func(ctx context.Context) (Outcome, error) { return applyWork(ctx, work, planned, write) }
	return p, nil
}

// waysToSettle is the hint for a conflict in an apply. The command is that apply, without paths.
func waysToSettle(command string, triedMarkers bool, unmerged, branch string) string {
	ways := "`" + command + " --markers` writes conflicts into the files"
	if triedMarkers {
		ways = "markers cannot show those, but `" + command + " PATH...` takes the other paths"
	}
	if unmerged == "" {
		return ways + "; or commit in the fork, and run `git merge " + branch + "`"
	}
	return "`git merge " + unmerged + "` takes the fork's commits; or " + ways
}

// applyWork writes the files. The fork notes the apply before and after that, so that one which is cut short can be finished.
func applyWork(ctx context.Context, work *fork.Work, planned *snapshot.Plan, write writer) (outcome Outcome, err error) {
	if err := planned.Unfinished(); err != nil && planned.Empty() {
		return outcome, err
	}
	willChange := map[string]bool{}
	for _, change := range planned.Changes {
		willChange[change.Path] = true
	}
	if err := work.Begin(ctx, willChange, planned.Marked()); err != nil {
		return outcome, err
	}
	if !planned.Empty() {
		outcome, err = outcomeOf(write(ctx))
	}
	if err = cmp.Or(err, planned.Unfinished()); err == nil {
		err = work.Done(outcome.ID)
	}
	if outcome.Complete = err == nil; err != nil || len(planned.Marked()) == 0 {
		return outcome, err
	}
	var names []string
	for _, c := range planned.Marked() {
		names = append(names, fmt.Sprintf("%q (%s)", c.Path, c.Reason))
	}
	return outcome, hint.Errorf("conflicts are left for you in %s", strings.Join(names, ", ")).Hint("edit those files, and keep what you want of each side")
}

// unappliedWork completes the query, and finds what of a fork is still to be applied.
func unappliedWork(ctx context.Context, in stores, q fork.Query) (*fork.Work, error) {
	f := q.Fork
	in.settleCopiesIn(f.Files())
	q.Store, q.Ignore = in.baseOf(f, nil), gitFor(in.Inputs).ignore(f.Project, f.Files())
	records, err := in.of(f.Project, snapshot.Options{}).Records()
	if err != nil {
		return nil, err
	}
	q.Undone = func(id int) bool { return snapshot.TakenBack(records, id) }
	return q.Work(ctx)
}
