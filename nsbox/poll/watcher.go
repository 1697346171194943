//go:build linux

package poll

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Never is the pause of a [Check] that need not run again until a file changes.
const Never = time.Duration(math.MaxInt64)

// Watcher runs checks as soon as the files that they watch are made, replaced or written.
// All of its checks share one inotify descriptor, which the first watch opens. The zero value is ready.
type Watcher struct {
	mu     sync.Mutex
	events *os.File
	checks []*Check
	closed bool
}

// Check is a function that a [Watcher] runs. Two runs of one check never overlap, and
// a slow check does not delay the others.
type Check struct {
	watcher *Watcher
	run     func() (pause time.Duration)
	wanted  func(name string, isFolder bool) bool
	timer   *time.Timer

	// The watcher's lock guards these.
	names        map[int32]map[string]bool // by inotify's number for the watch
	due, running bool
}

// Add returns a check that is first run after a pause. Each run returns the longest pause before the next.
//
// If wanted is not nil, it picks changes beyond the names that are given to [Check.Watch].
// It gets an empty name for a change to the watched path itself.
func (w *Watcher) Add(first time.Duration, wanted func(name string, isFolder bool) bool, run func(*Check) (pause time.Duration)) *Check {
	w.mu.Lock()
	defer w.mu.Unlock()
	c := &Check{watcher: w, wanted: wanted, names: map[int32]map[string]bool{}}
	c.run, c.timer = func() time.Duration { return run(c) }, time.AfterFunc(first, c.Wake)
	w.checks = append(w.checks, c)
	return c
}

// Watch has the check run when one of the names changes in one of the paths. It passes over missing paths.
//
// If added is set, a path was not watched before, so the check should run once more for what it may have missed.
// Unless all is set, the kernel or the quota has refused a path, so the check has to poll.
func (c *Check) Watch(paths []string, names ...string) (added, all bool) {
	all = true
	for _, path := range paths {
		isNew, err := c.watch(path, names)
		added, all = added || isNew, all && (err == nil || errors.Is(err, unix.ENOENT))
	}
	return added, all
}

func (c *Check) watch(path string, names []string) (isNew bool, err error) {
	w := c.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed || len(c.names) >= maxWatches {
		return false, unix.ENOSPC
	}
	if w.events == nil {
		if w.events = newEvents(); w.events == nil {
			return false, unix.EMFILE
		}
		go w.read()
	}
	watch, err := addWatch(w.events, path, unix.IN_CREATE|unix.IN_MOVED_TO|unix.IN_CLOSE_WRITE|unix.IN_ATTRIB)
	if err != nil {
		return false, err
	}
	if isNew = c.names[watch] == nil; isNew {
		c.names[watch] = map[string]bool{}
	}
	for _, name := range names {
		c.names[watch][name] = true
	}
	return isNew, nil
}

// Wake runs the check now, or again if it is running. It does not wait for that.
func (c *Check) Wake() {
	c.watcher.mu.Lock()
	defer c.watcher.mu.Unlock()
	c.wakeLocked()
}

func (c *Check) wakeLocked() {
	if c.due = true; !c.running {
		c.running = true
		go c.runWhileDue()
	}
}

func (c *Check) runWhileDue() {
	w := c.watcher
	w.mu.Lock()
	defer w.mu.Unlock()
	for c.due && !w.closed {
		c.due = false
		w.mu.Unlock()
		pause := c.run()
		w.mu.Lock()
		if c.timer.Stop(); pause != Never && !w.closed {
			c.timer.Reset(pause)
		}
	}
	c.running = false
}

func (w *Watcher) read() {
	buffer := make([]byte, 16<<10)
	for {
		n, err := w.events.Read(buffer)
		if err != nil {
			return
		}
		w.dispatch(buffer[:n])
	}
}

// dispatch wakes the checks that the kernel's events concern. An event is a watch, a mask,
// a cookie, the length of a name, and that name.
func (w *Watcher) dispatch(events []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for len(events) > 0 {
		watch, mask := int32(binary.NativeEndian.Uint32(events)), binary.NativeEndian.Uint32(events[4:])
		end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(events[12:])
		name := string(bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00"))
		for _, c := range w.checks {
			switch names := c.names[watch]; {
			case mask&unix.IN_IGNORED != 0: // the path is gone, and so is its watch
				delete(c.names, watch)
			case mask&unix.IN_Q_OVERFLOW != 0: // the kernel has dropped events, which a box can cause on purpose
				c.wakeLocked()
			case names[name], names != nil && c.wanted != nil && c.wanted(name, mask&unix.IN_ISDIR != 0):
				c.wakeLocked()
			}
		}
		events = events[end:]
	}
}

// Close ends the checks. It does not wait for one that is running.
func (w *Watcher) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, c := range w.checks {
		c.timer.Stop()
	}
	if w.closed = true; w.events != nil {
		discard(w.events)
	}
}
