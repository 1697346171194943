package gitguard

import (
	"maps"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/internal/poll"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// Events are called while the box runs, from another goroutine. Any may be nil.
type Events struct {
	// Found gets each new finding. It must not block, or call the guard.
	Found func(Finding)

	// Blind is called when two checks in a row have failed. It must stop the
	// box until [Guard.Check] succeeds. Watching goes on when it returns.
	Blind func()

	// Unseen gets the records of new worktrees that the box cannot see, and which
	// its `git worktree prune` would delete. It must not block, or call the guard.
	Unseen func(records []string)
}

// Notify sets the events. Call it before the box runs.
func (g *Guard) Notify(events Events) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.events = events
}

// watch looks once, and returns the pause before the next look.
func (g *Guard) watch() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stop.Load() {
		return poll.Often
	}
	began := time.Now()
	if began.Sub(g.swept) >= poll.Seldom || !g.unchanged() {
		g.sweepBesideBox()
		if added := g.newWorktrees(); len(added) > 0 && g.events.Unseen != nil {
			g.events.Unseen(added)
		}
	}
	pause := poll.Pause(began)
	if g.failures > 0 {
		pause = poll.Often
	}
	// One failure can come from racing with the box.
	if blind := g.events.Blind; g.failures > 1 && blind != nil {
		g.mu.Unlock()
		blind()
		g.mu.Lock()
	}
	return pause
}

func (g *Guard) sweepBesideBox() {
	if g.recent == nil {
		g.recent = &indexCache{known: maps.Clone(g.indexes.known)}
	}
	g.swept, g.seen = time.Now(), &seen{began: fileClock()}
	if g.sweep(sweep{purpose: watching, indexes: g.recent, stop: &g.stop, seen: g.seen}) == nil {
		g.failures = 0
		return
	}
	g.failures++
	g.seen = nil
}

// Check is the whole check of [Guard.Finish], for a box whose processes are all
// stopped. It returns the findings that no earlier Check has returned.
func (g *Guard) Check() ([]Finding, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.record == nil || g.stop.Load() {
		return nil, nil
	}
	err := g.sweep(sweep{purpose: finishing, indexes: &indexCache{known: maps.Clone(g.indexes.known)}})
	news := slices.Clone(g.report.findings[g.told:])
	g.told = len(g.report.findings)
	return news, notChecked(err)
}

func notChecked(err error) error {
	if err == nil {
		return nil
	}
	return hint.Errorf("the git repository is not fully checked: %w", err).Hint("look at that path before you run git in the project")
}

// seen is all that one sweep's result depends on. While that stays the same,
// there is no need for another sweep.
type seen struct {
	began  int64             // by the clock of file times
	stamps map[string]string // of folders and indexes; "" for a path with nothing at it
	files  map[string]string // content, since a write through a mapping can leave the stamp alone
	fresh  bool              // something was so new that its next change may have the same stamp
}

// look notes the stamp of a path, before the sweep reads it.
func (s *sweep) look(path string) {
	if s.seen == nil {
		return
	}
	if s.seen.stamps == nil {
		s.seen.stamps, s.seen.files = map[string]string{}, map[string]string{}
	}
	if _, known := s.seen.stamps[path]; !known {
		var st unix.Stat_t
		s.seen.stamps[path] = s.anchors.stamp(path, &st)
		s.seen.fresh = s.seen.fresh || !changedBefore(&st, s.seen.began)
	}
}

func (as anchors) stamp(path string, st *unix.Stat_t) string {
	if as.lstat(path, st) != nil {
		return ""
	}
	return stamp(st)
}

func (g *Guard) unchanged() bool {
	if g.seen == nil || g.seen.fresh {
		return false
	}
	var st unix.Stat_t
	for path, before := range g.seen.stamps {
		if g.anchors.stamp(path, &st) != before {
			return false
		}
	}
	for path, before := range g.seen.files {
		fd, rest := g.anchors.at(path)
		if now, err := safefs.ReadFile(fd, rest, maxFile); err != nil || string(now.Data) != before {
			return false
		}
	}
	return true
}

// watched returns the paths that [Guard.unchanged] looks at, or nil if a sweep is due.
func (g *Guard) watched() []string {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stop.Load() || g.seen == nil || g.seen.fresh {
		return nil
	}
	paths := map[string]bool{}
	for path := range g.seen.stamps {
		fd, rest := g.anchors.at(path)
		if fd == safefs.Cwd {
			paths[path] = true // no box can write there
			continue
		}
		// The box could also make or swap any folder on the way.
		way := safefs.ProcPath(fd)
		paths[way+"/"] = true
		for name := range strings.SplitSeq(rest, "/") {
			way += "/" + name
			paths[way] = true
		}
	}
	return slices.Sorted(maps.Keys(paths))
}
