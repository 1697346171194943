package session

import (
	"slices"
	"strings"
	"time"

	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/scope"
)

// boxRecords reads the records of the user's boxes, to learn which refs they have moved.
type boxRecords struct{ stateDir, project string }

// boxRecord is what a box's record says about git's refs.
type boxRecord struct {
	event.Start
	events    []event.Event   // the refs that the box moved, and the reflogs that it wrote
	truncated map[string]bool // the kinds of event for which the record ran out of room
}

// read returns a record whose Guarded is empty unless it has every ref that the box moved.
func (all boxRecords) read(box string) boxRecord {
	r := boxRecord{truncated: map[string]bool{}}
	reader := event.Reader{Path: event.Path(all.stateDir, box), Kinds: []event.Kind{event.Started, event.RefMoved, event.Reflog, event.Limit}}
	events, err := reader.Next()
	for _, e := range events {
		switch {
		case e.Start != nil:
			r.Start = *e.Start
		case e.Kind == event.Limit:
			r.truncated[e.Subject] = true
		default:
			r.events = append(r.events, e)
		}
	}
	if err != nil || r.truncated[string(event.RefMoved)] {
		r.Guarded = nil
	}
	return r
}

// account tells an undo which refs a box, and the other boxes of its project, have moved since a time.
func (all boxRecords) account(box string, since time.Time) scope.Account {
	own := all.read(box)
	a := scope.Account{Guarded: own.Guarded, MayWrite: repo.MayWrite}
	add := func(box string, r boxRecord) {
		for _, e := range r.events {
			if e.Ref != nil && e.Time.After(since) {
				move := refs.Move{Name: e.Subject, From: strings.TrimPrefix(e.Ref.From, "ref: "), To: strings.TrimPrefix(e.Ref.To, "ref: ")}
				a.Moves = append(a.Moves, scope.Move{GitDir: e.Ref.Repository, Move: move, Box: box, Time: e.Time})
			}
		}
	}
	add(box, own)
	for _, other := range event.WrittenSince(all.stateDir, since) {
		if r := all.read(other); other != box && r.Project == own.Project {
			add(other, r)
		}
	}
	return a
}

// movesIn tells the holder what boxes have done to the refs and reflogs of a repository since a time.
// The list is not complete if some box could write the repository without the guard, which records each move.
func (all boxRecords) movesIn(gitDir string, since time.Time) (moves []event.Event, complete bool) {
	ids := event.WrittenSince(all.stateDir, since)
	running, err := boxes.List(all.stateDir)
	for _, b := range running {
		if b.Writes(gitDir) && !slices.Contains(ids, b.ID) {
			ids = append(ids, b.ID)
		}
	}
	for _, id := range ids {
		r := all.read(id)
		isGuarded := hostpath.WithinAny(r.Guarded, gitDir)
		isNear := r.Project != "" && (hostpath.Overlap(r.Project, gitDir) || repo.MainWorktree(r.Project) == repo.MainWorktree(all.project))
		canWrite := slices.ContainsFunc(running, func(b boxes.Box) bool { return b.ID == id && b.Writes(gitDir) })
		if isGuarded && r.truncated[string(event.Reflog)] || !isGuarded && (isNear || canWrite || slices.Contains(r.Options, "--git rw")) {
			return nil, false
		}
		complete = complete || isGuarded // this session's own record must be among them
		for _, e := range r.events {
			if isGuarded && e.Kind == event.Reflog || e.Ref != nil && hostpath.Within(gitDir, e.Ref.Repository) {
				moves = append(moves, e)
			}
		}
	}
	return moves, complete && err == nil
}
