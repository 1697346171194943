package snapshot

import (
	"fmt"
	"slices"
	"time"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
)

// isOwn reports a session in which no box ran.
func isOwn(r store.Record) bool { return r.Kind != store.Box }

// wentBackTo returns the session and the turn whose start an undo went back to. For any other session it returns zeros.
func wentBackTo(r store.Record) (id, turn int) {
	if r.Kind != store.Undo {
		return 0, 0
	}
	return r.Undoes, r.UndoesTurn
}

// Name returns the ID of a session, or of one of its turns, as the user writes it.
func Name(session, turn int) string {
	if turn == 0 {
		return fmt.Sprint(session)
	}
	return fmt.Sprint(session, ".", turn)
}

// Name returns the ID of the diff's session or turn.
func (d *Diff) Name() string { return Name(d.Session.ID, d.Turn) }

// Title is Name for a sentence.
func (d *Diff) Title() string {
	if d.Turn == 0 {
		return "session " + d.Name()
	}
	return "turn " + d.Name()
}

// Began returns when the session or the turn did.
func (d *Diff) Began() time.Time { return d.record.Beginning(d.Turn).Time }

// Open reports that the agent may still be at work in the session or the turn, as far as it has told.
func (d *Diff) Open() bool {
	r := d.record
	return r.Running && (d.Turn == 0 || d.Turn == len(r.Turns)) && !r.Latest().Mark.Rests() && !r.IsQuiet()
}

// Untold reports that the agent did not say when it stopped, so that the user's edits count as its work.
func (d *Diff) Untold() bool {
	r := d.record
	if d.Turn != 0 {
		return !toldOfEnd(r, d.Turn)
	}
	return !isOwn(r) && (len(r.Turns) == 0 || slices.ContainsFunc(r.Turns, func(c store.Checkpoint) bool { return !toldOfEnd(r, c.Turn) }))
}

// Endless reports that the session's end was not stored, so that what came before the next session counts as its own.
func (d *Diff) Endless() bool { return d.endless }

// ownEnd returns the project at the end of the session, or when the next turn began, and that time. If nothing was recorded
// afterwards, that is the project as it is now, and the time is zero.
func (d *Diff) ownEnd(now refs.View) (end refs.View, at time.Time, err error) {
	r, all := d.record, d.record.Turns
	next, stored := r.Final()
	if d.Turn != 0 && d.Turn < len(all) {
		next, stored = all[d.Turn], true
	}
	if !stored {
		// A session that began before the last sign of this one, such as a revert in mid-chat, is no end for it.
		later := slices.IndexFunc(d.records, func(other store.Record) bool { return other.ID > r.ID && !other.Started.Before(r.LastSeen()) })
		if d.endless = !r.Running; r.Running || later < 0 {
			return now, at, nil
		}
		r = d.records[later]
		next = r.Start()
	}
	root, err := d.store.ReadCheckpoint(r, next)
	if err != nil {
		return end, at, hint.Default(err, "pick another from nsbox sessions")
	}
	return d.store.Stored(root), next.Time, nil
}
