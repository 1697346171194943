package snapshot

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// ErrNoSession means that the project has no session, or none with the given ID.
var ErrNoSession = errors.New("no such session")

// A period is a session, or one of its turns.
type period struct {
	record store.Record
	turn   int            // zero for the whole session
	all    []store.Record // the project's sessions, oldest first
}

func periodOf(all []store.Record, id, turn int) (period, error) {
	const fix = "nsbox sessions lists the ones that are kept"
	i := slices.IndexFunc(all, func(r store.Record) bool { return r.ID == id })
	if i < 0 {
		return period{}, hint.Errorf("%w: %d", ErrNoSession, id).Hint(fix)
	}
	if turn < 0 || turn > len(all[i].Turns) {
		return period{}, hint.Errorf("session %d has no turn %d", id, turn).Hint(fix)
	}
	return period{all[i], turn, all}, nil
}

// choosePeriod finds the period that a query means, as [Query.ID] says. There must be a session.
func choosePeriod(all []store.Record, q Query, why purpose) (period, error) {
	switch last := all[len(all)-1]; {
	case q.ID != 0:
	case why != toUndo:
		if q.ID = latestOfABox(all); q.ID == 0 {
			return period{}, hint.Errorf("%w: none of those that are kept is a box's", ErrNoSession).Hint("name one from nsbox sessions")
		}
	case last.Kind == store.Undo && last.Ended.IsZero():
		q.ID, q.Turn = last.Undoes, last.UndoesTurn
	case byNsbox(last) && !last.Ended.IsZero():
		// If nsbox wrote in the middle of a box's session, that session is the latest once it has ended.
		q.ID = slices.MaxFunc(all, func(a, b store.Record) int { return a.Ended.Compare(b.Ended) }).ID
	default:
		q.ID = last.ID
	}
	return periodOf(all, q.ID, q.Turn)
}

func latestOfABox(records []store.Record) int {
	for _, r := range slices.Backward(records) {
		if r.Kind == store.Box {
			return r.ID
		}
	}
	return 0
}

// byNsbox reports whether a session is an undo, a revert or an apply.
func byNsbox(r store.Record) bool { return r.Kind != store.Box }

// TakenBack reports whether a session was undone or reverted, or an undo went back to before it. An undo that was
// itself taken back does not count.
func TakenBack(records []store.Record, id int) bool {
	var inForce []store.Record // the later sessions that no still later one took back
	isTakenBack := func(id int) bool {
		return slices.ContainsFunc(inForce, func(r store.Record) bool {
			return r.Undoes == id || r.Kind == store.Undo && r.Undoes < id
		})
	}
	for _, r := range slices.Backward(records) {
		if r.ID > id && !isTakenBack(r.ID) {
			inForce = append(inForce, r)
		}
	}
	return id != 0 && isTakenBack(id)
}

// Name returns the ID of a session, or of one of its turns, as the user writes it.
func Name(session, turn int) string {
	if turn == 0 {
		return fmt.Sprint(session)
	}
	return fmt.Sprint(session, ".", turn)
}

// Name returns the ID of the session or the turn.
func (p period) Name() string { return Name(p.record.ID, p.turn) }

// Title is Name for a sentence, such as "turn 12.3".
func (p period) Title() string {
	if p.turn == 0 {
		return "session " + p.Name()
	}
	return "turn " + p.Name()
}

// Began returns when the session or the turn began.
func (p period) Began() time.Time { return p.record.Beginning(p.turn).Time }

// Open reports whether the agent may still be at work in the session or the turn, as far as its hooks have told.
func (p period) Open() bool {
	r := p.record
	return r.Running && (p.turn == 0 || p.turn == len(r.Turns)) && !r.Latest().Mark.Rests() && !r.IsQuiet()
}

// Untold reports whether no hook said when the agent stopped, so that the user's edits count as its work.
func (p period) Untold() bool {
	r := p.record
	if p.turn != 0 {
		return !knowsEnd(r, p.turn)
	}
	return !byNsbox(r) && (len(r.Turns) == 0 || slices.ContainsFunc(r.Turns, func(c store.Checkpoint) bool { return !knowsEnd(r, c.Turn) }))
}

