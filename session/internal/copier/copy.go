// Package copier copies a project for a fork, and a git directory for a private repository.
package copier

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/record"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A Copier copies trees that a box may be changing. It goes by descriptor, one name at a time, and follows no link.
type Copier struct {
	ctx          context.Context
	fail         context.CancelCauseFunc
	files, bytes *atomic.Int64
	workers      chan struct{}
	asRoot       bool
	noReflink    atomic.Bool // the file system has refused one

	mu      sync.Mutex
	LeftOut []tree.Omission
	DotGits []string // each .git, by its path in the copy
}

// New returns a copier that adds its progress to two counters. Close it.
func New(ctx context.Context, files, bytes *atomic.Int64) *Copier {
	c := &Copier{files: files, bytes: bytes, workers: make(chan struct{}, min(2*runtime.GOMAXPROCS(0), 12)), asRoot: unix.Geteuid() == 0}
	c.ctx, c.fail = context.WithCancelCause(ctx)
	return c
}

// Close frees the copier.
func (c *Copier) Close() { c.fail(nil) }

// A place is an open folder, and its copy.
type place struct {
	from, to int
	path     string // in the copy
	depth    int
	origin   *origin
}

// An origin is what the places of one call of [Copier.Folder] share.
type origin struct {
	to     int
	path   string
	linked sync.Map // for each file with several names, a *firstCopy by its identity
}

// Tree copies the names that keep accepts from one real folder into another, which it makes if it is missing. Path is
// the name of the folder in LeftOut and DotGits. If it has ".git" in it, the folder is read as a git directory.
func (c *Copier) Tree(from, to, path string, keep func(name string) bool) error {
	fd, err := safefs.Open(safefs.Cwd, from, safefs.ForListing)
	if err != nil {
		return safefs.PathError("open", from, err)
	}
	defer unix.Close(fd)
	return c.Folder(fd, to, path, keep)
}

// Folder is [Copier.Tree] for a folder that is open for listing.
func (c *Copier) Folder(from int, to, path string, keep func(name string) bool) (err error) {
	at := place{from: from, path: path}
	if at.to, err = safefs.MkdirAll(to, safefs.ForListing); err != nil {
		return safefs.PathError("open", to, err)
	}
	defer unix.Close(at.to)
	at.origin = &origin{to: at.to, path: path}
	names, err := safefs.List(at.from)
	if err != nil {
		return safefs.PathError("list", path, err)
	}
	c.fill(at, slices.DeleteFunc(names, func(name string) bool { return !keep(name) }))
	return context.Cause(c.ctx)
}

// fill copies the names of one folder. Git may be running in the project, so a git directory is read in the order that
// [record.GitOrder] gives, and a folder in which git merges files is read until it stays the same.
func (c *Copier) fill(at place, names []string) {
	if !strings.Contains("/"+at.path+"/", "/.git/") {
		c.entries(at, names)
		return
	}
	folder := filepath.Base(at.path)
	// No process would ever remove the copy of a lock.
	holdsLocks := folder == ".git" || folder == "reftable" || strings.Contains(at.path+"/", "/refs/") || slices.Contains(names, "HEAD")
	withoutLocks := func(names []string) []string {
		return slices.DeleteFunc(names, func(name string) bool { return holdsLocks && strings.HasSuffix(name, ".lock") })
	}
	names, last := record.GitOrder(folder, withoutLocks(names))
	c.entries(at, names)
	for _, name := range last {
		c.entries(at, []string{name})
	}
	for try := 0; record.IsMergedByGit(folder) && try < record.MaxRereads; try++ {
		_, _ = unix.Seek(at.from, 0, io.SeekStart) // it cannot fail on an open folder
		again, err := safefs.List(at.from)
		if again = withoutLocks(again); err != nil || slices.Equal(names, again) {
			return
		}
		isCopied := func(name string) bool { return name != "tables.list" && slices.Contains(names, name) }
		c.entries(at, slices.DeleteFunc(slices.Clone(again), isCopied))
		names = again
	}
}

