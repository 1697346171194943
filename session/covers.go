package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/nsbox/poll"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/requests"
)

// covers keeps masked, hidden and read-only files so, when they are replaced while the box runs.
type covers struct {
	live  *liveBox
	log   *event.Log
	inbox *inbox

	running context.Context // ends with the box
	held    []*layout.Held  // the start's, and one for each later set of mounts
	watcher poll.Watcher
	timer   *poll.Poller     // for what inotify misses, such as a change on a network's other machine
	blind   atomic.Bool      // the kernel has refused a watch
	open    map[string]error // the files that could not be covered again
	failure string           // the latest of maskNew, which is said once
	changed chan struct{}    // has a value when [newSecrets] should search again
}

func (c *covers) start(ctx context.Context) (cleanUp, error) {
	p := c.live.plan()
	if err := c.record(ctx, p.Masks); err != nil {
		return nil, err
	}
	held, err := p.Layout.Hold(p.Tree)
	if err != nil {
		return nil, err
	}
	running, end := context.WithCancel(context.Background())
	c.running, c.open, c.changed = running, map[string]error{}, make(chan struct{}, 1)
	c.watcher.Changed = func() { c.check(); c.searchAgain() }
	c.watcher.Also = mayBringSecret
	c.keep(held)
	return func(context.Context) {
		end()
		c.watcher.Close()
		if c.timer != nil {
			c.timer.Stop()
		}
		for _, path := range slices.Sorted(maps.Keys(c.open)) {
			c.log.SayAtExit(c.open[path])
		}
		c.log.SayAtExit(c.moved()...)
		for _, held := range c.held {
			held.Close()
		}
	}, nil
}

// record saves which files are masked, and withdraws the requests for those that no longer are.
func (c *covers) record(ctx context.Context, m plan.Masks) error {
	if len(m.Lifted) > 0 {
		c.inbox.withdraw(ctx, func(r AccessRequest) bool { return r.Kind == requests.Masked && slices.Contains(m.Lifted, r.Subject) })
	}
	return m.Record.Save(ctx)
}

// keep adds to the held paths, and watches their files.
func (c *covers) keep(held *layout.Held) {
	c.held = append(c.held, held)
	for folder, names := range held.Watched() {
		if !c.watcher.Add(folder, names) {
			c.blind.Store(true)
		}
		if c.timer == nil {
			c.timer = poll.Start(poll.Job{First: poll.Often, Look: c.check})
		}
	}
}

func (c *covers) mayNest() bool { return !c.live.plan().Spec.NoNesting }

// moved names the protected paths that are out of their places.
func (c *covers) moved() (notices []error) {
	for _, held := range c.held {
		notices = append(notices, held.Moved(c.mayNest())...)
	}
	return notices
}

// checkInPlace fails if the box may have moved a hidden file, which a new mount of its
// folder would show under the new name. The box must be paused.
func (c *covers) checkInPlace() error {
	if !c.mayNest() {
		return nil
	}
	return cmp.Or(c.moved()...)
}

// check covers what is stale, and returns the pause before the next poll.
func (c *covers) check() time.Duration {
	pause := poll.Seldom
	_ = c.live.change(c.running, func(box *nsbox.Box) error { // it fails only if the box is ending
		began := time.Now()
		isStale := slices.ContainsFunc(c.held, (*layout.Held).Stale)
		if c.blind.Load() {
			pause = poll.Pause(began)
		}
		if isStale {
			c.coverAgain(box)
		}
		return nil
	})
	return pause
}

// coverAgain pauses the box before all else, since until then it can use the new file.
func (c *covers) coverAgain(box *nsbox.Box) {
	mount := box.AddMounts
	if resume, err := box.Pause(c.running); err != nil {
		mount = func(...mounts.Mount) error { return err }
	} else {
		defer resume()
	}
	for _, file := range layout.CoverAgain(c.held, c.live.plan().Tree, mount) {
		switch {
		case errors.Is(file.Err, nsbox.ErrClosed):
		case file.Err == nil:
			delete(c.open, file.Path)
			c.log.Add(event.Event{Kind: event.Covered, Subject: file.Path, Text: fmt.Sprintf("the protected %q was replaced, and is covered again", file.Path)})
			// From a nested sandbox the box itself can put a file in the place of a read-only one.
			if c.mayNest() && !file.Hidden {
				c.open[file.Path] = hint.Errorf("the protected %q was replaced during the run", file.Path).Hint(reviewIt)
			}
		case c.open[file.Path] == nil:
			c.open[file.Path] = stillOpen(file)
			c.log.Say(c.open[file.Path]) // a notice, which the agent does not hear
		}
	}
}

const reviewIt = "unless that was you, review it before the next start"

func stillOpen(file layout.Replaced) error {
	use := "write"
	if file.Hidden {
		use = "read"
	}
	return hint.Errorf("the protected %q was replaced during the run, and could not be covered again, which lets the box %s it: %w",
		file.Path, use, file.Err).Hint(reviewIt)
}

// catchUp follows a time in which the user was at work and the box was not: a prompt, a
// suspension or an undo. It also masks all env files that are new, as a start would.
func (c *covers) catchUp() {
	if c.live.hasStarted() {
		c.check()
		c.maskNew(nil)
	}
}

// maskNew masks the env files that are new, unless spare keeps them. It returns the paths to watch for more.
func (c *covers) maskNew(spare func(changed time.Time) bool) (watch []string) {
	old := c.live.plan()
	w, err := old.MaskNew(spare) // outside the change, so that a replaced file need not wait for this search
	watch = old.Masks.Watch
	_ = c.live.change(c.running, func(box *nsbox.Box) error { // it fails only if the box is ending
		if now := c.live.plan(); now != old {
			old = now
			w, err = old.MaskNew(spare)
		}
		if err == nil {
			if watch = w.Plan.Masks.Watch; len(w.Added) == 0 {
				return nil
			}
			err = c.mount(box, w, w.Added.Mounts())
		}
		if err != nil {
			if err.Error() != c.failure && !errors.Is(err, nsbox.ErrClosed) {
				c.failure = err.Error()
				c.log.Say(fmt.Errorf("a new .env file may not be masked: %w", err))
			}
			return nil
		}
		c.live.current.Store(w.Plan)
		for _, r := range w.Plan.Masks.Requests {
			if c.inbox.add(c.running, r); !slices.Contains(old.Masks.Names, r.Subject) {
				c.log.Add(event.Event{Kind: event.Covered, Subject: r.Subject, Request: r.ID, Text: fmt.Sprintf("%q has secrets, and is masked from now on", r.Subject)})
			}
		}
		return nil
	})
	return watch
}

// mount gives the box the mounts for a widening, and keeps those covered too.
func (c *covers) mount(box *nsbox.Box, w *plan.Widening, list []mounts.Mount) error {
	if err := c.record(c.running, w.Plan.Masks); err != nil {
		return err
	}
	held, err := w.Plan.Layout.Hold(w.Added)
	if err != nil {
		return err
	}
	if err := box.AddMounts(list...); err != nil {
		held.Close()
		return err
	}
	c.keep(held)
	c.searchAgain() // a new folder may have to be watched
	return nil
}

func (c *covers) searchAgain() {
	select {
	case c.changed <- struct{}{}:
	default:
	}
}