// knowsEnd reports whether a hook said when the agent stopped in a turn, or when its tool calls ran.
func knowsEnd(r store.Record, turn int) bool {
	return len(r.Gaps) > 0 || slices.ContainsFunc(r.Marks, func(c store.Checkpoint) bool {
		return c.Turn == turn && (c.Mark == store.Stop || c.Mark == store.Linger)
	})
}

// storedEnd returns the checkpoint at which the next turn began, or else the session's end.
func (p period) storedEnd() (end store.Checkpoint, stored bool) {
	if p.turn != 0 && p.turn < len(p.record.Turns) {
		return p.record.Turns[p.turn], true
	}
	return p.record.Final()
}

// end returns the project at the end of the period, and that time. For a session that was cut short, the start of the
// next one stands in. If there is no such snapshot either, it returns now and a zero time.
func (p period) end(s *Store, now refs.View) (_ refs.View, at time.Time, err error) {
	r := p.record
	end, stored := p.storedEnd()
	if !stored {
		// A session that began before this one's last checkpoint, such as a revert between two turns, is not the next.
		next := slices.IndexFunc(p.all, func(other store.Record) bool { return other.ID > r.ID && !other.Started.Before(r.LastSeen()) })
		if r.Running || next < 0 {
			return now, at, nil
		}
		r, end = p.all[next], p.all[next].Start()
	}
	root, err := s.ReadCheckpoint(r, end)
	if err != nil {
		return refs.View{}, at, hint.Default(err, "pick another from nsbox sessions")
	}
	return s.Stored(root), end.Time, nil
}

// overlapping returns the other sessions that wrote in a worktree between the period's start and a time, which is zero
// for the present. No session overlaps one in which nsbox wrote, since boxes are paused for that.
func (p period) overlapping(s *Store, worktree string, until time.Time) (others []store.Record) {
	for _, other := range p.all {
		beganInTime := until.IsZero() || other.Started.Before(until)
		lastedInto := other.Ended.After(p.Began()) || other.Running
		if other.ID == p.record.ID || other.Idle() || byNsbox(p.record) || !beganInTime || !lastedInto {
			continue
		}
		if start, err := s.ReadTree(other); err == nil && worktreeOf(s, p.all, other, start) == worktree {
			others = append(others, other)
		}
	}
	return others
}

// worktreeOf returns the name of the linked worktree that a session ran in, if the store is that of a git directory.
// It returns "" for the main checkout.
func worktreeOf(s *Store, all []store.Record, r store.Record, start *tree.Node) (worktree string) {
	if !s.project.GitDir {
		return ""
	}
	for _, earlier := range slices.Backward(all) {
		if earlier.ID == r.Undoes {
			r = earlier
		}
	}
	if name, ok := strings.CutPrefix(r.Worktree, "worktrees/"); ok {
		return name
	}
	// Formats 1 and 2 stored the name of the worktree's folder, which several can have. Of those,
	// it is the one whose own session began just before.
	var latest time.Time
	view := s.Stored(start)
	for _, name := range view.Worktrees(".") {
		path := "worktrees/" + name
		folder := filepath.Dir(project.From(filepath.Join(s.project.Path, path), view.Text(path+"/gitdir")))
		if filepath.Base(folder) != r.Worktree {
			continue
		}
		worktree = cmp.Or(worktree, name)
		sessions, _ := New(s.state, folder, Options{}).Records() // without them, the first match counts
		for _, own := range sessions {
			if own.Started.Before(r.Started) && own.Started.After(latest) {
				worktree, latest = name, own.Started
			}
		}
	}
	return worktree
}

// undoSession returns the session that records an undo or a revert of the period.
func (p period) undoSession(kind store.Kind) store.Session {
	s := store.Session{Kind: kind, Label: "undo", Undoes: p.record.ID, UndoesTurn: p.turn}
	if kind == store.Revert || p.turn != 0 {
		s.Label = fmt.Sprint(kind, " of ", p.Name())
	}
	return s
}
