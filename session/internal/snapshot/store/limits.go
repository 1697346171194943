package store

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Limits say how much history a store keeps.
type Limits struct {
	KeepSessions int
	KeepSize     int64 // bytes beyond what the protected sessions need
}

// Options are what a store has to know of the config.
type Options struct {
	Limits         // in force now
	Own     Limits // those of them that the project's trusted file sets; the others are zero
	KeepAll bool   // the user's choice cannot be known, so no limit applies

	// KeepAge, if set, is how long a session is kept although there are more than KeepSessions.
	KeepAge time.Duration

	// Peers returns the state folders with whose stores this one shares content. By default that is its own.
	Peers func() []string
}

// noteOwnLimits stores the limits that the user set in the project's config. Otherwise a box could delete that file,
// and the lower defaults would then drop the sessions.
func (s *Store) noteOwnLimits() error {
	if s.Own == (Limits{}) {
		return nil
	}
	old := s.notedLimits()
	now := Limits{cmp.Or(s.Own.KeepSessions, old.KeepSessions), cmp.Or(s.Own.KeepSize, old.KeepSize)}
	if now == old {
		return nil
	}
	return s.replace("limits", fmt.Sprintln(now.KeepSessions, now.KeepSize))
}

func (s *Store) notedLimits() (l Limits) {
	text, _ := os.ReadFile(s.path("limits"))
	_, _ = fmt.Sscan(string(text), &l.KeepSessions, &l.KeepSize)
	return l
}

// chosenLimits returns the limits to apply. A limit that the project's config has raised holds until that config sets
// another.
func (s *Store) chosenLimits() Limits {
	if s.KeepAll {
		return Limits{math.MaxInt, math.MaxInt64}
	}
	noted := s.notedLimits()
	return Limits{
		cmp.Or(s.Own.KeepSessions, max(s.KeepSessions, noted.KeepSessions)),
		cmp.Or(s.Own.KeepSize, max(s.KeepSize, noted.KeepSize)),
	}
}

// Collecting garbage reads every tree, so the end of a session does it only after this many new bytes,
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
