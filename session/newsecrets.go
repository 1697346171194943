package session

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/nsbox/poll"
	"github.com/nsbox/nsbox/session/internal/envfile"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/held"
	"github.com/nsbox/nsbox/session/internal/plan"
)

// The kernel does not say who wrote a file, and a box must be able to finish and use a .env of its own.
// So a file that may be the box's is spared until scriptPause after its last change, or after the last
// program that may be a step of the same script, but no longer than maxSpared after that change.
const (
	scriptPause = 3 * time.Second
	maxSpared   = 30 * time.Second
)

// newSecrets masks the env files that appear, or gain a secret, while the box runs.
type newSecrets struct {
	live   *liveBox
	covers *covers
	holder *holder

	spared   bool      // the latest search has left a file for later
	lastStep time.Time // when a program last ran that may be a step of the script that wrote such a file
}

// mayBringSecret picks inotify's events. One without a name is about a watched file, which may have a new hard link.
func mayBringSecret(name string, isFolder bool) bool {
	return isFolder || name == "" || envfile.IsName(name)
}

// run is the check: it searches once, and watches where the search has been.
func (n *newSecrets) run(check *poll.Check) time.Duration {
	if _, err := n.live.box(n.live.running); err != nil {
		return poll.Never
	}
	began := time.Now()
	isAtWork := n.holder.restingSince().After(began)
	n.spared = false
	searched := n.mask(n.spare)
	// The paths nearest the top come first, since the watches may run out.
	byDepth := func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") }
	added, all := check.Watch(slices.SortedFunc(slices.Values(searched), byDepth))
	took := time.Since(began)
	n.holder.restingSince() // a new mount has woken the box's init, so a new rest begins here
	if isAtWork {           // a build that makes folders must not keep a core busy with searches
		time.Sleep(poll.Pause(began))
	}
	switch {
	case added:
		return 0
	case n.spared:
		return scriptPause / 6
	case !all:
		return max(poll.Seldom, 500*took)
	}
	return poll.Never
}

// mask masks the env files that are new, unless spare keeps them. It returns the paths that it has searched.
func (n *newSecrets) mask(spare func(changed time.Time) bool) (searched []string) {
	old := n.live.plan()
	w, err := old.MaskNew(spare) // this is outside the change, so that a replaced file need not wait for the search
	searched = old.Masks.Watch
	n.live.changeIfRunning(func(box *nsbox.Box) {
		if now := n.live.plan(); now != old {
			w, err = now.MaskNew(spare)
		}
		if err == nil {
			searched, err = w.Plan.Masks.Watch, n.mount(box, w)
		}
		if err != nil && !errors.Is(err, nsbox.ErrClosed) {
			n.live.log.SayOnce(fmt.Errorf("a new .env file may not be masked: %w", err))
		}
	})
	return searched
}

func (n *newSecrets) mount(box *nsbox.Box, w *plan.Widening) error {
	if len(w.Added) == 0 {
		return nil
	}
	if err := n.covers.widen(box, w, w.Added.Mounts()); err != nil {
		return err
	}
	old := n.live.current.Swap(w.Plan)
	for _, r := range w.Plan.Masks.Requests {
		if n.live.inbox.add(n.live.running, r); !slices.Contains(old.Masks.Names, r.Subject) {
			n.live.log.Add(event.Event{Kind: event.Covered, Subject: r.Subject, Request: r.ID, Text: fmt.Sprintf("%q has secrets, and is masked from now on", r.Subject)})
		}
	}
	return nil
}

// spare reports whether a script of the box may still need the file that changed at that time.
func (n *newSecrets) spare(changed time.Time) bool {
	age := time.Since(changed)
	if age > maxSpared || changed.After(n.holder.restingSince()) {
		return false
	}
	if held.RunsProgramYoungerThan(n.live.initPID(), age+time.Second) {
		n.lastStep = time.Now()
	}
	spared := min(age, time.Since(n.lastStep)) < scriptPause
	n.spared = n.spared || spared
	return spared
}
