// Package snapshot records a project before a session, reports what changed, and takes it back.
//
// It joins the packages beneath it: record reads a project into a tree, store keeps trees, compare finds their
// differences, restore takes those back, and render prints them.
//
// The project is hostile: it is reached only by descriptor, one name at a time, and no link in it is followed.
package snapshot

import (
	"cmp"
	"context"
	"path/filepath"
	"slices"

	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/record"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// Options tune a Store. A zero number means the default.
type Options struct {
	KeepSessions int   // sessions kept for the project; 20 by default
	KeepSize     int64 // bytes kept beyond what the protected sessions need; 2 GiB by default
	MaxFileSize  int64 // larger files are left out; 100 MiB by default

	// OwnLimits, KeepAll and Repository are those of [store.Options].
	OwnLimits  store.Limits
	KeepAll    bool
	Repository string

	// Risky adds files and folders that make a host tool run commands, such as the one that core.hooksPath names.
	// They are absolute or relative to the project. Those outside it are ignored.
	Risky []string

	// Shared lists, in the same way, what other worktrees use of the repository. Undo leaves their work there.
	Shared []string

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
	shared  []string
	walk    record.Options
}

// New names the store of the project, given by its real path, in nsbox's state folder. It touches no file.
func New(state, path string, opts Options) *Store {
	p := &project.Project{Path: filepath.Clean(path), GitDir: opts.GitDir}
	limits := store.Limits{KeepSessions: cmp.Or(opts.KeepSessions, 20), KeepSize: cmp.Or(opts.KeepSize, 2<<30)}
	walk := record.Options{Project: p, Risky: p.Inside(opts.Risky), State: state, Progress: opts.Progress,
		MaxFileSize: cmp.Or(opts.MaxFileSize, 100<<20)}
	kept := store.Options{Limits: limits, Own: opts.OwnLimits, KeepAll: opts.KeepAll, Repository: opts.Repository}
	return &Store{store.New(state, p, kept), p, state, p.Inside(opts.Shared), walk}
}

// Sessions lists the project's sessions, newest first. The list is not nil, so in JSON it is never null.
func (s *Store) Sessions() ([]store.Record, error) {
	records, err := s.Records()
	slices.Reverse(records)
	return append([]store.Record{}, records...), err
}

// look compares the open project with an old tree, and stores nothing.
func (s *Store) look(ctx context.Context, root int, old *tree.Node, only compare.Selection) (*compare.Result, error) {
	w := record.New(s.walk, record.ToLook)
	defer w.ReportProgress()()
	now, err := w.Walk(ctx, root, old)
	if err != nil {
		return nil, err
	}
	return compare.Trees(s.project, w.Risky, w.Links, old, now, only), nil
}
