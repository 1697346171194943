// Package private gives a box a git directory of its own, and brings its commits home. It stands in
// for the view where /dev/fuse cannot be opened. The commits of a [Fork] come home by the same route.
//
// The copy has the refs, the index and the settings of the real git directory, and borrows its objects.
// What the box has changed since the copy last agreed with the host arrives by compare-and-swap. All that
// this needs is on disk, so any nsbox command can do it, also after the box's supervisor was killed.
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
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/state"
)

// Host is what all private repositories need.
type Host struct {
	State string // the real path of the state folder
	Git   func() (*hostgit.Git, error)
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

// Repository is a box's own copy of one git directory.
type Repository struct {
	Host
	Session
	unfilled []string // the host's folders for which the box has stand-ins
	dirs     []string // the git directories in the copy when it was made

	identity string // of the real git directory, whose path another may take
	real     int    // that directory, in the process that made the copy; otherwise -1

	dir string
	fd  int // that folder, which is locked while the box may live
}

func (h Host) folderOf(gitDir string) string {
	return filepath.Join(repo.Folder(h.State), "private", state.ProjectName(gitDir))
}

// take opens a repository's folder, and reports whether no living box has it.
func (h Host) take(dir string) (r *Repository, free bool, err error) {
	fd, err := safefs.MkdirAll(dir, safefs.ForListing)
	if err != nil {
		return nil, false, safefs.PathError("open", dir, err)
	}
	var st unix.Stat_t
	free = unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) == nil && unix.Fstat(fd, &st) == nil && st.Nlink > 0
	// The folder may have been moved aside since it was opened.
	now, _ := os.Readlink(safefs.ProcPath(fd))
	return &Repository{Host: h, dir: dir, fd: fd, real: -1}, free && now == dir, nil
}

// Open returns a private repository for a box that is about to get it. It uses that of an earlier
// box again if neither side has changed since.
func (h Host) Open(ctx context.Context, s Session) (*Repository, error) {
	for slot := 0; ; slot++ {
		r, free, err := h.take(filepath.Join(h.folderOf(s.GitDir), strconv.Itoa(slot)))
		if err == nil && (!free || r.hasSession()) {
			safefs.Release(r.fd)
			continue
		} else if err == nil {
			r.Session, r.identity = s, identityOf(s.GitDir)
			if r.real, err = safefs.Open(safefs.Cwd, s.GitDir, safefs.AsFolder); err == nil {
				err = r.prepare(ctx)
			}
			if err == nil {
				return r, nil
			}
			unix.Close(r.real)
			_ = home.Remove(r.dir) // the next start tries again
			safefs.Release(r.fd)
		}
		return nil, hint.Errorf("cannot make a private copy of %q: %w", s.GitDir, err).Hint("fix that, or run with --git ro")
	}
}

// lockPatience bounds the wait for a process that was stopped in the middle of an arrival.
const lockPatience = 30 * time.Second

// locked keeps other processes from bringing the same repository home while work runs.
func (r *Repository) locked(ctx context.Context, work func() error) error {
	fd, err := safefs.Open(r.fd, "lock", unix.O_RDWR|unix.O_CREAT)
	if err != nil {
		return safefs.PathError("open", r.path("lock"), err)
	}
	defer safefs.Release(fd)
	waiting, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	if err := safefs.Lock(waiting, fd); err != nil || !r.hasSession() {
		return err
	}
	return work()
}

// BringHome lets the work of a running box arrive. What cannot arrive yet waits for the next time.
func (r *Repository) BringHome(ctx context.Context) (report Report) {
	_ = r.locked(ctx, func() error { // Close says what is still wrong then
		defer r.followRename()()
		return r.bringHome(ctx, &report, false)
	})
	return report
}

// Close brings the repository home for the last time. Call it when every process of the box is dead.
func (r *Repository) Close(ctx context.Context) (report Report) {
	defer safefs.Release(r.fd)
	defer unix.Close(r.real)
	err := r.locked(ctx, func() error {
		r.followRename()
		err := r.bringHome(ctx, &report, true)
		switch {
		case err == nil:
			_ = home.Remove(r.path(submodulesName)) // Open removes what stays
			return unix.Unlinkat(r.fd, sessionName, 0)
		case ctx.Err() != nil || errors.Is(err, errLocked) || strings.Contains(strings.ToLower(err.Error()), "no space left"):
			return err
		}
		return r.keep(err, &report)
	})
	if err != nil {
		report.Notes = append(report.Notes, hint.Errorf("the box's work in %q has not all arrived: %w", r.GitDir, err).
			Hint("it waits in %q, and the next box here brings it home", r.path(gitName)))
	}
	return report
}

func identityOf(path string) string {
	var st unix.Stat_t
	_ = unix.Lstat(path, &st)             // no folder has the number 0
	return strconv.FormatUint(st.Ino, 10) // that of the device can change with a restart
}

