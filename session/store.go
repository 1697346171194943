package session

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/fork"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/profile"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/snapshot"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/record"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/state"
)

// stores finds the snapshots of folders.
type stores struct {
	*plan.Inputs
	progress func(files, bytes int64, done bool)
	notify   func(...error) // may be nil
}

// of returns a folder's snapshots, with the limits in force.
func (in stores) of(folder string, options snapshot.Options) *snapshot.Store {
	options.Pause, options.Part, options.Ignore = in.pause, in.part, in.ignore(folder)
	return snapshot.New(in.State, folder, in.limited(options))
}

// part returns the store of a folder that a project's session covers too.
func (in stores) part(of *snapshot.Store, part store.Part) *snapshot.Store {
	options := in.limited(snapshot.Options{KeepAll: of.KeepAll, GitDir: part.Kind == store.GitDir, Chats: part.Kind == store.Chats})
	options.OwnLimits = store.Limits{}
	if part.Kind != store.Chats {
		part.Path = in.whereIs(part.Path)
	}
	switch part.Kind {
	case store.Chats: // they are no project, and their snapshots come and go with this one's
		options.Risky, options.Litter = nil, nil
		return snapshot.New(of.Dir(), part.Path, options)
	case store.Checkout: // it is a project itself, so only the user's limits apply, and those that its store has noted
		users := in.Layers.Users()
		options.KeepSessions, options.KeepSize = int(config.KeepSessions.Last(users).Value), config.KeepSize.Last(users).Value
		options.Tracked, options.Ignore = in.trackedIn(part.Path), in.ignore(part.Path)
	}
	return snapshot.New(in.State, part.Path, options)
}

// whereIs returns the present path of a folder that has snapshots.
func (in stores) whereIs(folder string) string {
	// If these fail, the folder or its snapshots are missing, which is said.
	if _, err := os.Lstat(folder); err != nil {
		found, _ := in.Projects().Find(context.Background(), folder, state.QuickSearch)
		return cmp.Or(found, folder)
	}
	_ = in.FollowMoves(folder, true)
	return folder
}

// trackedIn is for [snapshot.Options.Tracked].
func (in stores) trackedIn(checkout string) func([]string) []string {
	return func(paths []string) []string {
		git, err := repo.NewPlan(checkout, in.Home, repo.ReadWrite, nil)
		if err != nil {
			return nil
		}
		return git.Tracked(paths)
	}
}

func (in stores) limited(options snapshot.Options) snapshot.Options {
	options.KeepSessions = int(config.KeepSessions.Last(in.Layers).Value)
	options.KeepSize = config.KeepSize.Last(in.Layers).Value
	options.OwnLimits = in.ownLimits()
	options.MaxFileSize = config.MaxFileSize.Last(in.Layers).Value
	for _, layer := range in.Layers {
		options.Include = append(options.Include, config.SnapshotInclude.In(layer)...)
	}
	options.Risky, options.Litter, options.SearchPath = in.risky, in.litter, in.Host.Getenv("PATH")
	options.Box, options.Account = in.BoxID, in.account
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

// afterwards is of for a project as a box left it. A broken config or
// repository must not stand in the way of an undo.
func (in stores) afterwards(project string) (*snapshot.Store, error) {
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
	return in.of(project, snapshot.Options{KeepAll: untrusted != nil, Tracked: in.trackedIn(project)}), nil
}

// risky returns what the user's profiles say runs commands, and what git's configs name.
func (in stores) risky(p *project.Project) (globs, paths []string) {
	return in.ownRunsCommands(), p.NamedByGit(in.Host.Getenv)
}

// litter returns the globs for what a profile's agent keeps in the project for itself.
func (in stores) litter(name string) []string {
	agent, err := profile.Load(name, in.Config.Profiles)
	if err != nil {
		return nil
	}
	return agent.Litter
}

// beginHistory reads the inputs of the commands that look back.
func beginHistory(request Request) (stores, error) {
	in, err := plan.ReadUser(request.host(), request.wish())
	if err != nil {
		return stores{}, err
	}
	in.State = cmp.Or(in.Real(in.State), in.State)
	followLastStart(in)
	folder, _ := namedFolder(in) // whoever needs the project says what is wrong
	return stores{in, request.Progress, request.notify}, cmp.Or(state.Check(in.State), in.FollowMoves(folder, false))
}

// findRecorded sets the project to the one that was named, or else to the
// nearest folder at or above the current one that has sessions, within a repository.
func (in stores) findRecorded(request Request) error {
	if in.projectIsNamed() {
		return in.FindProject()
	}
	request.notify(in.IgnoredProjectVariable())
	start := in.Cwd
	if start == "" && request.Dir == "" {
		// The box deleted the current folder. $PWD would not do: a link in its place could lead to another project.
		link, _ := os.Readlink("/proc/self/cwd")
		start = strings.TrimSuffix(link, " (deleted)")
	}
	for dir := start; filepath.IsAbs(dir) && dir != "/"; dir = filepath.Dir(dir) {
		if sessions, err := snapshot.New(in.State, dir, snapshot.Options{}).Sessions(); len(sessions) > 0 || err != nil {
			in.Cwd, in.Project = start, plan.Project{Path: dir}
			return nil
		}
		if info, err := os.Lstat(filepath.Join(dir, ".git")); err == nil && info.IsDir() {
			break
		}
	}
	// An agent that heard of no snapshots would tell the user that there is no way back.
	if box := in.Host.Getenv("NSBOX_BOX"); box != "" {
		return hint.Errorf("this is box %s, and a box cannot see the snapshots that were taken outside", box).Hint("run that command in another terminal of the host")
	}
	return in.FindProject()
}

// ownLimits returns the limits that differ from those of the user's config, which only a trusted file can set.
func (in stores) ownLimits() store.Limits {
	own := func(option *config.Option[int64]) int64 {
		if value := option.Last(in.Layers).Value; value != option.Last(in.Layers.Users()).Value {
			return value
		}
		return 0
	}
	return store.Limits{KeepSessions: int(own(config.KeepSessions)), KeepSize: own(config.KeepSize)}
}
