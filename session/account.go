package session

import (
	"slices"
	"strings"
	"time"

	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/scope"
)

// account reads from the sessions' records which refs one box, and those of other projects, have moved since a time.
func (in stores) account(box string, since time.Time) scope.Account {
	own, moves := in.movesOf(box, since)
	a := scope.Account{Own: moves, Guarded: own.Guarded, MayWrite: repo.MayWrite}
	for _, other := range event.WrittenSince(in.State, since) {
		if start, moves := in.movesOf(other, since); own.Project != "" && start.Project != own.Project {
			a.Elsewhere = append(a.Elsewhere, moves...)
		}
	}
	return a
}

// movesOf returns how a box was started, and its moves. If the record is incomplete, nothing counts as guarded.
func (in stores) movesOf(box string, since time.Time) (start event.Start, moves []scope.Move) {
	events, err := (&event.Reader{Path: event.Path(in.State, box)}).Next()
	for _, e := range events {
		if e.Start != nil {
			start = *e.Start
		} else if e.Ref != nil && e.Time.After(since) {
			move := refs.Move{Name: e.Subject, From: strings.TrimPrefix(e.Ref.From, "ref: "), To: strings.TrimPrefix(e.Ref.To, "ref: ")}
			moves = append(moves, scope.Move{GitDir: e.Ref.Repository, Move: move})
		}
	}
	if err != nil || slices.ContainsFunc(events, func(e event.Event) bool { return e.Kind == event.Limit && e.Subject == string(event.RefMoved) }) {
		start.Guarded = nil
	}
	return start, moves
}