// followRename gives the session the paths that it has after the user has moved the project, or a folder above it.
// The result gives it the old ones again, which the running box's plan still has.
func (r *Repository) followRename() (restore func()) {
	session, unfilled, before := r.Session, r.unfilled, r.GitDir
	now, _ := os.Readlink(safefs.ProcPath(r.real)) // without a name it cannot be followed
	if now == before || identityOf(now) != r.identity {
		return func() {}
	}
	for filepath.Base(before) == filepath.Base(now) {
		before, now = filepath.Dir(before), filepath.Dir(now)
	}
	moved := func(path string) string {
		if hostpath.Within(before, path) {
			return filepath.Join(now, path[len(before):])
		}
		return path
	}
	trees := map[string]string{}
	for gitDir, tree := range r.Trees {
		trees[moved(gitDir)] = moved(tree)
	}
	r.GitDir, r.Files, r.Trees = moved(r.GitDir), moved(r.Files), trees
	r.Writable, r.unfilled = slices.Clone(r.Writable), slices.Clone(r.unfilled)
	for _, paths := range [][]string{r.Writable, r.unfilled} {
		for i, path := range paths {
			paths[i] = moved(path)
		}
	}
	return func() { r.Session, r.unfilled = session, unfilled }
}

// Settle brings home what other boxes have in their copies of a git directory. It finishes those whose
// supervisor was killed. Those that run it leaves alone, unless running is set.
func (h Host) Settle(ctx context.Context, gitDir string, running bool) (reports []Report) {
	h.each(gitDir, func(r *Repository, free bool) {
		if free {
			reports = append(reports, r.Close(ctx))
			return
		}
		defer safefs.Release(r.fd)
		if running {
			reports = append(reports, r.BringHome(ctx))
		}
	})
	return reports
}

// Refresh gives the paused boxes the refs and the index that the host has now, as after an undo.
// It leaves a copy alone that has work which has not arrived.
func (h Host) Refresh(ctx context.Context, gitDir string, paused []string) (err error) {
	h.each(gitDir, func(r *Repository, _ bool) {
		defer safefs.Release(r.fd)
		if slices.Contains(paused, r.Box) {
			err = errors.Join(err, r.locked(ctx, func() error { return r.refresh(ctx) }))
		}
	})
	return err
}

// each visits the copies of a git directory that a box has, or had when it was killed. Visit releases them.
func (h Host) each(gitDir string, visit func(r *Repository, free bool)) {
	slots, _ := os.ReadDir(h.folderOf(gitDir)) // most have none
	for _, slot := range slots {
		dir := filepath.Join(h.folderOf(gitDir), slot.Name())
		if unix.Access(filepath.Join(dir, sessionName), unix.F_OK) != nil {
			continue
		}
		if r, free, err := h.take(dir); err == nil && r.restoreSession() == nil && r.GitDir == gitDir {
			visit(r, free)
		} else if err == nil {
			safefs.Release(r.fd)
		}
	}
}

// GitDirsIn returns the git directories of which a box has a copy, if it can write somewhere in a folder.
func (h Host) GitDirsIn(folder string) (gitDirs []string) {
	for _, dir := range h.slots() {
		r := Repository{dir: dir}
		if r.restoreSession() == nil && slices.ContainsFunc(r.Writable, func(path string) bool { return hostpath.Overlap(path, folder) }) {
			gitDirs = append(gitDirs, r.GitDir)
		}
	}
	return slices.Compact(gitDirs)
}

// slots returns the folders of all private repositories.
func (h Host) slots() (dirs []string) {
	top := filepath.Join(repo.Folder(h.State), "private")
	names, _ := fs.Glob(os.DirFS(top), "*/*") // the pattern is valid
	for _, name := range names {
		dirs = append(dirs, filepath.Join(top, name))
	}
	return dirs
}

// Tidy removes the copies that only wait to be used again.
func (h Host) Tidy() (err error) {
	for _, dir := range h.slots() {
		if r, free, failed := h.take(dir); failed == nil {
			if free && !r.hasSession() {
				err = errors.Join(err, home.Remove(dir))
				_ = os.Remove(filepath.Dir(dir)) // it may have others
			}
			safefs.Release(r.fd)
		}
	}
	return err
}

// keep moves the repository to where the user can fetch from it, and takes out of it what git would run.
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

// disarm does its best. A fetch from the repository is safe in any case.
func (r *Repository) disarm() {
	_ = filepath.WalkDir(r.path(gitName), func(path string, entry fs.DirEntry, err error) error { // it returns no error
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700) // the box may have closed it
		}
		return nil
	})
	im, _ := list(r.path(gitName), func(string, string) bool { return false })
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
		if !isRecord(dir) {
			_ = root.RemoveAll(filepath.Join(dir, "commondir"))
			_ = writeIn(r.path(gitName, dir), "config", hostgit.FormatOnly(string(settings.Data)))
			_ = writeIn(r.path(gitName, dir), "objects/info/alternates", fmt.Sprintln(filepath.Join(r.GitDir, dir, "objects")))
		}
	}
}
