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

// covers keeps files masked, hidden or read-only while the box runs. When such a file is replaced
// on the host, as an editor does on saving, the kernel drops its mount, so covers mounts it again.
type covers struct {
	live      *liveBox
	check     *poll.Check
	unwatched atomic.Bool // the kernel has refused a watch, so the check has to poll

	// Once the box has started, these are used only within [liveBox.change].
	protected []*layout.Protected // the protected paths of the start, and of each later set of mounts
	open      map[string]error    // what the exit says of the files that could not be covered again
}

func (c *covers) start(ctx context.Context) error {
	p := c.live.plan()
	if err := c.saveMasks(ctx, p.Masks); err != nil {
		return err
	}
	return c.add(p, p.Tree, func() error { return nil }) // the engine makes these mounts
}

func (c *covers) close() {
	for _, path := range slices.Sorted(maps.Keys(c.open)) {
		c.live.log.SayAtExit(c.open[path])
	}
	c.live.log.SayAtExit(c.moved()...)
	for _, protected := range c.protected {
		protected.Close()
	}
}

// saveMasks saves which files are masked, and withdraws the requests for those that no longer are.
func (c *covers) saveMasks(ctx context.Context, m plan.Masks) error {
	if len(m.Lifted) > 0 {
		c.live.inbox.withdraw(ctx, func(r requests.Request) bool {
			return r.Kind == requests.Masked && slices.Contains(m.Lifted, r.Subject)
		})
	}
	return m.Record.Save(ctx)
}

// widen gives the running box the mounts of a widening, and keeps them in place.
func (c *covers) widen(box *nsbox.Box, w *plan.Widening, list []mounts.Mount) error {
	if err := c.saveMasks(c.live.running, w.Plan.Masks); err != nil {
		return err
	}
	return c.add(w.Plan, w.Added, func() error { return box.AddMounts(list...) })
}

// add watches the protected paths of a tree, which mount gives to the box. It opens them before
// the call, so a file that is replaced in between counts as replaced.
func (c *covers) add(p *plan.Plan, tree layout.Tree, mount func() error) error {
	protected, err := p.Layout.OpenProtected(tree)
	if err != nil {
		return err
	}
	if err := mount(); err != nil {
		protected.Close()
		return err
	}
	c.protected = append(c.protected, protected)
	watched := protected.Watched()
	for folder, names := range watched {
		if _, all := c.check.Watch([]string{folder}, names...); !all {
			c.unwatched.Store(true)
		}
	}
	if len(watched) > 0 {
		c.check.Wake()
	}
	return nil
}

func (c *covers) mayNest() bool { return !c.live.plan().Spec.NoNesting }

// moved names the protected paths that are out of their places.
func (c *covers) moved() (notices []error) {
	for _, protected := range c.protected {
		notices = append(notices, protected.Moved(c.mayNest())...)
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

// run is the check. It polls even with inotify, which misses a change that another machine makes on a network's file system.
func (c *covers) run(*poll.Check) time.Duration {
	if pause := c.coverStale(); c.unwatched.Load() {
		return pause
	}
	return poll.Seldom
}

// coverStale covers the files that have lost their mounts. It returns how often the search for those can be afforded.
func (c *covers) coverStale() (pause time.Duration) {
	pause = poll.Seldom
	c.live.changeIfRunning(func(box *nsbox.Box) {
		began := time.Now()
		isStale := slices.ContainsFunc(c.protected, (*layout.Protected).Stale)
		if pause = poll.Pause(began); isStale {
			c.coverAgain(box)
		}
	})
	return pause
}

// coverAgain pauses the box before all else, since until then it can use the new file.
func (c *covers) coverAgain(box *nsbox.Box) {
	mount := box.AddMounts
	if resume, err := box.Pause(c.live.running); err != nil {
		mount = func(...mounts.Mount) error { return err }
	} else {
		defer resume()
	}
	for _, file := range layout.CoverAgain(c.protected, c.live.plan().Tree, mount) {
		switch {
		case errors.Is(file.Err, nsbox.ErrClosed):
		case file.Err == nil:
			delete(c.open, file.Path)
			c.live.log.Add(event.Event{Kind: event.Covered, Subject: file.Path, Text: fmt.Sprintf("the protected %q was replaced, and is covered again", file.Path)})
			// From a nested sandbox the box itself can put a file in the place of a read-only one.
			if c.mayNest() && !file.Hidden {
				c.open[file.Path] = hint.Errorf("the protected %q was replaced during the run", file.Path).Hint(reviewIt)
			}
		case c.open[file.Path] == nil:
			c.open[file.Path] = stillOpen(file)
			c.live.log.Say(c.open[file.Path]) // the agent hears of no notice, so this does not point it at the file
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
