package session

import (
	"cmp"
	"context"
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
type newCheckouts struct {
	git    *repositories
	covers *covers
	holder *holder

	late    map[string]os.FileInfo // by path, each .git that was not protected from the start, as it was last checked
	failure string                 // the latest, which is said once
	repeats int                    // how often that has come again
}

func (n *newCheckouts) start(context.Context) (cleanUp, error) {
	git := n.git.live.plan().Git
	if git == nil || len(git.Guarded)+len(git.Trees) == 0 {
		return nil, nil
	}
	home, _ := os.Lstat(git.CommonDir())
	first := time.AfterFunc(poll.Often, func() { n.run(git.CommonDir(), home) }) // a short run pays nothing
	return func(context.Context) { first.Stop() }, nil
}

// run looks whenever inotify has news, until the box ends or another repository takes the place of the project's.
func (n *newCheckouts) run(common string, was os.FileInfo) {
	changed := make(chan struct{}, 1)
	watcher := poll.Watcher{Also: func(name string, isFolder bool) bool { return isFolder && filepath.Ext(name) != ".lock" }, Changed: func() {
		select {
		case changed <- struct{}{}:
		default:
		}
	}}
	defer watcher.Close()
	n.late = map[string]os.FileInfo{}
	for watched := []string(nil); ; {
		began, live := time.Now(), n.git.live
		if now, _ := os.Lstat(common); was != nil && !os.SameFile(was, now) {
			return
		}
		var again <-chan time.Time
		for _, folder := range watched { // before the look, so that no change falls between the two
			if !watcher.Add(folder, []string{"index", "gitdir", "config", ".git"}) && exists(folder) {
				again = time.After(poll.Seldom)
			}
		}
		_ = live.change(n.covers.running, func(box *nsbox.Box) error { n.look(box); return nil }) // it fails only if the box is ending
		found := live.plan().Git.Watched()
		if slices.Sort(found); !slices.Equal(found, watched) {
			watched, again = found, time.After(0)
		} else {
			time.Sleep(min(4*time.Since(began), poll.Often)) // a rebase must not keep a core busy with looks
		}
		select {
		case <-changed:
		case <-again:
		case <-n.covers.running.Done():
			return
		}
	}
}

// look first tries to do without a pause, which makes some system calls of the box fail with EINTR.
// That leaves work only if the box has meddled, and a box that runs on could do so for ever.
func (n *newCheckouts) look(box *nsbox.Box) {
	meddled, err := n.protect(box, false)
	if !meddled && err != nil { // the user's git may have been halfway
		meddled, err = n.protect(box, false)
	}
	if meddled || err != nil && err.Error() != n.failure {
		var resume func()
		if resume, err = box.Pause(n.covers.running); err == nil {
			defer resume()
		}
		for range maxRounds {
			if meddled, err = n.protect(box, true); !meddled {
				break
			}
		}
	}
	if err != nil && err.Error() == n.failure {
		n.repeats++
	} else if err != nil && !errors.Is(err, nsbox.ErrClosed) && n.covers.running.Err() == nil {
		n.failure = err.Error()
		n.git.log.Say(hint.Errorf("a new submodule or worktree is not guarded: %w", err).Hint("restart the box before you run git"))
	}
}

// maxRounds bounds the looks at a paused box. One holds and renews, and the next covers the new files.
const maxRounds = 4

// maxRepeats ends the tries at a mount that keeps failing, as on an old kernel. Each try keeps a view open.
const maxRepeats = 10

// protect mounts what is missing, and then checks what the box may have written before that.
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
	git := n.git.live.plan().Git
	moved, failed := n.holder.holdGit(n.covers.running, slices.DeleteFunc(slices.Clone(there), git.IsSound), git.CanWait)
	for _, path := range there {
		if filepath.Base(path) == ".git" && (moved && !exists(path) || slices.Contains(written, path)) {
			failed = cmp.Or(failed, git.RenewPointer(path))
		}
	}
	return moved || len(written) > 0, cmp.Or(err, failed)
}

// mount returns the .git files and git directories that it has had to cover.
func (n *newCheckouts) mount(box *nsbox.Box, paused bool) (fresh []string, err error) {
	old, inPlace := n.git.live.plan(), map[string]bool{}
	git, err := old.Git.Again()
	if err != nil {
		return nil, err
	}
	for _, held := range n.covers.held {
		held.NotePlaces(inPlace)
	}
	w, err := old.GuardNew(git, func(e layout.Entry) bool { is, known := inPlace[e.Target]; return known && !is })
	if err != nil {
		return nil, err
	} else if len(w.Added) == 0 {
		if !maps.Equal(git.Pointers, old.Git.Pointers) { // there is a new folder to watch
			n.git.live.current.Store(w.Plan)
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
	if n.repeats > maxRepeats {
		return fresh, errors.New(n.failure)
	}
	list, err := n.git.guard(n.covers.running, w.Plan, w.Added)
	if err != nil {
		return fresh, err
	}
	held, err := w.Plan.Layout.Hold(w.Added)
	if err != nil {
		return fresh, err
	}
	mount := box.Cover
	if paused || slices.ContainsFunc(list, func(m mounts.Mount) bool { return m.Kind == mounts.KindFile || m.Kind == mounts.KindHidden }) {
		mount = box.AddMounts // a secret must not show between two mounts
	}
	const perCall = 200
	for some := range slices.Chunk(append(first, list...), perCall) {
		if err := mount(some...); err != nil {
			held.Close()
			return fresh, err
		}
	}
	n.covers.keep(held)
	n.git.live.current.Store(w.Plan)
	return fresh, nil
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func isUnsettled(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && info.Mode().IsRegular() && (info.Size() == 0 || repo.HasWriter(path))
}
