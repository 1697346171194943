package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/fork"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/snapshot"
	"github.com/nsbox/nsbox/session/internal/snapshot/render"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
	"github.com/nsbox/nsbox/session/internal/words"
)

// Apply lists what a fork has that the project has not had from it, by git or by an earlier apply. If approve returns
// nil, it merges that into the project's files.
func (h *History) Apply(ctx context.Context, name string, approve func() error) error {
	in, f, err := h.findFork(name)
	if err != nil {
		return err
	} else if f == nil {
		return hint.Errorf("apply needs the name of a fork").Hint("nsbox forks lists them")
	}
	release, err := f.Use(ctx, func() { h.Request.notify(hint.Errorf("waiting for another apply to this project")) })
	if err != nil {
		return err
	}
	defer release()
	paths, err := h.pathsIn(in)
	if err != nil {
		return err
	}
	work, err := in.workOf(ctx, fork.Query{Repositories: in.repositoriesOf(f), Named: paths})
	if err != nil {
		return hint.Default(fmt.Errorf("cannot read the fork %s: %w", name, err), "nothing was changed; if the disk is full, make room and run this again")
	}
	defer work.Close()
	a := applying{history: h, in: in, work: work}
	if len(paths) == 0 && work.Midway() {
		return hint.Errorf("nothing was changed, since the fork %s is in the middle of a rebase or a merge", name).
			Hint("have the agent finish or abort that; for the files as they are: %s", a.command(hostpath.Quote(work.Project)))
	}
	if err := a.findCommits(ctx); err != nil {
		return err
	}
	snapshots, err := in.afterwards(in.Project.Path)
	if err != nil {
		return err
	}
	a.plan, err = snapshots.PlanMerge(ctx, snapshot.Merge{Base: work.Base, Theirs: work.Now, Fork: name,
		Settled: work.Settled, Paths: work.Only, Skip: work.Skips, Touches: work.Touches, Markers: h.Markers})
	if errors.Is(err, snapshot.ErrConflict) {
		return hint.Of(err).Hint("%s", a.waysOut())
	} else if err != nil {
		return err
	}
	defer a.plan.Close()
	a.plan.MarkIncoming(work.Now.Root)
	return a.carryOut(ctx, approve)
}

type applying struct {
	history *History
	in      stores
	work    *fork.Work
	plan    *snapshot.Plan

	unmerged string // the project's name for the fork's commits, if it has yet to merge some
}

// command returns an apply of the fork, in a form that can be pasted.
func (a applying) command(more string) string {
	return fmt.Sprintf("nsbox apply%s %s %s", a.in.OptionsToFindProject(), a.work.Name, more)
}

// findCommits refuses to apply a whole fork whose checked-out commit cannot come home. A script would drop it next.
func (a *applying) findCommits(ctx context.Context) error {
	if !a.work.Committed {
		return nil
	}
	name, commits, _ := a.work.Log(ctx, "--format=%h", "-1") // the name is empty after a failure
	if name == "" && a.work.Stranded != nil && len(a.work.Named) == 0 {
		return hint.Errorf("no file was changed, since the commits cannot be brought over: %w", a.work.Stranded).
			Hint("for the files alone: %s", a.command(hostpath.Quote(a.work.Project)))
	}
	if commits != "" {
		a.unmerged = name
	}
	return nil
}

// waysOut says how to settle a conflict.
func (a applying) waysOut() string {
	ways := "`" + a.command("--markers") + "` writes conflicts into the files"
	if a.history.Markers {
		ways = "markers cannot show those, but `" + a.command("PATH...") + "` takes the other paths"
	}
	if a.unmerged == "" {
		return ways + "; or commit in the fork, and run `git merge " + a.work.Branch() + "`"
	}
	return "`git merge " + a.unmerged + "` takes the fork's commits; or " + ways
}

func (a applying) carryOut(ctx context.Context, approve func() error) error {
	notify := a.history.Request.notify
	begin := func() error {
		if !a.plan.Empty() {
			if err := approve(); err != nil {
				return err
			}
		}
		willChange := map[string]bool{}
		for _, ch := range a.plan.Changes {
			willChange[ch.Path] = true
		}
		return a.work.Begin(ctx, willChange, a.plan.Marked())
	}
	outcome, err := a.history.carryOut(ctx, a.in.holding(a.history.Request, a.plan.Apply), a.plan, render.Verbs{Change: "change", Add: "add"}, a.remark, begin)
	if err = cmp.Or(err, a.plan.Unfinished()); err == nil && a.plan.Empty() {
		err = begin()
	}
	if err == nil {
		err = a.work.Done(outcome.ID)
	}
	switch {
	case err != nil:
	case outcome.ID != 0:
		notify(hint.Errorf("applied the fork %s: wrote %s and removed %d", a.work.Name, words.Plural(outcome.Restored, "path"), outcome.Removed).
			Hint("nsbox revert%s %d takes this back", a.in.OptionsToFindProject(), outcome.ID))
	default:
		notify(hint.Errorf("no file of the fork %s is left to apply", a.work.Name))
	}
	if marked := a.plan.Marked(); err == nil && len(marked) > 0 {
		var names []string
		for _, c := range marked {
			names = append(names, fmt.Sprintf("%q (%s)", c.Path, c.Reason))
		}
		return hint.Errorf("conflicts are left for you in %s", strings.Join(names, ", ")).Hint("edit those files, and keep what you want of each side")
	}
	return err
}

// remark says, before the question, what the list of files does not.
func (a applying) remark() {
	notify, w := a.history.Request.notify, a.work
	if w.Stranded != nil {
		notify(w.Stranded)
	}
	if a.unmerged != "" && len(w.Named) == 0 {
		notify(hint.Errorf("apply brings files, and the fork's commits stay on %s", a.unmerged).Hint("to have the commits instead: git merge %s", a.unmerged))
	}
	if len(w.Ignored) > 0 {
		notify(hint.Errorf("not applied, since git ignores them: %s", words.First(maxNamed, quoteAll(w.Ignored))).
			Hint("name one to apply it: %s", a.command(hostpath.Quote(filepath.Join(w.Project, w.Ignored[0])))))
	}
	if len(w.Declined) > 0 {
		notify(hint.Errorf("not applied, since you kept your own side of the conflict: %s", words.First(maxNamed, quoteAll(w.Declined))).
			Hint("name one to merge it again: %s", a.command("--markers "+hostpath.Quote(filepath.Join(w.Project, w.Declined[0])))))
	}
	if len(w.LeftOut) > 0 {
		notify(hint.Errorf("cannot be applied: %s", strings.ReplaceAll(omissions(w.LeftOut), tree.Special.String(), "special file")).Hint("rebuild them, or copy them from %s", hostpath.Quote(a.work.Files())))
	}
	if len(w.Behind) > 0 {
		notify(hint.Errorf("new repositories and worktrees stay in the fork: %s", words.Some(quoteAll(w.Behind))))
	}
}

// workOf finds what of a fork is still to be applied.
func (in stores) workOf(ctx context.Context, q fork.Query) (*fork.Work, error) {
	f := q.Fork
	in.settleCopiesIn(f.Files())
	q.Store, q.Ignore = in.baseOf(f, nil), in.ignore(f.Project, f.Files())
	records, err := in.of(f.Project, snapshot.Options{}).Records()
	if err != nil {
		return nil, err
	}
	q.Undone = func(id int) bool { return snapshot.TakenBack(records, id) }
	return q.Work(ctx)
}

func quoteAll(names []string) []string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	return quoted
}
