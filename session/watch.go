package session

import (
	"context"

	"github.com/nsbox/nsbox/nsbox/poll"
)

// watch keeps a box's protections in place while the project changes around it. A mount covers
// only the file that was there when it was made, so three checks add mounts as files come and go.
// One [poll.Watcher] runs each check when inotify reports a change that concerns it, and now
// and then for the changes that inotify misses.
type watch struct {
	live    *liveBox
	watcher poll.Watcher

	covers    *covers       // for protected files that are replaced
	secrets   *newSecrets   // for new env files
	checkouts *newCheckouts // for new submodules and worktrees

	search *poll.Check // runs secrets
}

func newWatch(live *liveBox, git *repositories, holder *holder) *watch {
	covers := &covers{live: live, open: map[string]error{}}
	return &watch{
		live:      live,
		covers:    covers,
		secrets:   &newSecrets{live: live, covers: covers, holder: holder},
		checkouts: &newCheckouts{live: live, git: git, covers: covers, holder: holder},
	}
}

// start begins the checks. The two that search first wait a moment, so that a short run pays nothing for them.
func (w *watch) start(ctx context.Context) (cleanUp, error) {
	stop := func(context.Context) {
		w.watcher.Close()
		w.covers.close()
	}
	w.covers.check = w.watcher.Add(poll.Never, nil, w.covers.run)
	if err := w.covers.start(ctx); err != nil {
		return stop, err
	}
	w.search = w.watcher.Add(2*poll.Often, mayBringSecret, w.secrets.run)
	if w.checkouts.start() {
		w.watcher.Add(poll.Often, mayBringCheckout, w.checkouts.run)
	}
	return stop, nil
}

// catchUp follows a time in which the user was at work and the box was not: a prompt, a suspension
// or an undo. It returns once all is covered, and masks every new env file, as a start would.
func (w *watch) catchUp() {
	if w.live.hasStarted() {
		w.covers.coverStale()
		w.secrets.mask(nil)
		w.search.Wake() // there may be new paths to watch
	}
}
