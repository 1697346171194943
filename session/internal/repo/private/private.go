// Package private gives a box a git directory of its own, and brings its commits home. It stands in
// for the view where /dev/fuse cannot be opened. The commits of a [Fork] come home by the same route.
//
// The copy has the refs, the index and the settings of the real git directory, and borrows its objects (fill.go).
// The base is an image of the copy from when it last agreed with the host. What the box has changed since then
// arrives on the host by compare-and-swap, each file as its [repo.Class] says (home.go). All that this needs
// is on disk (store.go), so any nsbox command can do it, also after the box's supervisor was killed.
//
// The copy is hostile. No link in it is followed, and only a git in a box of its own reads its objects.
package private

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/state"
)

// Host is the state folder and the git that all private repositories use.
type Host struct {
	State string // the real path of the state folder
	Git   hostgit.Lazy
}

// Session says which box has a private repository, and what it may change.
type Session struct {
	Box            string
	Project, Files string // where the box has the project, and where the host has those files; they differ for a fork
	GitDir, Target string // the real git directory, and where the box has the copy

	Writable []string          // the host's paths that the box can write
	Trees    map[string]string // the working trees that are known, by git directory
}

// Report says what came of bringing a repository home.
type Report struct {
	Box    string
	Events []event.Event // one for each ref that moved
	Notes  []error       // what could not arrive as the box left it
	Strays []repo.Stray  // only once the box has ended
}

// A Repository is a box's own copy of one git directory.
type Repository struct {
	Host
	Session
	*slot
	unfilled []string // the host's folders for which the box has stand-ins
	dirs     []string // the git directories in the copy when it was made
	ownDir   string   // the folder of the project's [repo.Own] for the real git directory

	key      string // the project's [state.Key], by which a later command finds it after a move
	identity string // the inode of the real git directory, since another repository may take its path
	real     int    // that directory, in the process that made the copy; otherwise -1

	removing sync.WaitGroup // of the earlier copy in the slot
}

func (h Host) folder() string { return filepath.Join(repo.Folder(h.State), "private") }

// Open returns a private repository for a box that is about to get it. It uses that of an earlier
// box again if neither side has changed since.
func (h Host) Open(ctx context.Context, s Session) (_ *Repository, err error) {
	r := &Repository{Host: h, Session: s, key: state.Key(h.State, s.Project), identity: identityOf(s.GitDir), ownDir: repo.OwnOf(h.State, s.Project, s.GitDir).Dir}
	for n, folder := 0, filepath.Join(h.folder(), state.ProjectName(s.GitDir)); err == nil; n++ {
		if r.slot, err = openSlot(filepath.Join(folder, strconv.Itoa(n))); err != nil {
			break
		}
		if r.free && !r.hasSession() {
			if r.real, err = safefs.Open(safefs.Cwd, s.GitDir, safefs.AsFolder); err == nil {
				err = r.prepare(ctx)
			}
			if err == nil {
				return r, nil
			}
			unix.Close(r.real)
			r.removing.Wait()
			_ = safefs.RemoveAll(r.dir) // the next start tries again
		}
		r.release()
	}
	return nil, hint.Errorf("cannot make a private copy of %q: %w", s.GitDir, err).Hint("fix that, or run with --git ro")
}

// BringHome lets the work of a running box arrive. What cannot arrive yet waits for the next time.
func (r *Repository) BringHome(ctx context.Context) (report Report) {
	_ = r.locked(ctx, func() error { // Close reports the error, if it lasts until then
		defer r.followRename()()
		return r.bringHome(ctx, &report, false)
	})
	return report
}

// Close brings the repository home for the last time. Call it when every process of the box is dead.
func (r *Repository) Close(ctx context.Context) Report {
	defer r.release()
	defer unix.Close(r.real)
	r.removing.Wait()
	return r.finish(ctx)
}

// finish ends the session. If some work cannot arrive, the copy waits for the next command where the
// cause may pass, and is otherwise kept aside for the user.
func (r *Repository) finish(ctx context.Context) (report Report) {
	err := r.locked(ctx, func() error {
		r.followRename()
		switch err := r.bringHome(ctx, &report, true); {
		case err == nil:
			return unix.Unlinkat(r.fd, sessionName, 0)
		case ctx.Err() != nil || errors.Is(err, errLocked) || errors.Is(err, unix.ENOSPC) || r.lacksRoom():
			return err
		default:
			return r.keep(err, &report)
		}
	})
	if err != nil {
		report.Notes = append(report.Notes, hint.Errorf("the box's work in %q has not all arrived: %w", r.GitDir, err).
			Hint("it waits in %q, and the next box here brings it home", r.path(gitName)))
	}
	return report
}

// lacksRoom reports whether the host's disk is too full for the copy. Git's exit status does not tell that.
func (r *Repository) lacksRoom() bool {
	var disk unix.Statfs_t
	if unix.Statfs(r.GitDir, &disk) != nil || disk.Blocks == 0 { // some file systems give no figures
		return false
	}
	const spareBytes, spareFiles = 1 << 20, 100
	return disk.Bavail*uint64(disk.Bsize) < uint64(state.DiskUse(r.dir))+spareBytes || disk.Files > 0 && disk.Ffree < spareFiles
}

