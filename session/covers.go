package session

import (
	"context"
	"slices"
	"time"

	"github.com/nsbox/nsbox/internal/poll"
	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/journal"
	"github.com/nsbox/nsbox/session/internal/layout"
)

// covers is about the hidden and read-only files that are replaced while the box runs.
type covers struct {
	timer    *poll.Poller
	replaced []layout.Replaced // the latest outcome for each path
}

// keep adds to the held paths, and sees to it that their files are looked at.
func (r *run) keep(held *layout.Held) {
	r.held = append(r.held, held)
	if r.covers.timer != nil {
		r.covers.timer.Wake()
	} else if held.HasFiles() {
		r.covers.timer = poll.Start(poll.Job{First: poll.Often, Look: r.checkCovers, Paths: r.coveredFolders})
	}
}

// eachHeld calls visit for each set of held paths, if the box is running.
func (r *run) eachHeld(visit func(*layout.Held)) {
	select {
	case <-r.started:
	default:
		return
	}
	r.grants.mu.Lock()
	defer r.grants.mu.Unlock()
	if !r.grants.closed {
		for _, held := range r.held {
			visit(held)
		}
	}
}

func (r *run) checkCovers() time.Duration {
	pause, uncovered := poll.Often, false
	r.eachHeld(func(held *layout.Held) {
		began := time.Now()
		uncovered = uncovered || held.Uncovered()
		pause = max(pause, poll.Pause(began))
	})
	if uncovered {
		r.coverAgain(context.Background())
	}
	return pause
}

func (r *run) coveredFolders() (folders []string) {
	r.eachHeld(func(held *layout.Held) { folders = append(folders, held.Folders()...) })
	return folders
}

func (r *run) coverAgain(ctx context.Context) {
	// It fails only if the box is ending, and then reportCovers takes over.
	_, _ = r.inTurn(ctx, func(g *granting) error {
		mount := g.live.AddMounts
		if resume, err := g.live.Pause(ctx); err != nil {
			mount = func(...mounts.Mount) error { return err }
		} else {
			defer resume()
		}
		for _, file := range layout.CoverAgain(r.held, r.current().Tree, mount) {
			isNews := r.covers.note(file)
			if file.Err == nil {
				r.journal.Add(journal.Event{Kind: journal.Covered, Text: aboutReplaced(file).Cause.Error()})
			} else if isNews {
				r.caller.notify(aboutReplaced(file)) // not in the journal, which the agent reads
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

// reportCovers comes after the box has ended. It includes what was replaced since the last look.
func (r *run) reportCovers() {
	if r.covers.timer != nil {
		r.covers.timer.Stop()
	}
	for _, file := range layout.CoverAgain(r.held, r.current().Tree, func(...mounts.Mount) error { return nil }) {
		if !slices.ContainsFunc(r.covers.replaced, func(old layout.Replaced) bool { return old.Path == file.Path }) {
			r.covers.replaced = append(r.covers.replaced, file)
		}
	}
	for _, file := range r.covers.replaced {
		r.repairs = append(r.repairs, aboutReplaced(file))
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
