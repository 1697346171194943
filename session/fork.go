package session

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/fork"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
	"github.com/nsbox/nsbox/session/internal/state"
	"github.com/nsbox/nsbox/session/internal/words"
)

// enterFork makes the fork if it is new. A signal ends the copy, and what there is of it is removed.
func (in stores) enterFork(log *event.Log) step {
	return func(ctx context.Context) (cleanUp, error) {
		release, err := in.openFork(ctx, log.Say)
		if release == nil {
			return nil, err
		}
		return func(context.Context) { release() }, err
	}
}

// openFork makes the fork if it is new, and keeps it from being dropped until release is called.
func (in stores) openFork(ctx context.Context, notify func(...error)) (release func(), err error) {
	if err := cmp.Or(checkUmask(), checkForkAbove(in.Inputs), state.Make(in.State)); err != nil {
		return nil, err
	}
	if complete, _ := in.Fork.Complete(); complete {
		if err := in.Fork.CheckFrom(in.Request.From()); err != nil {
			return nil, err
		}
	}
	return in.Fork.Open(ctx, func(ctx context.Context) error {
		git, err := gitFor(in.Inputs).repositoryOf(in.Project.Path)
		if err != nil {
			return err
		}
		if git.Root != "" {
			notify(git.Notes[len(git.Notes)-1])
		}
		source := fork.Source{GitDir: git.GitDir(), Common: git.CommonDir(), From: in.Request.From(), Excludes: gitFor(in.Inputs).ignore(in.Fork.Project).Excludes, Host: gitFor(in.Inputs).private(), Progress: in.walkProgress()}
		leftOut, err := in.Fork.Copy(ctx, source)
		if err != nil {
			return err
		}
		// A socket is of no use without its server.
		if leftOut = slices.DeleteFunc(leftOut, func(o tree.Omission) bool { return o.Reason == tree.Special }); len(leftOut) > 0 {
			notify(hint.Errorf("the fork lacks %s", omissions(leftOut)))
		}
		// The disk writes the copy while it is recorded. Open flushes again, and reports a failure.
		go func() { _ = safefs.SyncAll(safefs.Cwd, in.Fork.Dir) }()
		_, _, err = in.baseOf(in.Fork, git.Tracked).Keep(ctx, "fork "+in.Fork.Name, nil)
		return err
	})
}

// checkForkAbove refuses a new fork of a subfolder, when apply and diff take its name for a fork of a folder above.
func checkForkAbove(in *plan.Inputs) error {
	above := nearestForked(in.State, in.Project.Path)
	if above == "" || above == in.Project.Path || projectIsNamed(in) {
		return nil
	}
	other, err := fork.Named(in.State, above, in.Fork.Name)
	if err != nil {
		return err
	}
	if complete, _ := other.Complete(); !complete {
		return nil
	}
	return hint.Errorf("%s is a fork of %q, and this would make another of a subfolder", other.Name, above).
		Hint("to go on with it, add --project %s; for a new fork, pick another name", hostpath.Quote(above))
}

// baseOf returns the record of what a fork held when it was made, and at each apply. That lies in the fork's own
// folder, where no limit and no gc reaches it.
func (in stores) baseOf(f *fork.Fork, tracked func([]string) []string) *snapshot.Store {
	return snapshot.New(f.Dir, f.Files(), in.limited(snapshot.Options{KeepAll: true, Tracked: tracked, Ignore: gitFor(in.Inputs).ignore(f.Project, f.Files())}))
}

// changesIn compares a fork with what it was made from.
func (in stores) changesIn(ctx context.Context, f *fork.Fork) (compare.Summary, error) {
	diff, err := in.baseOf(f, nil).Diff(ctx, snapshot.Query{ID: fork.Base})
	if err != nil {
		return compare.Summary{}, err
	}
	defer diff.Close()
	return diff.Summary, nil
}

// reportFork says at exit what has changed in the fork, unless the session's snapshot does.
func (r *recorder) reportFork(ctx context.Context) {
	if r.plan.Fork == nil || r.plan.Snapshot {
		return
	}
	err := r.live.interruptibly(ctx, func(ctx context.Context) error {
		summary, err := r.stores.changesIn(ctx, r.plan.Fork)
		if err == nil {
			summary.Lost = nil // the project still has them
			r.reportChanges(summary)
		}
		return err
	})
	if _, stopped := errors.AsType[Interrupted](err); !stopped {
		r.live.log.SayAtExit(err)
	}
}

// forkLine is what a session in a fork says in place of the hint to undo.
func (r *recorder) forkLine(changed store.Counts) error {
	what := changed.InWords()
	if changed == (store.Counts{}) {
		what = "nothing changed"
	}
	if r.plan.Snapshot {
		what += " in this session"
	}
	name, options := r.plan.Fork.Name, r.plan.OptionsToFindProject()
	ref, commits, _ := r.stores.repositoriesOf(r.plan.Fork).Log(context.Background(), "--format=%H") // a failure has been reported
	switch {
	case commits != "":
		return hint.Errorf("fork %s: %s; review %s with `git log -p ..%s`, and then `git merge %[4]s`", name, what, words.Plural(strings.Count(commits, "\n"), "commit"), ref).
			Hint("nsbox apply%s %s brings what is not committed", options, name)
	case !r.plan.Snapshot && changed == (store.Counts{}): // nor did an earlier box, so there is nothing to review
		return hint.Errorf("fork %s: %s", name, what)
	}
	return hint.Errorf("fork %s: %s; review with `nsbox diff%s --fork %[1]s`, and take it with `nsbox apply%[3]s %[1]s`", name, what, options)
}

// settleForks brings home the commits that a project's forks still hold, as after a kill.
func (in stores) settleForks(ctx context.Context, project string) {
	host := gitFor(in.Inputs).private()
	all, _ := fork.List(host.State, project) // the commands for forks say why they cannot be listed
	running := sync.OnceValues(func() ([]boxes.Box, error) { return boxes.List(host.State) })
	for _, f := range all {
		// A box that runs brings its own, and could keep this command waiting.
		list, _ := running()
		if complete, _ := f.Complete(); !complete || slices.ContainsFunc(list, func(b boxes.Box) bool { return b.Writes(f.Files()) }) {
			continue
		}
		in.settleCopies(ctx, host.GitDirsIn(f.Files()), false)
		err := in.repositoriesOf(f).Settle(ctx)
		if notDropped, _ := f.Complete(); err != nil && notDropped && in.notify != nil {
			in.notify(notHome(f.Name, err))
		}
	}
}

// notHome words the failure of an arrival, and keeps nil.
func notHome(name string, err error) error {
	if err == nil {
		return nil
	}
	return hint.Errorf("not all commits of the fork %s could arrive: %w", name, err).
		Hint("%s", cmp.Or(hint.Of(err).Fix, "they stay in the fork, and nsbox apply "+name+" tries again"))
}

// repositoriesOf returns the git side of a fork.
func (in stores) repositoriesOf(f *fork.Fork) fork.Repositories {
	return fork.Repositories{Fork: f, Host: gitFor(in.Inputs).private(), Find: gitFor(in.Inputs).repositoryOf,
		Made: sync.OnceValues(func() (refs.View, error) { return in.baseOf(f, nil).Kept(fork.Base) })}
}