// entries copies some names, and hands a subfolder to another goroutine if one is free. It does not do so with files,
// since the kernel creates only one name at a time in each folder.
func (c *Copier) entries(at place, names []string) {
	if c.files.Add(int64(len(names))) > safefs.MaxNames {
		c.fail(fmt.Errorf("the project has %w", safefs.ErrTooMany))
	}
	var subfolders sync.WaitGroup
	defer subfolders.Wait()
	for _, name := range names {
		if c.ctx.Err() != nil {
			return
		}
		var st unix.Stat_t
		if unix.Fstatat(at.from, name, &st, unix.AT_SYMLINK_NOFOLLOW) != nil {
			st.Mode = 0 // entry tries again, and reports the error
		}
		if st.Mode&unix.S_IFMT == unix.S_IFDIR {
			select {
			case c.workers <- struct{}{}:
				subfolders.Go(func() { c.entry(at, name, &st); <-c.workers })
				continue
			default:
			}
		}
		c.entry(at, name, &st)
	}
}

// A leftOut is the error for a name that cannot be copied because of what or where it is.
type leftOut struct{ tree.Reason }

func (l leftOut) Error() string { return l.String() }

// entry copies one name, or notes why it is left out.
func (c *Copier) entry(at place, name string, st *unix.Stat_t) {
	err := project.ErrChanged
	if st.Mode != 0 {
		err = c.byKind(at, name, st)
	}
	for try := 1; try < record.MaxTries && record.ReasonFor(err) == tree.Unsteady; try++ {
		if err = unix.Fstatat(at.from, name, st, unix.AT_SYMLINK_NOFOLLOW); err == nil {
			err = c.byKind(at, name, st)
		}
	}
	if err == nil && name != ".git" || errors.Is(err, unix.ENOENT) {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	unfit, _ := errors.AsType[leftOut](err)
	switch path, reason := tree.Join(at.path, name), cmp.Or(unfit.Reason, record.ReasonFor(err)); {
	case err == nil:
		c.DotGits = append(c.DotGits, path)
	case reason != 0:
		c.LeftOut = append(c.LeftOut, tree.Omission{Path: path, Reason: reason})
	default:
		c.fail(fmt.Errorf("%q: %w", path, err))
	}
}

func (c *Copier) byKind(at place, name string, st *unix.Stat_t) (err error) {
	switch tree.Kind(st.Mode & unix.S_IFMT) {
	case tree.File:
		err = c.file(at, name, st)
	case tree.Folder:
		err = c.folder(at, name, st)
	case tree.Link:
		var target string
		if target, err = safefs.Readlink(at.from, name); errors.Is(err, unix.EINVAL) {
			return project.ErrChanged
		} else if err == nil {
			err = unix.Symlinkat(target, at.to, name)
		}
	case tree.FIFO:
		err = unix.Mkfifoat(at.to, name, st.Mode&0o777)
	default:
		return leftOut{tree.Special}
	}
	if err != nil {
		return err
	}
	// The copy keeps the times, or build tools would rebuild everything.
	return unix.UtimesNanoAt(at.to, name, []unix.Timespec{st.Atim, st.Mtim}, unix.AT_SYMLINK_NOFOLLOW)
}

func (c *Copier) folder(parent place, name string, st *unix.Stat_t) (err error) {
	at := place{path: tree.Join(parent.path, name), depth: parent.depth + 1, origin: parent.origin}
	if at.depth >= tree.MaxDepth {
		return leftOut{tree.TooDeep}
	}
	if at.from, err = safefs.Open(parent.from, name, safefs.ForListing); err != nil {
		return err
	}
	defer unix.Close(at.from)
	names, err := safefs.List(at.from)
	if err != nil {
		return err
	}
	if err := unix.Mkdirat(parent.to, name, 0o700); err != nil && !errors.Is(err, unix.EEXIST) {
		return err
	}
	if at.to, err = safefs.Open(parent.to, name, safefs.ForListing); err != nil {
		return err
	}
	defer unix.Close(at.to)
	c.fill(at, names)
	return c.setAccess(at.to, st)
}

func (c *Copier) setAccess(fd int, st *unix.Stat_t) error {
	mode := st.Mode & 0o7777
	if st.Mode&unix.S_IFMT == unix.S_IFREG {
		mode &^= unix.S_ISUID | unix.S_ISGID // the copy may have another owner
	}
	if c.asRoot && st.Uid+st.Gid != 0 {
		_ = unix.Fchown(fd, int(st.Uid), int(st.Gid)) // the root of a user namespace may not
	}
	return unix.Fchmod(fd, mode)
}
