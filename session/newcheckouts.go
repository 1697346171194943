package session

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/nsbox/poll"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/repo"
)

// newCheckouts guards the submodules, worktrees and staged repositories that come while the box runs.
// The user's git obeys the config and hooks of each, so the box must not write them.
type newCheckouts struct {
	live   *liveBox
	git    *repositories
	covers *covers
	holder *holder

	repository   os.FileInfo            // the project's git directory at the start, or nil
	late         map[string]os.FileInfo // by path, each .git that was not protected from the start, as it was last checked
	failing      bool                   // the latest check has failed even with the box paused
	failedMounts int
}

const (
	// maxRounds bounds the passes over a paused box. One pass replaces what the box wrote, and the next covers the new files.
	maxRounds = 4
	// maxFailedMounts ends the tries at mounts that keep failing, as on an old kernel. Each try keeps a view open.
	maxFailedMounts = 25
)

var errGaveUp = errors.New("its mounts have failed too often")

// start reports whether the box has a repository in which checkouts can come.
func (n *newCheckouts) start() bool {
	git := n.live.plan().Git
	if git == nil || len(git.Guarded)+len(git.Trees) == 0 {
		return false
	}
	n.repository, _ = os.Lstat(git.CommonDir())
	n.late = map[string]os.FileInfo{}
	return true
}

// mayBringCheckout picks inotify's events, beyond those for the names in run.
func mayBringCheckout(name string, isFolder bool) bool {
	return isFolder && filepath.Ext(name) != ".lock"
}

// run is the check. It does nothing once another repository has taken the place of the project's.
func (n *newCheckouts) run(check *poll.Check) time.Duration {
	began := time.Now()
	if n.hasMoved() {
		return poll.Never
	}
	n.live.changeIfRunning(n.guard)
	added, all := check.Watch(n.live.plan().Git.Watched(), "index", "gitdir", "config", ".git")
	if added {
		return 0
	}
	time.Sleep(min(4*time.Since(began), poll.Often)) // a rebase must not keep a core busy with checks
	if !all {
		return poll.Seldom
	}
	return poll.Never
}

// hasMoved reports whether the project's git directory has left its path, where another may be by now.
func (n *newCheckouts) hasMoved() bool {
	now, _ := os.Lstat(n.live.plan().Git.CommonDir())
	return n.repository != nil && !os.SameFile(n.repository, now)
}

// guard first tries to do without a pause, which makes some system calls of the box fail with EINTR.
// If the box has written a new .git before its mount, it is paused, or it could do so again for ever.
func (n *newCheckouts) guard(box *nsbox.Box) {
	meddled, err := n.protect(box, false)
	if !meddled && err != nil { // the user's git may have been halfway
		meddled, err = n.protect(box, false)
	}
	if meddled || err != nil && !n.failing {
		var resume func()
		if resume, err = box.Pause(n.live.running); err == nil {
			defer resume()
		}
		for range maxRounds {
			if meddled, err = n.protect(box, true); !meddled {
				break
			}
		}
	}
	if n.failing = err != nil; n.failing && !errors.Is(err, nsbox.ErrClosed) && !errors.Is(err, errGaveUp) {
		n.live.log.SayOnce(hint.Errorf("a new submodule or worktree is not guarded: %w", err).Hint("restart the box before you run git"))
	}
}

// protect mounts what is missing, and then takes out what the box may have written before that.
// It reports whether the box has written a .git, or still has one open for writing.
func (n *newCheckouts) protect(box *nsbox.Box, paused bool) (meddled bool, err error) {
	fresh, err := n.mount(box, paused)
	for path, was := range n.late {
		now, missing := os.Lstat(path)
		if missing == nil && (!os.SameFile(was, now) || !now.IsDir() && !now.ModTime().Equal(was.ModTime())) {
			fresh = append(fresh, path)
		}
	}
	if slices.ContainsFunc(fresh, isUnsettled) {
		time.Sleep(poll.Often) // the user's git may be writing it
	}
	written := slices.DeleteFunc(slices.Clone(fresh), func(path string) bool { return !repo.HasWriter(path) })
	for _, path := range fresh {
		n.late[path], _ = os.Lstat(path)
	}
	there := slices.DeleteFunc(slices.Clone(fresh), func(path string) bool { return n.late[path] == nil })
	git := n.live.plan().Git
	moved, failed := n.holder.holdGit(n.live.running, slices.DeleteFunc(slices.Clone(there), git.IsSound), git.CanWait)
	for _, path := range there {
		if filepath.Base(path) == ".git" && (moved && !exists(path) || slices.Contains(written, path)) {
			failed = cmp.Or(failed, git.RenewPointer(path))
		}
	}
	return moved || len(written) > 0, cmp.Or(err, failed)
}

// mount returns the .git files and git directories that it has had to cover.
func (n *newCheckouts) mount(box *nsbox.Box, paused bool) (fresh []string, err error) {
	old, inPlace := n.live.plan(), map[string]bool{}
	git, err := old.Git.Again()
	if err != nil {
		return nil, err
	}
	for _, protected := range n.covers.protected {
		protected.NotePlaces(inPlace)
	}
	w, err := old.GuardNew(git, func(e layout.Entry) bool { is, known := inPlace[e.Target]; return known && !is })
	switch {
	case n.hasMoved(): // what was just read by path may be another repository's, which the box must not get
		return nil, nil
	case err != nil:
		return nil, err
	case len(w.Added) == 0:
		if !maps.Equal(git.Pointers, old.Git.Pointers) { // there is a new folder to watch
			n.live.current.Store(w.Plan)
		}
		return nil, nil
	}
	var first []mounts.Mount
	for i, m := range w.Added.Mounts() {
		path := old.Layout.Fork.OnHost(m.Target)
		if _, isSubmodule := git.Pointers[path+"/.git"]; isSubmodule && m.Kind == mounts.KindBind {
			fresh = append(fresh, path+"/.git")
		} else if filepath.Base(path) == ".git" || slices.Contains(git.Guarded, path) {
			fresh = append(fresh, path)
		}
		// A process that is in a folder already stays beneath its pin, and must find these read-only.
		if kind := w.Added[i].Origin.Kind; m.Kind == mounts.KindBind && (kind == layout.Guarded || kind == layout.Repository) {
			first = append(first, m)
		}
	}
	if n.failedMounts >= maxFailedMounts {
		return fresh, errGaveUp
	}
	list, err := n.git.guard(n.live.running, w.Plan, w.Added)
	if err == nil {
		err = n.covers.add(w.Plan, w.Added, func() error { return mountInParts(box, append(first, list...), paused) })
	}
	if err != nil {
		n.failedMounts++
		return fresh, err
	}
	n.failedMounts = 0
	n.live.current.Store(w.Plan)
	return fresh, nil
}

// mountInParts makes more mounts than one call to the engine takes. It pauses the box only if it has to.
func mountInParts(box *nsbox.Box, list []mounts.Mount, paused bool) error {
	mount := box.Cover
	if paused || slices.ContainsFunc(list, func(m mounts.Mount) bool { return m.Kind == mounts.KindFile || m.Kind == mounts.KindHidden }) {
		mount = box.AddMounts // a secret must not show between two mounts
	}
	const perCall = 200
	for some := range slices.Chunk(list, perCall) {
		if err := mount(some...); err != nil {
			return err
		}
	}
	return nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isUnsettled(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular() && (info.Size() == 0 || repo.HasWriter(path))
}
