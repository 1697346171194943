package store

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/words"
)

// A pruning drops the sessions and the content that are beyond the limits. It holds the store's lock.
type pruning struct {
	*Store
	Collected
	unlock     func()
	limits     Limits
	records    []Record // those that are left, by ID
	hasDetails bool     // their files have been read, which a usual exit does not need
}

func (s *Store) beginPruning(ctx context.Context, wait time.Duration) (p *pruning, err error) {
	p = &pruning{Store: s}
	if p.unlock, _, err = s.lock(ctx, wait); err != nil {
		return nil, err
	}
	if p.records, err = s.records(); err != nil {
		p.unlock()
		return nil, err
	}
	p.limits = s.chosenLimits()
	return p, nil
}

// Retain applies the limits, unless another nsbox is writing the store. The losses are valid beside an error.
func (s *Store) Retain(ctx context.Context) (Losses, error) {
	p, err := s.beginPruning(ctx, noWait)
	if errors.Is(err, ErrLocked) {
		return Losses{}, nil
	} else if err != nil {
		return Losses{}, err
	}
	defer p.unlock()
	p.trim()
	if u := s.readUsage(); u.added > collectAfter || u.history+u.added > p.limits.KeepSize {
		err = p.collect(ctx, false)
	}
	return p.Losses, err
}

// trim drops the sessions beyond KeepSessions that are older than KeepAge. It begins with those whose only tree another
// session has too, so that a series of questions to an agent pushes no work out.
func (p *pruning) trim() {
	over := func() bool { return len(p.records) > p.limits.KeepSessions }
	isYoung := func(r Record) bool { return time.Since(r.LastSeen()) < p.KeepAge }
	if !over() || isYoung(p.detailed(p.records[0])) {
		return
	}
	keep := p.protected()
	old := func() []Record { return slices.DeleteFunc(p.byValue(), isYoung) }
	for _, r := range old() {
		hasTwin := slices.ContainsFunc(p.records, func(other Record) bool { return other.ID != r.ID && other.SameTree(r) })
		if over() && hasTwin && r.onlyStart() && !slices.Contains(keep, r.ID) {
			p.drop(r)
		}
	}
	for _, r := range old() {
		// With KeepAge, an old session goes at the end of most sessions, so the user is not told.
		if over() && !slices.Contains(keep, r.ID) && p.drop(r) && p.KeepAge == 0 {
			p.Losses.TooMany = append(p.Losses.TooMany, r.ID)
		}
	}
}

// onlyStart reports whether a session holds nothing that its start does not.
func (r Record) onlyStart() bool {
	return r.Idle() && !slices.ContainsFunc(r.Marks, func(c Checkpoint) bool { return c.tree != r.tree })
}

// LastSeen is when a session ended or, if it was cut short, when it last recorded something.
func (r Record) LastSeen() time.Time {
	if r.Ended.IsZero() {
		return r.Latest().Time
	}
	return r.Ended
}

// byValue lists the sessions from the least valuable to the most: first those that changed nothing and then the others,
// each in the order in which they ended.
func (p *pruning) byValue() []Record {
	for i := 0; i < len(p.records) && !p.hasDetails; i++ {
		p.records[i] = p.detailed(p.records[i])
	}
	p.hasDetails = true
	return slices.SortedStableFunc(slices.Values(p.records), func(a, b Record) int {
		switch {
		case a.Idle() == b.Idle():
			return a.LastSeen().Compare(b.LastSeen())
		case a.Idle():
			return -1
		}
		return 1
	})
}

// protected returns the sessions that no limit removes. They are the latest one, the one that it went back to if it is
// an undo, and the last to begin and the last to end among the others that changed something.
func (p *pruning) protected() (ids []int) {
	byValue := p.byValue()
	if len(p.records) > 0 {
		latest := p.records[len(p.records)-1]
		ids = []int{latest.ID, latest.Undoes}
	}
	for _, order := range [][]Record{p.records, byValue} {
		for _, r := range slices.Backward(order) {
			if r.Undoes == 0 && !r.Idle() {
				ids = append(ids, r.ID)
				break
			}
		}
	}
	return ids
}

// drop removes a session, unless it is in use.
func (p *pruning) drop(r Record) bool {
	if p.unlessPinned(r, func(*Pin) error { return os.Remove(p.recordPath(r)) }) != nil {
		return false
	}
	p.records = slices.DeleteFunc(p.records, func(other Record) bool { return other.ID == r.ID })
	return true
}

// thin removes a session's turns and its end, unless it is in use.
func (p *pruning) thin(r Record) bool {
	// The first line break ends a line that a crash has torn.
	return p.unlessPinned(r, func(h *Pin) error { return cmp.Or(h.write([]byte("\n"+thinLine)), unix.Fsync(h.fd)) }) == nil
}

// Losses are the sessions that retention dropped although they may have held the only copy of something.
type Losses struct {
	TooMany, TooLarge []int
	Thinned           []int // only their turns and ends were dropped
}

// Notes tell the user of the losses.
func (l Losses) Notes() (notes []hint.Message) {
	tell := func(ids []int, what, key string) {
		var names []string
		for _, id := range slices.Sorted(slices.Values(ids)) {
			names = append(names, strconv.Itoa(id))
		}
		if len(ids) > 1 {
			what += "s"
		}
		if len(ids) > 0 {
			notes = append(notes, hint.Errorf("dropped %s %s, to stay within %s", what, words.Some(names), key))
		}
	}
	tell(l.TooMany, "session", "keep-sessions")
	tell(l.TooLarge, "session", "keep-size")
	tell(l.Thinned, "all but the start of session", "keep-size")
	return notes
}
