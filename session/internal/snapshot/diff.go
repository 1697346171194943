package snapshot

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/merge"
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
	Turn    int           `json:"turn,omitempty"`
	// Earlier is set if the diff is empty and no ID was given: the newest session before it that changed something.
	Earlier *store.Session `json:"earlier,omitempty"`
	Path    string         `json:"path"` // of the project or the part
	*compare.Report
	Parts []*Diff `json:"parts,omitempty"` // the session's folders outside the project

	kind   store.PartKind // zero for the project
	missed []error

	store *Store
	root  int
	hold  *store.Hold // may be nil for a merge
	found *compare.Result

	records []store.Record
	record  store.Record
	start   *tree.Node // a tree in the store, which walks of the project compare with
	merge   *Merge     // nil unless the project is compared with the result of one
	marked  []merge.Conflict
	tangled []merge.Conflict       // see [story]
	made    map[tree.Digest][]byte // the same
	wrote   bool                   // a plan that changes this folder has been applied
	endless bool

	query  Query
	known  scope.Input
	choice scope.Choice
	beside []int // sessions that ran in the same folder at the same time, and whose changes cannot be told apart
}

// A Query says what to compare.
type Query struct {
	// ID is a session. Zero means the latest of a box. For an undo, it means the latest of any kind or, if that is
	// an undo that was cut short or did not touch the paths, the one that it went back to.
	ID int
	// Turn, unless it is zero, stands in for that session.
	Turn int
	// Paths, if there are any, limit the comparison. They are absolute or relative to the project.
	Paths []string
	// Alone limits the comparison to the agent's work. Show and PlanRevert set it.
	Alone bool

	purpose purpose
}

type purpose int

const (
	toDiff purpose = iota
	toUndo
	toShow
	toRevert
)

// Show compares the end of a session or a turn with its start. Close the result.
func (s *Store) Show(ctx context.Context, q Query) (*Diff, error) {
	q.purpose, q.Alone = toShow, true
	return s.Diff(ctx, q)
}

// Beside returns the sessions whose changes, while both ran, cannot be told from this one's.
func (d *Diff) Beside() []int { return d.beside }

// Problems returns what kept the diff from seeing some refs.
func (d *Diff) Problems() []error { return d.choice.Problems }

// Diff compares the project with the start of a session. Close the result.
func (s *Store) Diff(ctx context.Context, q Query) (*Diff, error) {
	records, err := s.Records()
	if err != nil {
		return nil, err
	}
	r, turn, err := s.choose(records, q)
	if err == nil {
		err = s.SyncGitDir()
	}
	if err != nil {
		return nil, err
	}
	d := &Diff{Session: r.Session, Turn: turn, store: s, query: q, records: records, record: r}
	if d.root, err = s.project.Open(); err != nil {
		return nil, hint.Default(err, "if it is gone, make an empty folder in its place")
	}
	if d.hold, err = s.Hold(r); err != nil {
		unix.Close(d.root)
		return nil, err
	}
	if d.start, err = s.ReadCheckpoint(r, r.Beginning(turn)); err != nil {
		d.Close()
		return nil, hint.Default(err, "pick another from nsbox sessions with --session ID")
	}
	err = d.compareAll(ctx)
	untouched := err == nil && d.Empty() || errors.Is(err, errAbsent)
	undone, undoneTurn := wentBackTo(r)
	latestIsUndo := q.ID == 0 && undone != 0
	if untouched && latestIsUndo && len(q.Paths) > 0 {
		d.Close()
		q.ID, q.Turn = undone, undoneTurn
		return s.Diff(ctx, q)
	} else if err != nil {
		d.Close()
		return nil, err
	}
	if q.ID == 0 && d.Empty() {
		for _, earlier := range records {
			if earlier.ID < r.ID && earlier.Kind == store.Box && !earlier.Idle() && !earlier.SameTree(r) {
				d.Earlier = &earlier.Session
			}
		}
	}
	return d, nil
}

// Close lets retention have the session again.
func (d *Diff) Close() {
	for _, part := range d.Parts {
		part.Close()
	}
	if d.hold != nil {
		d.hold.Release()
	}
	if d.root >= 0 {
		unix.Close(d.root)
		d.root = -1
	}
}

func (s *Store) choose(records []store.Record, q Query) (r store.Record, turn int, err error) {
	if len(records) == 0 {
		return r, 0, hint.Errorf("%w: %q has no snapshots", ErrNoSession, s.project.Path).Hint("agents get one when they start, and nsbox run with --snapshot")
	}
	id, turn, last := q.ID, q.Turn, records[len(records)-1]
	if id == 0 && q.purpose != toUndo {
		if id = latestOfABox(records); id == 0 {
			return r, 0, hint.Errorf("%w: none of those that are kept is a box's", ErrNoSession).Hint("name one from nsbox sessions")
		}
	}
	if id == 0 && last.Ended.IsZero() {
		id, turn = wentBackTo(last)
	}
	if id == 0 && isOwn(last) && !last.Ended.IsZero() {
		// An undo in the middle of a session is no longer the latest once that has ended.
		last = slices.MaxFunc(records, func(a, b store.Record) int { return a.Ended.Compare(b.Ended) })
	}
	id = cmp.Or(id, last.ID)
	i := slices.IndexFunc(records, func(r store.Record) bool { return r.ID == id })
	if i < 0 {
		return r, 0, hint.Errorf("%w: %d", ErrNoSession, id).Hint("nsbox sessions lists the ones that are kept")
	}
	if turn < 0 || turn > len(records[i].Turns) {
		return r, 0, hint.Errorf("session %d has no turn %d", id, turn).Hint("nsbox sessions lists the ones that are kept")
	}
	return records[i], turn, nil
}
