// Package snapshot records a project before a session, reports what changed, and takes it back.
//
// A [Run] records a session. A [Diff] compares the project with what was recorded, and a [Plan] writes it back.
// The packages beneath this one do the parts. Package record reads a project into a tree, store keeps trees, and
// compare finds their differences. For an undo, merge keeps later work, scope chooses among git's files and refs,
// and whole keeps databases in one piece. Then restore writes the files, and refs moves the refs.
//
// The project is hostile: it is reached only by descriptor, one name at a time, and no link in it is followed.
package snapshot

import (
	"cmp"
	"context"
	"io"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"

	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/record"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/scope"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// Options tune a Store. A zero number means the default.
type Options struct {
	KeepSessions int   // sessions kept for the project; by default those of 90 days, and at least 20
	KeepSize     int64 // bytes kept beyond what the protected sessions need; 2 GiB by default
	MaxFileSize  int64 // larger files are left out; by default only the disk limits them

	// Include has globs for cache folders that are recorded all the same.
	Include []string

	// OwnLimits, KeepAll and Peers are those of [store.Options].
	OwnLimits store.Limits
	KeepAll   bool
	Peers     func() []string

	// Risky returns more files and folders that make a host tool run commands: globs as in a profile, and paths
	// that are absolute or relative to the project. It is called at most once, and only when they are needed.
	Risky func(*project.Project) (globs, paths []string)

	// Litter returns the globs for what the agent with a profile keeps in the project for itself.
	Litter func(profile string) []string

	// Tracked picks those of some folders, relative to the project, that hold files which git tracks.
	Tracked func(folders []string) []string

	// Box is the ID of the box whose session begins. Account returns the refs that a box has moved since a time.
	Box     string
	Account func(box string, since time.Time) scope.Account

	// Profile and Worktree are stored with the session that begins.
	Profile, Worktree string

	// Pause, if set, keeps others from writing some folders until resume is called. Resume gets a sentence that
	// tells an agent what has changed, or "" if nothing has.
	Pause func(ctx context.Context, folders []string) (resume func(news string) error, err error)

	// Part returns the store of a session's part, given the project's. Only sessions with parts need it.
	Part func(project *Store, part store.Part) *Store

	// Chats says that the folder holds an agent's chats, where only losses count as changes.
	Chats bool

	// Ignore is what git ignores. If it is zero, nothing counts as ignored.
	Ignore refs.Ignore

	// SearchPath is the $PATH on which to look for git.
	SearchPath string

	// GitDir says that the folder is no project, but the git directory of one. The store remembers that.
	GitDir bool

	// Progress is called five times a second, from another goroutine, once a walk has taken a second.
	// A last call has Done set. A quicker walk makes no call.
	Progress func(record.Progress)
}

// A Store joins a project to its stored snapshots.
type Store struct {
	*store.Store
	project *project.Project
	state   string
	git     func() (*hostgit.Git, error)
	walk    record.Options
	opts    Options

	begins store.Session // what is known of the session that Begin stores
	inner  []string      // for a part, the session's other folders that lie in it
}

// New names the store of the project, given by its real path, in nsbox's state folder. It writes nothing.
func New(state, path string, opts Options) *Store {
	p := &project.Project{Path: filepath.Clean(path), GitDir: opts.GitDir}
	limits := store.Limits{KeepSessions: cmp.Or(opts.KeepSessions, 20), KeepSize: cmp.Or(opts.KeepSize, 2<<30)}
	risky := sync.OnceValue(func() project.Risky {
		if opts.Risky == nil {
			return project.NewRisky(nil, nil)
		}
		globs, paths := opts.Risky(p)
		// A hook in the project's top would otherwise make every file risky.
		return project.NewRisky(globs, slices.DeleteFunc(p.Inside(paths), func(path string) bool { return path == "." }))
	})
	git := sync.OnceValues(func() (*hostgit.Git, error) { return hostgit.Find(opts.SearchPath, p.Path, state) })
	walk := record.Options{Project: p, Risky: risky, Tracked: opts.Tracked, State: state, Progress: opts.Progress,
		Include: opts.Include, MaxFileSize: opts.MaxFileSize}
	kept := store.Options{Limits: limits, Own: opts.OwnLimits, KeepAll: opts.KeepAll, Peers: opts.Peers}
	if opts.KeepSessions == 0 {
		kept.KeepAge = 90 * 24 * time.Hour
	}
	return &Store{Store: store.New(state, p, kept), project: p, state: state, git: git, walk: walk, opts: opts,
		begins: store.Session{Profile: opts.Profile, Worktree: opts.Worktree}}
}

func (s *Store) openPart(part store.Part) *Store {
	opened := s.opts.Part(s, part)
	opened.begins = s.begins
	return opened
}

// Path returns the folder that is recorded.
func (s *Store) Path() string { return s.project.Path }

// Sessions lists the project's sessions, newest first.
func (s *Store) Sessions() ([]store.Record, error) {
	records, err := s.Records()
	slices.Reverse(records)
	return records, err
}

// LatestOfABox returns the ID of the latest session in which a box ran, or zero.
func (s *Store) LatestOfABox() int {
	records, _ := s.Records() // whatever then uses the session reports the error
	return latestOfABox(records)
}

// Stored returns a view of a tree whose content is in the store.
func (s *Store) Stored(root *tree.Node) refs.View {
	return refs.View{Root: root, Copy: func(to io.Writer, _ string, n *tree.Node) error { return s.Stream(to, n.Sum) }}
}

// Live returns a view of a tree that was just read from an open folder. A file that has changed since cannot be read.
func Live(folder int, root *tree.Node) refs.View {
	return refs.View{Root: root, Copy: func(to io.Writer, path string, n *tree.Node) error {
		file, err := project.OpenFile(folder, path)
		if err != nil {
			return err
		}
		defer file.Close()
		sum, _, err := tree.HashCopy(context.Background(), nil, io.TeeReader(io.LimitReader(file, n.Size), to))
		if wasHashed := n.Sum != (tree.Digest{}); err == nil && wasHashed && sum != n.Sum {
			return hint.Default(project.ErrChanged, "run the same command again")
		}
		return err
	}}
}

// scan reads the open project, and stores nothing. If enters is set, it takes the folders that enters refuses from old.
func (s *Store) scan(ctx context.Context, root int, old *tree.Node, enters func(folder string) bool) (*tree.Node, error) {
	w := record.New(s.walk, record.ToCompare)
	w.Recent, w.Enters = s.Recent(), enters
	defer w.ReportProgress()()
	return w.Walk(ctx, root, old)
}

// differences compares two trees of a session that ran with a profile. It drops what does not count as a change:
// the other folders of the session, chats that only grew, and the agent's litter. Litter does count if the user named
// it, if it can run commands, or if its whole folder is gone.
func (s *Store) differences(profile string, old, now *tree.Node, only compare.Selection) *compare.Result {
	c := compare.Trees(s.project, s.walk.Risky, old, now, only)
	if len(s.inner) > 0 || s.opts.Chats && len(only) == 0 {
		c.Drop(func(ch *compare.Change) bool {
			return hostpath.WithinAny(s.inner, ch.Path) || s.opts.Chats && !s.isLost(ch.Path, old, now)
		})
	}
	if s.opts.Litter == nil || len(c.Changes) == 0 || len(only) > 0 {
		return c
	}
	for _, glob := range s.opts.Litter(profile) {
		c.Drop(func(ch *compare.Change) bool {
			folder := filepath.Dir(ch.Path)
			goneWithItsFolder := ch.After == nil && (!project.Under(glob, folder) || now.Find(folder) == nil)
			return project.Under(glob, ch.Path) && !ch.Risky && !goneWithItsFolder
		})
	}
	return c
}

// Look compares the project with a tree of the store, and stores nothing.
func (s *Store) Look(ctx context.Context, since *tree.Node) (*compare.Result, error) {
	root, err := s.project.Open()
	if err != nil {
		return nil, err
	}
	defer unix.Close(root)
	now, err := s.scan(ctx, root, since, nil)
	if err != nil {
		return nil, err
	}
	return s.differences("", since, now, nil), nil
}

// Kept returns the start of a session.
func (s *Store) Kept(id int) (refs.View, error) {
	records, err := s.Records()
	if err != nil {
		return refs.View{}, err
	}
	p, err := periodOf(records, id, 0)
	if err != nil {
		return refs.View{}, err
	}
	top, err := s.ReadTree(p.record)
	return s.Stored(top), err
}

// KeptAt returns when a session began, or zero if there is no such session.
func (s *Store) KeptAt(id int) time.Time {
	records, _ := s.Records()
	p, _ := periodOf(records, id, 0)
	return p.record.Started
}
