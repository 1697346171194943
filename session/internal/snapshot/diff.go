package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/scope"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// ErrNoSession means that the project has no session, or none with the given ID.
var ErrNoSession = errors.New("no such session")

var errAbsent = errors.New("neither in the project nor in the snapshot")

// A Diff is how the project differs from a session's start. It is fit for encoding/json.
type Diff struct {
	Session store.Session `json:"session"`
	// Earlier is set if the diff is empty and no ID was given: the newest session before it that changed something.
	Earlier *store.Session `json:"earlier,omitempty"`
	*compare.Report

	store *Store
	root  int
	hold  *store.Hold
	found *compare.Result

	query  Query
	known  scope.Input
	choice scope.Choice
	beside []int // sessions that ran in the same folder at the same time, and whose changes cannot be told apart
}

// A Query says what to compare.
type Query struct {
	// ID is a session. Zero means the latest one or, if that is an undo that was cut short or did not touch the
	// paths, the one that it went back to.
	ID int
	// Paths, if there are any, limit the comparison. They are absolute or relative to the project.
	Paths []string
	// Alone limits an undo to what the session itself changed.
	Alone bool

	toUndo bool
}

// Problems returns what kept the diff from seeing some refs.
func (d *Diff) Problems() []error { return d.choice.Problems }

// Diff compares the project with the start of a session. Close the result.
func (s *Store) Diff(ctx context.Context, q Query) (*Diff, error) {
	records, err := s.Records()
	if err != nil {
		return nil, err
	}
	r, err := s.choose(records, q.ID)
	if err == nil {
		err = s.SyncGitDir()
	}
	if err != nil {
		return nil, err
	}
	d := &Diff{Session: r.Session, store: s, query: q}
	if d.root, err = s.project.Open(); err != nil {
		return nil, hint.Default(err, "if it is gone, make an empty folder in its place")
	}
	if d.hold, err = s.Hold(r); err != nil {
		unix.Close(d.root)
		return nil, err
	}
	err = d.compare(ctx, records, r)
	untouched := err == nil && d.Empty() || errors.Is(err, errAbsent)
	latestIsUndo := q.ID == 0 && r.Undoes != 0
	if untouched && latestIsUndo && len(q.Paths) > 0 {
		d.Close()
		q.ID = r.Undoes
		return s.Diff(ctx, q)
	} else if err != nil {
		d.Close()
		return nil, err
	}
	if q.ID == 0 && d.Empty() {
		for _, earlier := range records {
			if earlier.ID < r.ID && !earlier.Idle() && !earlier.SameTree(r) {
				d.Earlier = &earlier.Session
			}
		}
	}
	return d, nil
}

// Close lets retention have the session again.
func (d *Diff) Close() {
	if d.root >= 0 {
		d.hold.Release()
		unix.Close(d.root)
		d.root = -1
	}
}

func (s *Store) choose(records []store.Record, id int) (store.Record, error) {
	if len(records) == 0 {
		return store.Record{}, hint.Errorf("%w: %q has no snapshots", ErrNoSession, s.project.Path).Hint("agents get one when they start, and nsbox run with --snapshot")
	}
	if last := records[len(records)-1]; id == 0 && last.Undoes != 0 && last.Ended.IsZero() {
		id = last.Undoes
	} else if id == 0 {
		id = last.ID
	}
	i := slices.IndexFunc(records, func(r store.Record) bool { return r.ID == id })
	if i < 0 {
		return store.Record{}, hint.Errorf("%w: %d", ErrNoSession, id).Hint("nsbox sessions lists the ones that are kept")
	}
	return records[i], nil
}

func (d *Diff) compare(ctx context.Context, records []store.Record, r store.Record) error {
	var only compare.Selection
	for _, path := range d.query.Paths {
		inside, ok := d.store.project.Relative(path)
		if !ok {
			return hint.Errorf("%q is outside the project %q", path, d.store.project.Path).Hint("name paths in the project, or another project with --project DIR")
		}
		only = append(only, inside)
	}
	old, err := d.store.ReadTree(r)
	if err != nil {
		return hint.Default(err, "pick another from nsbox sessions with --session ID")
	}
	if d.found, err = d.store.look(ctx, d.root, r.Session, old, only); err != nil {
		return fmt.Errorf("cannot compare the project: %w", err)
	}
	d.recall(records, r, old)
	in := d.known
	in.Now = refs.View{Root: d.found.After, Read: func(path string, n *tree.Node) ([]byte, error) {
		return project.ReadFile(d.root, path, n.Size)
	}}
	if d.query.toUndo {
		d.choice = scope.Narrow(ctx, in, d.found)
	} else {
		d.choice.Problems = scope.Describe(ctx, in, d.found)
	}
	for _, path := range only {
		if n := old.Find(path); n.Omitted() {
			return hint.Errorf("%q was left out of the snapshot of session %d: %s", path, r.ID, n.LeftOut).Hint("nsbox diff --json lists all that is, under left_out")
		} else if n == nil && d.found.After.Find(path) == nil && len(d.found.Refs) == 0 {
			return hint.Errorf("%q is %w of session %d", path, errAbsent, r.ID).Hint("nsbox diff --stat lists what changed")
		}
	}
	d.Report = d.found.Report(d.store.Store, d.root)
	return ctx.Err()
}
