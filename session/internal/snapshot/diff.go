package snapshot

import (
	"cmp"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
)

var errAbsent = errors.New("neither in the project nor in the snapshot")

// A Diff is how the project differs from a session's start. Close it.
type Diff struct {
	Session store.Session
	Turn    int
	// Earlier is set if the diff is empty and no ID was given: the newest session before it that changed something.
	Earlier *store.Session
	Path    string // of the project or the part
	*compare.Report
	Parts []*Diff // the session's folders outside the project

	comparison
	pin    *store.Pin     // nil for an apply to a project without sessions
	kind   store.PartKind // empty for the project
	missed []error
	wrote  bool // a plan that changes this folder has been applied
}

// A Query says what to compare.
type Query struct {
	// ID is a session. Zero means the latest one of a box, but for an undo it means the latest one of any kind. If that
	// is an undo that was cut short, or that did not touch the paths, it means the session that this went back to.
	ID int
	// Turn is a turn of that session, or zero for all of it.
	Turn int
	// Paths, if there are any, limit the comparison. They are absolute or relative to the project.
	Paths []string
}

// Diff compares the project as it is now with the start of a session or a turn.
func (s *Store) Diff(ctx context.Context, q Query) (*Diff, error) { return s.diff(ctx, q, toDiff) }

// Show finds what the agent changed between the start and the end of a session or a turn.
func (s *Store) Show(ctx context.Context, q Query) (*Diff, error) { return s.diff(ctx, q, toShow) }

func (s *Store) diff(ctx context.Context, q Query, why purpose) (*Diff, error) {
	records, err := s.Records()
	if err != nil {
		return nil, err
	} else if len(records) == 0 {
		return nil, hint.Errorf("%w: %q has no snapshots", ErrNoSession, s.project.Path).Hint("agents get one when they start, and nsbox run with --snapshot")
	}
	p, err := choosePeriod(records, q, why)
	if err = cmp.Or(err, s.SyncGitDir()); err != nil {
		return nil, err
	}
	r := p.record
	d := &Diff{Session: r.Session, Turn: p.turn, Path: s.project.Path, comparison: comparison{period: p, store: s, purpose: why}}
	if err = d.open(); err == nil {
		err = d.compareFolders(ctx, q.Paths)
	}
	untouched := err == nil && d.Empty() || errors.Is(err, errAbsent)
	if untouched && q.ID == 0 && r.Kind == store.Undo && len(q.Paths) > 0 {
		d.Close()
		return s.diff(ctx, Query{r.Undoes, r.UndoesTurn, q.Paths}, why)
	} else if err != nil {
		d.Close()
		return nil, err
	}
	for _, earlier := range records {
		if untouched && q.ID == 0 && earlier.ID < r.ID && earlier.Kind == store.Box && !earlier.Idle() && !earlier.SameTree(r) {
			d.Earlier = &earlier.Session
		}
	}
	return d, nil
}

// open opens the project, pins the session and reads the tree at the period's start.
func (d *Diff) open() (err error) {
	if d.root, err = d.store.project.Open(); err != nil {
		return hint.Default(err, "if it is gone, make an empty folder in its place")
	}
	if d.pin, err = d.store.Pin(d.record); err != nil {
		return err
	}
	if d.start, err = d.store.ReadCheckpoint(d.record, d.record.Beginning(d.turn)); err != nil {
		return hint.Default(err, "pick another from nsbox sessions with --session ID")
	}
	return nil
}

// Close lets retention drop the session again.
func (d *Diff) Close() {
	for _, part := range d.Parts {
		part.Close()
	}
	if d.pin != nil {
		d.pin.Release()
	}
	unix.Close(d.root)
	d.root = -1
}

// Folders returns the diff of the project, and then that of each part.
func (d *Diff) Folders() []*Diff { return append([]*Diff{d}, d.Parts...) }

// Kind returns the kind of a part, or "" for the project.
func (d *Diff) Kind() store.PartKind { return d.kind }

// Missed returns an error for each part that could not be compared.
func (d *Diff) Missed() []error { return d.missed }

// Problems returns an error for each repository whose refs could not be read.
func (d *Diff) Problems() []error { return d.choice.Problems }

// Spared returns the changed paths that an undo leaves, because they belong to other worktrees.
func (d *Diff) Spared() []string { return d.choice.Spared }

// Beside returns the sessions that ran in the same folder at the same time. Their changes cannot be told from this one's.
func (d *Diff) Beside() []int { return d.beside }

// Endless reports whether a show or a revert lacks the end of a session that is over. All that changed before the next
// session then counts as its work.
func (d *Diff) Endless() bool {
	_, stored := d.storedEnd()
	return d.known.OnlyAgent && !stored && !d.record.Running
}

// Empty reports whether there is nothing to show, in the project or in a part.
func (d *Diff) Empty() bool {
	return !slices.ContainsFunc(d.Folders(), func(d *Diff) bool { return !d.Report.Empty() })
}

// Spell returns a path of the diff as the user knows it: relative in the project, and absolute in a part.
func (d *Diff) Spell(path string) string {
	if d.Kind() == "" {
		return path
	}
	return filepath.Join(d.Path, path)
}

// compareFolders compares the project and each part of the session. If paths are named, it compares only the folders
// that hold one.
func (d *Diff) compareFolders(ctx context.Context, paths []string) (err error) {
	stores := []*Store{d.store}
	for _, part := range d.record.Parts {
		s := d.store.openPart(part)
		s.inner = innerFolders(d.Path, d.record.Parts, part.Path)
		stores = append(stores, s)
	}
	named := byFolder(stores, paths)
	if d.paths = named[d.store]; len(paths) > 0 && d.paths == nil {
		d.found = d.store.differences("", d.start, d.start, nil)
		d.Report = d.found.Report(refs.View{}, refs.View{})
	} else if d.Report, err = d.compare(ctx); err != nil {
		return err
	}
	for i, part := range d.record.Parts {
		s := stores[i+1]
		if len(paths) > 0 && named[s] == nil {
			continue
		}
		if err := checkPart(s, part, d.period); err != nil {
			d.missed = append(d.missed, hint.Errorf("%s also covered %q, which is left out: %w", d.Title(), part.Path, err))
			continue
		}
		found, err := s.diff(ctx, Query{part.ID, d.Turn, named[s]}, d.purpose)
		conflicts, _ := errors.AsType[Conflicts](err)
		for i := range conflicts {
			conflicts[i].Path = filepath.Join(s.project.Path, conflicts[i].Path)
		}
		if err != nil {
			return err
		}
		found.kind = part.Kind
		d.Parts = append(d.Parts, found)
	}
	return nil
}
