package home

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox/poll"
)

const pollInterval = 250 * time.Millisecond

// Watch takes renewals of logins to the host, and the host's changes to the box. Call
// it after Prepare, and call stop when the box has ended: it synchronises a last time,
// and reports a login that could not be saved. It passes tell each
// notice of a change that was kept from the other side.
func (p *Plan) Watch(tell func(notices ...error)) (stop func() error) {
	w := &watcher{dir: p.dir, tell: tell}
	for _, c := range p.Copies {
		if c.Kind == Login {
			w.logins = append(w.logins, watched{Copy: c, atStart: stampOf(filepath.Join(p.dir, c.Path)), aside: stampOf(recordPath(p.dir, c.Path) + asideSuffix)})
		}
	}
	if len(w.logins) == 0 {
		return func() error { return nil }
	}
	w.changes.Add(pollInterval, nil, w.run)
	return w.stop
}

type watcher struct {
	dir     string
	tell    func(notices ...error)
	mu      sync.Mutex
	logins  []watched
	changes poll.Watcher
	stopped bool
}

type watched struct {
	Copy
	seen    [2]string // the host's file and the box's, when they were last synchronised
	atStart string    // the box's
	aside   string    // the file of asideSuffix, at the start
}

// stampOf returns a text that changes whenever a file does, or "" if there is no file. No box can set a ctime.
func stampOf(path string) string {
	var st unix.Stat_t
	if unix.Lstat(path, &st) != nil {
		return ""
	}
	return fmt.Sprint(st.Ino, st.Size, st.Ctim)
}

// run is the check. It polls even with inotify, which misses a write through a mapping.
func (w *watcher) run(check *poll.Check) time.Duration {
	watched := w.watchFiles(check)
	if w.syncChanged() {
		time.Sleep(pollInterval) // a box that rewrites its login without pause must not keep a core busy
	}
	if !watched {
		return pollInterval
	}
	return poll.Seldom
}

// watchFiles watches the folders of the login files, since an agent may write a login by replacing it.
func (w *watcher) watchFiles(check *poll.Check) (all bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	all = true
	for _, l := range w.logins {
		for _, path := range []string{l.Source, filepath.Join(w.dir, l.Path)} {
			_, ok := check.Watch([]string{filepath.Dir(path) + "/"}, filepath.Base(path))
			all = all && ok
		}
	}
	return all
}

// syncChanged synchronises the logins that have changed, and reports whether there were any.
func (w *watcher) syncChanged() (changed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range w.logins {
		l := &w.logins[i]
		now := [2]string{stampOf(l.Source), stampOf(filepath.Join(w.dir, l.Path))}
		if now == l.seen || w.stopped {
			continue
		}
		// After an error the next run tries again, and stop reports it.
		if changed = true; w.sync(l.Copy) == nil {
			l.seen = now
		}
	}
	return changed
}

func (w *watcher) stop() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	w.changes.Close()
	var err error
	for _, l := range w.logins {
		err = errors.Join(err, w.sync(l.Copy))
		w.tell(w.report(l)...)
	}
	if err != nil {
		return hint.Errorf("cannot keep the login in step: %w", err).Hint("the box's copy is still in %q, and the next start tries again", w.dir)
	}
	return nil
}

func (w *watcher) sync(c Copy) error {
	t, err := openTree(context.Background(), w.dir)
	if err != nil {
		return err
	}
	defer t.close()
	return syncLogin(t, c, false)
}
