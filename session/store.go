package session

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/fork"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/profile"
	"github.com/nsbox/nsbox/session/internal/snapshot"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/record"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/state"
)

// stores opens the snapshots of folders, with the limits and the rules of the user's config.
type stores struct {
	*plan.Inputs
	progress func(files, bytes int64, done bool)
	notify   func(...error) // may be nil
}

// of returns the snapshots of a folder.
func (in stores) of(folder string, options snapshot.Options) *snapshot.Store {
	options.Pause, options.Part, options.Ignore = in.pause, in.part, gitFor(in.Inputs).ignore(folder)
	return snapshot.New(in.State, folder, in.limited(options))
}

// part returns the snapshots of a folder outside the project, which the sessions in the store of also cover.
func (in stores) part(of *snapshot.Store, part store.Part) *snapshot.Store {
	options := in.limited(snapshot.Options{KeepAll: of.KeepAll, GitDir: part.Kind == store.GitDir, Chats: part.Kind == store.Chats})
	options.OwnLimits = store.Limits{}
	if part.Kind != store.Chats {
		part.Path = presentPath(in.Inputs, part.Path)
	}
	switch part.Kind {
	case store.Chats: // chats are not a project, so their snapshots are kept with the project's, and deleted with them
		options.Risky, options.Litter = nil, nil
		return snapshot.New(of.Dir(), part.Path, options)
	case store.Checkout: // another checkout is a project of its own, so this project's config must not set its limits
		users := in.Layers.Users()
		options.KeepSessions, options.KeepSize = int(config.KeepSessions.Last(users).Value), config.KeepSize.Last(users).Value
		options.Tracked, options.Ignore = gitFor(in.Inputs).trackedIn(part.Path), gitFor(in.Inputs).ignore(part.Path)
	}
	return snapshot.New(in.State, part.Path, options)
}

// presentPath returns the path that a folder with snapshots has now, since the user may have moved it.
func presentPath(in *plan.Inputs, folder string) string {
	// If either call fails, the diff reports that the folder or its snapshots are missing.
	if _, err := os.Lstat(folder); err != nil {
		found, _ := in.Projects().Find(context.Background(), folder, state.QuickSearch)
		return cmp.Or(found, folder)
	}
	_ = in.FollowMoves(folder, true)
	return folder
}

// limited completes options with what the config says about snapshots.
func (in stores) limited(options snapshot.Options) snapshot.Options {
	options.KeepSessions = int(config.KeepSessions.Last(in.Layers).Value)
	options.KeepSize = config.KeepSize.Last(in.Layers).Value
	options.OwnLimits = projectLimits(in.Inputs)
	options.MaxFileSize = config.MaxFileSize.Last(in.Layers).Value
	for _, layer := range in.Layers {
		options.Include = append(options.Include, config.SnapshotInclude.In(layer)...)
	}
	options.Risky, options.Litter, options.SearchPath = in.risky, in.litter, in.Host.Getenv("PATH")
	options.Box, options.Account = in.BoxID, boxRecords{in.State, in.Project.Path}.account
	options.Progress = in.walkProgress()
	options.Peers = func() []string { return append(fork.Dirs(in.State), in.State) }
	return options
}

func (in stores) walkProgress() func(record.Progress) {
	if in.progress == nil {
		return nil
	}
	return func(p record.Progress) { in.progress(p.Files, p.Bytes, p.Done) }
}

// storeAfterBox returns the snapshots of a project that a box may have damaged. A broken config or repository must not
// stand in the way of an undo, so it falls back on the user's own config, and then drops no session.
func storeAfterBox(in stores, project string) (*snapshot.Store, error) {
	configured := project
	if f := fork.Around(in.State, project); f != nil {
		configured = f.Project
	}
	untrusted := in.Stack(configured)
	if untrusted != nil {
		if err := in.Stack(""); err != nil {
			return nil, err
		}
	}
	in.settleCopiesIn(project)
	return in.of(project, snapshot.Options{KeepAll: untrusted != nil, Tracked: gitFor(in.Inputs).trackedIn(project)}), nil
}

// risky returns the files that can make the host run commands, beyond the built-in list: the globs in the user's
// profiles, and the paths that git's config names.
func (in stores) risky(p *project.Project) (globs, paths []string) {
	return ownRunsCommands(in.Inputs), p.NamedByGit(in.Host.Getenv)
}

// litter returns the globs for the files that a profile's agent keeps in the project for its own use.
func (in stores) litter(name string) []string {
	agent, err := profile.Load(name, in.Config.Profiles)
	if err != nil {
		return nil
	}
	return agent.Litter
}

// beginHistory reads the user's config for a command other than a run, and finishes the work of any session that was
// killed in the request's project.
func beginHistory(request Request) (stores, error) {
	in, err := plan.ReadUser(request.host(), request.wish())
	if err != nil {
		return stores{}, err
	}
	in.State = cmp.Or(in.Real(in.State), in.State)
	followLastStart(in)
	folder, _ := namedFolder(in) // the code that needs the project reports what is wrong with it
	if err = cmp.Or(state.Check(in.State), in.FollowMoves(folder, false)); err == nil {
		err = holdAfterKill(context.Background(), in, folder, request)
	}
	return stores{in, request.Progress, request.notify}, err
}

// finishKilledSessions is [beginHistory] for a command that reads its own inputs, and reports itself what is wrong with
// them. Its only error is an [Interrupted].
func finishKilledSessions(request Request) error {
	if _, err := beginHistory(request); errors.As(err, new(Interrupted)) {
		return err
	}
	return nil
}

// projectLimits returns the limits that the project's trusted config changes. The others are zero.
func projectLimits(in *plan.Inputs) store.Limits {
	own := func(option *config.Option[int64]) int64 {
		if value := option.Last(in.Layers).Value; value != option.Last(in.Layers.Users()).Value {
			return value
		}
		return 0
	}
	return store.Limits{KeepSessions: int(own(config.KeepSessions)), KeepSize: own(config.KeepSize)}
}
