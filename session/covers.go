package session

import (
	"context"
	"slices"
	"time"

	"github.com/nsbox/nsbox/internal/poll"
	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/layout"
)

// covers keeps hidden and read-only files so, when they are replaced while the box runs.
type covers struct {
	live *liveBox
	log  *event.Log

	held     []*layout.Held // the start's, and one for each grant of paths
	timer    *poll.Poller
	replaced []layout.Replaced // the latest outcome for each path
}

func (c *covers) start(context.Context) (cleanUp, error) {
	p := c.live.plan()
	held, err := p.Layout.Hold(p.Tree)
	if err != nil {
		return nil, err
	}
	c.keep(held)
	return func(context.Context) {
		c.report()
		c.log.SayAtExit(c.moveBack()...)
		for _, held := range c.held {
			held.Close()
		}
	}, nil
}

func (c *covers) moveBack() (notices []error) {
	for _, held := range c.held {
		notices = append(notices, held.MoveBack()...)
	}
	return notices
}

// keep adds to the held paths, and sees to it that their files are looked at.
func (c *covers) keep(held *layout.Held) {
	c.held = append(c.held, held)
	if c.timer != nil {
		c.timer.Wake()
	} else if held.HasFiles() {
		c.timer = poll.Start(poll.Job{First: poll.Often, Look: c.check, Paths: c.folders})
	}
}

// eachHeld calls visit for each set of held paths, if the box is running.
func (c *covers) eachHeld(visit func(*layout.Held)) {
	if c.live.hasStarted() {
		_ = c.live.change(context.Background(), func(*nsbox.Box) error {
			for _, held := range c.held {
				visit(held)
			}
			return nil
		})
	}
}

func (c *covers) check() time.Duration {
	pause, uncovered := poll.Often, false
	c.eachHeld(func(held *layout.Held) {
		began := time.Now()
		uncovered = uncovered || held.Uncovered()
		pause = max(pause, poll.Pause(began))
	})
	if uncovered {
		c.coverAgain(context.Background())
	}
	return pause
}

func (c *covers) folders() (folders []string) {
	c.eachHeld(func(held *layout.Held) { folders = append(folders, held.Folders()...) })
	return folders
}

func (c *covers) coverAgain(ctx context.Context) {
	// It fails only if the box is ending, and then report takes over.
	_ = c.live.change(ctx, func(box *nsbox.Box) error {
		mount := box.AddMounts
		if resume, err := box.Pause(ctx); err != nil {
			mount = func(...mounts.Mount) error { return err }
		} else {
			defer resume()
		}
		for _, file := range layout.CoverAgain(c.held, c.live.plan().Tree, mount) {
			isNews := c.note(file)
			if file.Err == nil {
				c.log.Add(event.Event{Kind: event.Covered, Subject: file.Path, Text: aboutReplaced(file).Cause.Error()})
			} else if isNews {
				c.log.Say(aboutReplaced(file)) // a notice, which the agent does not hear
			}
		}
		return nil
	})
}

// note reports whether the user has yet to hear of this outcome.
func (c *covers) note(file layout.Replaced) bool {
	at := slices.IndexFunc(c.replaced, func(old layout.Replaced) bool { return old.Path == file.Path })
	if at < 0 {
		c.replaced = append(c.replaced, file)
		return true
	}
	wasCovered := c.replaced[at].Err == nil
	c.replaced[at] = file
	return wasCovered != (file.Err == nil)
}

// report comes after the box has ended. It includes what was replaced since the last look.
func (c *covers) report() {
	if c.timer != nil {
		c.timer.Stop()
	}
	for _, file := range layout.CoverAgain(c.held, c.live.plan().Tree, func(...mounts.Mount) error { return nil }) {
		if !slices.ContainsFunc(c.replaced, func(old layout.Replaced) bool { return old.Path == file.Path }) {
			c.replaced = append(c.replaced, file)
		}
	}
	for _, file := range c.replaced {
		c.log.SayAtExit(aboutReplaced(file))
	}
}

func aboutReplaced(file layout.Replaced) hint.Message {
	const fix = "unless that was you, review it before the next start; edit it only between boxes"
	use := "write"
	if file.Hidden {
		use = "read"
	}
	if file.Err != nil {
		return hint.Errorf("the protected %q was replaced during the run, and could not be covered again, which lets the box %s it: %w",
			file.Path, use, hint.Of(file.Err).Cause).Hint(fix)
	}
	return hint.Errorf("the protected %q was replaced during the run, so for a moment the box could %s it", file.Path, use).Hint(fix)
}
