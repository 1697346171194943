package held

import (
	"context"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/nsbox/nsbox/nsbox/poll"
	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
)

const (
	// maxPause is the longest time between two polls, unless they are slow. A young session polls more often.
	maxPause = time.Second
	// maxDelay is how late a poll can be before its session counts as dead.
	maxDelay = time.Second

	// With more threads in the box, or more paths to scan, a poll would cost too much.
	maxThreads, maxWatched = 256, 2000
)

// A Watch finds the user's own edits while a box runs. If no thread of the box has run between two scans,
// the box cannot have made the difference. No box can fake that, since the kernel does the counting.
type Watch struct {
	session *Session
	initPID func() int // zero until the box runs
	poller  *poll.Poller

	mu       sync.Mutex
	stopped  bool
	paused   bool
	tooMany  bool // the record has more than maxWatched paths
	lastScan entries
	atScan   string // the box's activity, if that was the same before and after the last scan

	latest string    // the box's activity at the latest check
	since  time.Time // when it was first seen
}

// Watch starts to poll. Call Stop before the session's review.
func (s *Session) Watch(initPID func() int) *Watch {
	w := &Watch{session: s, initPID: initPID}
	w.poller = poll.Start(poll.Job{First: poll.Often / 2, Look: func() time.Duration {
		began := time.Now()
		w.mu.Lock()
		defer w.mu.Unlock()
		w.scanIfIdle()
		pause := max(poll.Pause(began), min(time.Since(time.Unix(0, s.began))/20, maxPause))
		w.expectToLive(pause)
		return pause
	}})
	return w
}

// expectToLive notes when the next poll is due. After a kill, that tells the next command which changes came later.
func (w *Watch) expectToLive(pause time.Duration) {
	if !w.stopped {
		_ = setAlive(w.session.marker, time.Now().Add(pause)) // with an older time, that command names more and holds less
	}
}

// Stop ends the polls, and waits for one that is under way.
func (w *Watch) Stop() {
	w.poller.Stop()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
}

// SetPaused marks the start or the end of a time in which the box is paused. It is paused during both calls.
func (w *Watch) SetPaused(paused bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if paused {
		w.paused, w.atScan = true, ""
	}
	w.scanIfIdle()
	if !paused {
		w.paused, w.atScan = false, ""
	}
}

// activityNow is [activityOf] the box. It does not ask the kernel about a paused box, whose threads
// wake for a signal but cannot run on.
func (w *Watch) activityNow() string {
	activity := "paused"
	if !w.paused {
		activity = activityOf(w.initPID())
	}
	if activity != w.latest || activity == "" {
		w.latest, w.since = activity, time.Now()
	}
	return activity
}

// RestingSince returns a time from which until now no process of the box has run.
func (w *Watch) RestingSince() time.Time {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.activityNow()
	return w.since
}

// scanIfIdle scans unless the box runs. If the box has not run since the last scan either, the difference is the user's.
func (w *Watch) scanIfIdle() {
	if w.stopped {
		return
	}
	w.expectToLive(poll.Seldom)
	earlier, activity := w.atScan, w.activityNow()
	if w.atScan = ""; activity == "" || w.tooMany {
		return
	}
	s, err := w.session.project.read() // without the lock, which a suspended supervisor would keep
	if err != nil {
		return
	}
	defer s.close()
	// Only the paths that matter already, and the folders above them, are scanned.
	matter := map[string]bool{".": true}
	for path, e := range s.record.entries {
		for ; e.class != project.Harmless && !matter[path]; path = filepath.Dir(path) {
			matter[path] = true
		}
	}
	if w.tooMany = len(matter) > maxWatched; w.tooMany {
		return
	}
	before := w.lastScan
	w.lastScan = newScanner(s, before, func(folder string) bool { return matter[folder] }).scan(s.root)
	if w.activityNow() == activity {
		w.atScan = activity
	}
	if w.atScan == earlier && earlier != "" {
		adoptDifference(s.Project, before, w.lastScan)
	}
}

// adoptDifference records as the user's what has changed between two scans. It leaves out what a box had
// changed before, and does nothing while another box can write the project.
func adoptDifference(p *Project, before, after entries) {
	paths := slices.DeleteFunc(pathsOf(before, after), func(path string) bool {
		return !before.searched(path) || !after.searched(path) || before[path].same(after[path])
	})
	if len(paths) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), maxDelay)
	defer cancel()
	s, err := p.lock(ctx)
	if err != nil {
		return
	}
	defer s.close()
	paths = slices.DeleteFunc(paths, func(path string) bool { return !s.record.entries[path].same(before[path]) })
	all, err := boxes.List(s.State)
	writers := slices.DeleteFunc(all, func(b boxes.Box) bool { return !b.Writes(s.Path) })
	if err != nil || len(writers) > 1 || s.readMarkers().count() > 1 {
		return
	}
	c := comparison{store: s, now: after}
	for _, path := range paths {
		c.adopt(path)
	}
	_ = s.save() // after a failure, the user is asked about their own edit
}