// slots returns the folders of all private repositories. Each is filed under the path that its
// git directory had at the start, so only its session says where that is now.
func (h Host) slots() []string {
	dirs, _ := filepath.Glob(hostpath.QuoteGlob(h.folder()) + "/*/*") // the pattern is valid
	return dirs
}

// sessions returns the private repositories that a box has, or had when it was killed. They are not open.
func (h Host) sessions() (all []*Repository) {
	for _, dir := range h.slots() {
		if r := (&Repository{Host: h, slot: &slot{dir: dir}, real: -1}); r.restoreSession() == nil {
			all = append(all, r)
		}
	}
	return all
}

// each opens and visits those of the sessions that have a copy of one of the git directories.
func (h Host) each(gitDirs []string, visit func(*Repository)) {
	for _, r := range h.sessions() {
		if !slices.Contains(gitDirs, r.GitDir) {
			continue
		}
		var err error
		if r.slot, err = openSlot(r.dir); err != nil {
			continue
		}
		if r.restoreSession() == nil && slices.Contains(gitDirs, r.GitDir) { // a new box may have taken the slot meanwhile
			r.ownDir = repo.OwnOf(h.State, state.PathOf(h.State, r.key), r.GitDir).Dir
			visit(r)
		}
		r.release()
	}
}

// Settle brings home the work of other boxes that have a copy of one of the git directories. It finishes the
// sessions whose supervisor was killed. It leaves the boxes that still run alone, unless running is set.
func (h Host) Settle(ctx context.Context, gitDirs []string, running bool) (reports []Report) {
	h.each(gitDirs, func(r *Repository) {
		if r.free {
			reports = append(reports, r.finish(ctx))
		} else if running {
			reports = append(reports, r.BringHome(ctx))
		}
	})
	return reports
}

// Refresh gives the paused boxes the refs and the index that the host has now, as after an undo in a folder.
// It leaves a copy alone that has work which has not arrived.
func (h Host) Refresh(ctx context.Context, folder string, paused []string) (err error) {
	h.each(h.GitDirsIn(folder), func(r *Repository) {
		if !slices.Contains(paused, r.Box) {
			return
		}
		if failed := r.locked(ctx, func() error { return r.refresh(ctx) }); failed != nil {
			err = hint.Errorf("git in the running box does not show this undo, since its copy of %q cannot be renewed: %w", r.GitDir, failed).Hint("restart the box")
		}
	})
	return err
}

// GitDirsIn returns the git directories of which a box has a copy, if that box can write somewhere in a folder.
func (h Host) GitDirsIn(folder string) (gitDirs []string) {
	for _, r := range h.sessions() {
		if slices.ContainsFunc(r.Writable, func(path string) bool { return hostpath.Overlap(path, folder) }) {
			gitDirs = append(gitDirs, r.GitDir)
		}
	}
	return gitDirs
}

// Tidy removes the copies that only wait to be used again.
func (h Host) Tidy() (err error) {
	for _, dir := range h.slots() {
		if s, failed := openSlot(dir); failed == nil {
			if s.free && !s.hasSession() {
				err = errors.Join(err, safefs.RemoveAll(dir))
				_ = os.Remove(filepath.Dir(dir)) // it fails if other slots remain
			}
			s.release()
		}
	}
	return err
}

// keep moves the repository to where the user can fetch from it.
func (r *Repository) keep(cause error, report *Report) error {
	kept := filepath.Join(repo.Folder(r.State), "kept", r.Box+"-"+safefs.RandomName())
	if err := os.MkdirAll(filepath.Dir(kept), 0o700); err != nil {
		return errors.Join(cause, err)
	}
	if err := os.Rename(r.dir, kept); err != nil {
		return errors.Join(cause, err)
	}
	r.dir = kept
	r.disarm()
	report.Notes = append(report.Notes, hint.Errorf("not all of the box's work in %q could arrive, so it is kept in %q: %w", r.GitDir, kept, cause).
		Hint("for its branches: git fetch %s 'refs/heads/*:refs/heads/nsbox/kept/*'", hostpath.Quote(r.path(gitName))))
	return nil
}

// disarm sets aside the hooks and settings of a kept repository, in case the user runs git in it.
// It ignores errors, since the fetch that nsbox suggests is safe in any case.
func (r *Repository) disarm() {
	_ = filepath.WalkDir(r.path(gitName), func(path string, entry fs.DirEntry, err error) error { // it returns no error
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // the box may have closed it
		}
		return nil
	})
	im, _ := list(r.path(gitName), noFiles)
	root, err := os.OpenRoot(r.path(gitName))
	if err != nil {
		return
	}
	defer root.Close()
	for _, dir := range im.dirs() {
		settings, _ := safefs.ReadFile(safefs.Cwd, r.path(gitName, dir, "config"), maxFile)
		for _, name := range []string{"hooks", "config", "config.worktree"} {
			_ = root.Rename(filepath.Join(dir, name), filepath.Join(dir, name+".of-the-box"))
		}
		if !repo.IsRecord(dir) {
			_ = root.RemoveAll(filepath.Join(dir, "commondir"))
			_ = writeIn(r.path(gitName, dir), "config", hostgit.FormatOnly(string(settings.Data)))
			_ = writeIn(r.path(gitName, dir), "objects/info/alternates", fmt.Sprintln(filepath.Join(r.GitDir, dir, "objects")))
		}
	}
}
