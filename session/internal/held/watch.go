package held

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nsbox/nsbox/internal/poll"
	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
)

const (
	// A running session touches its marker at each look, so one that is silent for maxSilence has died.
	maxSilence = poll.Seldom + time.Second

	// Past these limits a look would cost too much.
	maxThreads, maxWatched = 256, 2000
)

func (s *Session) showLife() {
	_ = os.Chtimes(s.marker.Name(), time.Time{}, time.Now()) // an older time only makes a later command name more, and hold less
}

// A Watch finds the user's own edits while a box runs. If no thread of the box has run between two scans,
// the box cannot have made the difference. No box can fake that, since the kernel does the counting.
type Watch struct {
	session *Session
	initPID func() int // zero until the box runs
	poller  *poll.Poller

	mu       sync.Mutex
	stopped  bool
	tooMany  bool    // files, for a scan at each look
	activity string  // of the box, all through the last scan
	last     entries // that scan
}

// Watch begins to look. Call Stop before the session's review.
func (s *Session) Watch(initPID func() int) *Watch {
	w := &Watch{session: s, initPID: initPID}
	w.poller = poll.Start(poll.Job{First: poll.Often / 2, Paths: w.folders, Look: func() time.Duration {
		began := time.Now()
		w.Look()
		return poll.Pause(began)
	}})
	return w
}

// Stop ends the looks, and waits for one that is under way.
func (w *Watch) Stop() {
	w.poller.Stop()
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
}

func (w *Watch) folders() []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	root := w.session.project.Path
	paths := []string{root}
	for _, path := range pathsOf(w.last) {
		if e := w.last[path]; path != "." && e.isFolder() && e.marks&unlisted == 0 {
			paths = append(paths, filepath.Join(root, path))
		}
	}
	return paths
}

// Look scans now, if the box is at rest.
func (w *Watch) Look() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped {
		return
	}
	w.session.showLife()
	earlier, activity := w.activity, activityOf(w.initPID())
	if w.activity = ""; activity == "" || w.tooMany {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), poll.Often) // the next look can do it
	defer cancel()
	o, err := w.session.project.open(ctx)
	if err != nil {
		return
	}
	defer o.close()
	matter := map[string]bool{".": true}
	for path, e := range o.record.entries {
		for ; e.class != project.Harmless && !matter[path]; path = filepath.Dir(path) {
			matter[path] = true
		}
	}
	if w.tooMany = len(matter) > maxWatched; w.tooMany {
		return
	}
	before := w.last
	w.last = o.scanner(before, func(folder string) bool { return matter[folder] }).scan(o.root)
	if activityOf(w.initPID()) == activity {
		w.activity = activity
	}
	if w.activity == earlier && earlier != "" {
		o.adoptDifference(before, w.last)
	}
}

// adoptDifference takes for the user's what has changed between two scans, unless a box had changed it before.
func (o *opened) adoptDifference(before, after entries) {
	paths := slices.DeleteFunc(pathsOf(before, after), func(path string) bool {
		unseen := !before.cover(path) || !after.cover(path)
		return unseen || before[path].same(after[path]) || !o.record.entries[path].same(before[path])
	})
	if len(paths) == 0 {
		return
	}
	all, err := boxes.List(o.State)
	others := slices.DeleteFunc(all, func(b boxes.Box) bool { return !b.Writes(o.Path) })
	if running, killed := o.sessions(); err != nil || len(others) > 1 || running+len(killed) > 1 {
		return
	}
	r := &Review{opened: o, now: after}
	for _, path := range paths {
		r.adopt(path)
	}
	_ = o.save() // the user is then asked about their own edit
}

// activityOf returns a text that is another once any process of a box has run. It is "" if one runs now, or may.
// Of init only the main thread counts, which starts every command. The others serve the network.
func activityOf(initPID int) string {
	var activity strings.Builder
	count := 0
	for queue := []string{strconv.Itoa(initPID)}; len(queue) > 0; queue = queue[1:] {
		threads, err := os.ReadDir("/proc/" + queue[0] + "/task")
		if count += len(threads); err != nil || count > maxThreads {
			return ""
		}
		for _, thread := range threads {
			folder := "/proc/" + queue[0] + "/task/" + thread.Name()
			children, err := os.ReadFile(folder + "/children")
			if err != nil {
				return ""
			}
			queue = append(queue, strings.Fields(string(children))...)
			if queue[0] == strconv.Itoa(initPID) && thread.Name() != queue[0] {
				continue
			}
			status, _ := os.ReadFile(folder + "/status")
			_, state, _ := strings.Cut(string(status), "\nState:\t")
			_, switches, _ := strings.Cut(state, "\nvoluntary_ctxt_switches:")
			if switches == "" || !strings.Contains("STtZ", state[:1]) {
				return ""
			}
			fmt.Fprint(&activity, thread.Name(), switches)
		}
	}
	return activity.String()
}
