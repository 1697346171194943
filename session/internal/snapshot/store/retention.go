package store

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// A collection reads every manifest, so the end of a session starts one only after this many new bytes,
// or when the store may have outgrown KeepSize.
const collectAfter = 64 << 20

// usage is an estimate that says when to collect. A lost or torn one only delays that.
type usage struct {
	history int64 // bytes that counted against KeepSize at the last collection
	added   int64 // bytes stored since
}

func (s *Store) readUsage() (u usage) {
	text, _ := os.ReadFile(s.path("usage"))
	_, _ = fmt.Sscan(string(text), &u.history, &u.added)
	return u
}

func (s *Store) writeUsage(u usage) {
	// Overwritten in place: ext4 flushes a file that was truncated when it is closed.
	if f, err := openFile(s.path("usage"), unix.O_WRONLY|unix.O_CREAT); err == nil {
		fmt.Fprintf(f, "%20d %20d\n", u.history, u.added)
		f.Close()
	}
}

// Retain applies the limits, unless another nsbox is writing the store.
func (s *Store) Retain(ctx context.Context) error {
	unlock, err := s.lock(ctx, noWait)
	if errors.Is(err, ErrLocked) {
		return nil
	} else if err != nil {
		return err
	}
	defer unlock()
	records, err := s.records()
	if err != nil {
		return err
	}
	records = s.trim(records)
	if u := s.readUsage(); u.added > collectAfter || u.history+u.added > s.limits.KeepSize {
		_, err = s.collect(ctx, records)
	}
	return err
}

// trim drops sessions beyond KeepSessions. First go those that changed nothing and hold the same snapshot as
// the next, so that a row of questions to an agent pushes no work out.
func (s *Store) trim(records []Record) []Record {
	for i := 0; i+1 < len(records) && len(records) > s.limits.KeepSessions; i++ {
		redundant := records[i].SameTree(records[i+1]) && s.detailed(records[i]).Idle()
		if redundant && s.drop(records[i]) {
			records = slices.Delete(records, i, i+1)
			i--
		}
	}
	excess := len(records) - s.limits.KeepSessions
	if excess <= 0 {
		return records
	}
	keep := s.protected(records)
	return slices.DeleteFunc(records, func(r Record) bool {
		if excess == 0 || slices.Contains(keep, r.ID) || !s.drop(r) {
			return false
		}
		excess--
		return true
	})
}

// protected returns the sessions that no limit removes: the latest, the one that it went back to if it is an
// undo, and the latest run of a box that changed something.
func (s *Store) protected(records []Record) (ids []int) {
	for _, r := range slices.Backward(records) {
		r = s.detailed(r)
		if ids == nil {
			ids = []int{r.ID, r.Undoes}
		}
		if r.Undoes == 0 && !r.Idle() {
			return append(ids, r.ID)
		}
	}
	return ids
}

// drop removes a session's record, unless it is in use.
func (s *Store) drop(r Record) bool {
	fd, err := open(s.recordPath(r), unix.O_RDWR)
	if err != nil {
		return false
	}
	defer safefs.Release(fd)
	return !boxes.Held(fd) && os.Remove(s.recordPath(r)) == nil
}
