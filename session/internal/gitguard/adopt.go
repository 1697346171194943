package gitguard

import (
	"context"
	"maps"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// Rest keeps the guard from checking until resume is called. It is for while the box is paused and an undo writes.
func (g *Guard) Rest() (resume func()) {
	g.mu.Lock()
	return g.mu.Unlock
}

// Adopt has every running guard take some paths, as they are now, for the user's own. An undo calls it for what it
// wrote, while every box that can write there is paused. State is as for [Plan.Start].
func Adopt(ctx context.Context, state, folder string, written func(path string) bool) error {
	sessions, err := lockSessions(ctx, state)
	if err != nil {
		return err
	}
	defer safefs.Release(sessions.fd)
	all, err := (&Guard{record: &record{scope: scope{project: folder, common: folder}}}).peers(sessions)
	if err != nil {
		return err
	}
	for _, p := range all {
		if !p.alive {
			continue
		}
		now := &record{scope: p.scope, started: p.started, baseline: map[string]entry{}}
		if err := (&sweep{record: now, purpose: recording, indexes: &indexCache{known: map[string][]string{}}}).run(); err != nil {
			return err
		}
		paths := maps.Clone(p.baseline)
		maps.Copy(paths, now.baseline)
		var rows []byte
		for path := range paths {
			if written(path) && now.baseline[path] != p.baseline[path] {
				rows = appendEntry(rows, p.ownPath(path), now.baseline[path])
			}
		}
		if err := appendToRecord(sessions, p.name, rows); err != nil {
			return err
		}
	}
	return nil
}
