// Package held keeps a box's changes to files that start by themselves, such as an agent's
// hooks or an editor's tasks, from the host until the user accepts them.
//
// This is repair. [Project.Begin] records those files, [Session.Review] finds what has
// changed, and [Review.Hold] moves a change to the state folder and puts the earlier
// version back. [Project.Accept] reverses that. The boxes of a project share one record.
//
// The kernel does not tell an ordinary user who wrote a file. So a change counts as the
// box's, unless it only checks out a commit that the user had, or came while no process
// of the box ran.
package held

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/state"
)

// Project is a project's held files. Any number of processes can use it at once.
type Project struct {
	State string
	Path  string // a real path

	// Git returns the host's git. It is called only if something has changed.
	Git func() (*hostgit.Git, error)

	folder *os.File // the project as a session found it, wherever it is now
}

// Options say what a session looks after.
type Options struct {
	Globs  []string // held besides the common list
	Deep   bool     // look at any depth, and not only in the top two levels and in new folders
	AnyGit bool     // the box may do as it likes in git directories
	Only   []string // if set, the IDs of the only changes to hold
	Getenv func(string) string

	// Guarded are the git directories that the box cannot write, so that a change there is the user's.
	Guarded []string
	// Moves, if set, returns the refs that boxes have moved in a git directory, and whether those are all since a time.
	Moves func(gitDir string, since time.Time) (moves []event.Event, complete bool)
}

// A Session is a time in which a box can write the project.
type Session struct {
	project *Project
	marker  *os.File // locked while the session lasts; nil for one that was killed
	began   int64    // as a ctime
	atStart entries  // what it found, if that was not the user's but another box's
	options Options
	diedBy  int64 // if it was killed, a time by which the box was dead
}

const markerPrefix = "session-"

// Folder returns where the state folder has all that is kept for the project.
func (p *Project) Folder() string { return p.file() }

func (p *Project) file(names ...string) string {
	return filepath.Join(p.State, "held", state.ProjectName(state.Key(p.State, p.Path)), filepath.Join(names...))
}

// An opened is a project with its record.
type opened struct {
	*Project
	root   int
	record *record
	close  func()
}

func (p *Project) open(ctx context.Context) (*opened, error) {
	unlock, err := state.LockFolder(ctx, p.file())
	if err != nil {
		return nil, err
	}
	o, err := p.read()
	if err != nil {
		unlock()
		return nil, err
	}
	revoke := safefs.Grant(o.root, 0o500) // a box may have closed it to hide what it wrote
	o.close = func() { revoke(); unix.Close(o.root); unlock() }
	return o, nil
}

// read is open for one who saves nothing, and closes the root.
func (p *Project) read() (o *opened, err error) {
	o = &opened{Project: p}
	if o.record, err = readRecord(p.file("record")); err == nil {
		o.root, err = p.openFolder()
	}
	return o, err
}

func (p *Project) openFolder() (int, error) {
	var st unix.Stat_t
	if p.folder != nil && unix.Fstat(int(p.folder.Fd()), &st) == nil && st.Nlink > 0 {
		return unix.FcntlInt(p.folder.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	}
	return (&project.Project{Path: p.Path}).Open() // a box that can write the parent may have made it anew
}

func (o *opened) save() error { return state.WriteFile(o.file("record"), o.record.encode()) }

func (o *opened) scanner(cache entries, enter func(string) bool) *scanner {
	return &scanner{project: &project.Project{Path: o.Path}, record: o.record, risky: project.NewRisky(o.record.globs, nil), cache: cache, enter: enter}
}

// sessions returns how many sessions run, and the markers of those that were killed.
func (p *Project) sessions() (running int, killed []string) {
	names, _ := os.ReadDir(p.file()) // most folders have never had a box
	for _, name := range names {
		if !strings.HasPrefix(name.Name(), markerPrefix) {
			continue
		}
		if fd, err := safefs.OpenTrusted(p.file(name.Name()), safefs.ForReading); err == nil {
			if boxes.Held(fd) {
				running++
			} else {
				killed = append(killed, p.file(name.Name()))
			}
			safefs.Release(fd)
		}
	}
	return running, killed
}

// Begin records the files as they are now, unless another box may have changed them.
func (p *Project) Begin(ctx context.Context, options Options) (*Session, error) {
	o, err := p.open(ctx)
	if err != nil {
		return nil, err
	}
	defer o.close()
	s := &Session{project: p, options: options, began: time.Now().Add(-fineTick).UnixNano()}
	enter := func(folder string) bool { return options.Deep || !strings.Contains(folder, "/") }
	if running, killed := p.sessions(); running+len(killed) == 0 {
		err = o.renew(options, enter)
	} else {
		s.atStart, err = o.join(enter)
	}
	if err != nil {
		return nil, err
	}
	if s.marker, err = os.CreateTemp(p.file(), markerPrefix); err != nil {
		return nil, err
	}
	if fd, err := p.openFolder(); err == nil { // without it, the path will do
		p.folder = os.NewFile(uintptr(fd), p.Path)
	}
	return s, boxes.Hold(int(s.marker.Fd()))
}

// renew takes all that is in the project for the user's own.
func (o *opened) renew(options Options, enter func(string) bool) error {
	old, files := o.record, &project.Project{Path: o.Path}
	o.record = &record{list: []string{hashOf([]byte(project.CommonList + strings.Join(options.Globs, "\x00")))}, globs: options.Globs}
	if o.record.salt = old.salt; old.salt == nil {
		o.record.salt = []string{rand.Text()}
	}
	o.record.paths = slices.DeleteFunc(files.Inside(files.NamedByGit(options.Getenv)), func(path string) bool { return path == "." })
	gitDirs := files.GitDirs()
	if unix.Faccessat(o.root, ".git", unix.F_OK, 0) == nil {
		o.record.skipped = append(files.Inside(gitDirs), ".git")
		if inode := o.inodeOf(".git"); inode != "" {
			o.record.git = []string{inode, o.inodeOf(".")}
		}
		o.record.noteCommits(old, gitDirs)
	}
	if options.AnyGit {
		o.record.skipped = append(o.record.skipped, anyGitDir)
	}
	cache := old.entries
	if !slices.Equal(old.list, o.record.list) {
		cache = nil
	}
	copies := copies{Project: o.Project}
	scanner := o.scanner(cache, enter)
	scanner.keep, scanner.follow = copies.add, true
	o.record.entries = scanner.scan(o.root)
	for path, e := range o.record.entries {
		if e.marks&crowded != 0 && e.class == project.Held {
			return hint.Errorf("%q has more than %d files, or lies too deep, so a box's changes to it could not be held", path, maxEntries).
				Hint("move what no tool needs out of it")
		}
	}
	if copies.err != nil || o.record.equal(old) {
		return copies.err
	}
	if err := o.save(); err != nil {
		return err
	}
	copies.prune(old.entries, o.record.entries)
	return nil
}

func (r *record) equal(other *record) bool {
	return maps.Equal(r.entries, other.entries) &&
		slices.EqualFunc(r.lists(), other.lists(), func(a, b namedList) bool { return slices.Equal(*a.items, *b.items) })
}

// join adds to the record only the folders in which the other sessions do not look.
func (o *opened) join(enter func(string) bool) (entries, error) {
	copies, old := copies{Project: o.Project}, maps.Clone(o.record.entries)
	scanner := o.scanner(old, func(folder string) bool { return enter(folder) || old.cover(folder) })
	scanner.keep = copies.add
	now := scanner.scan(o.root)
	for path, e := range now {
		if !old.cover(path) {
			o.record.entries[path] = e
		}
	}
	if copies.err != nil || maps.Equal(old, o.record.entries) {
		return now, copies.err
	}
	return now, o.save()
}

// Killed returns a session that stands for those whose nsbox was killed, or nil if there are none.
func (p *Project) Killed() *Session {
	running, killed := p.sessions()
	if len(killed) == 0 {
		return nil
	}
	s := &Session{project: p}
	for _, marker := range killed {
		if info, err := os.Stat(marker); err == nil && running == 0 {
			s.diedBy = max(s.diedBy, info.ModTime().Add(maxDelay).UnixNano())
		}
	}
	return s
}

// Abandon leaves a session that could not be reviewed to the next command, as a kill would.
func (s *Session) Abandon() {
	if s.marker != nil {
		s.promiseLife(0)
		s.marker.Close()
		s.project.folder.Close()
	}
}

// End ends the session that was reviewed. Call it once its changes are held or accepted.
func (r *Review) End() error {
	var err error
	if r.record.noteForeignCommits(r.Path) || r.unsaved {
		err = r.save()
	}
	markers := r.killed
	if marker := r.session.marker; marker != nil {
		markers = []string{marker.Name()}
		defer marker.Close()
		defer r.folder.Close()
	}
	for _, marker := range markers {
		err = errors.Join(err, os.Remove(marker))
	}
	return err
}

// copies has the user's versions of held files, by hash.
type copies struct {
	*Project
	err error // the first failure to add one
}

func (c *copies) add(hash string, data []byte) {
	path := c.file("copies", hash)
	if info, err := os.Lstat(path); c.err == nil && (err != nil || info.Size() != int64(len(data))) {
		c.err = state.WriteFile(path, data)
	}
}

func (c *copies) prune(old, now entries) {
	needed := map[string]bool{}
	for _, e := range now {
		needed[e.data] = true
	}
	for _, e := range old {
		if e.isHashed() && !needed[e.data] {
			_ = os.Remove(c.file("copies", e.data)) // it only takes room
		}
	}
}

// copyOf returns the content of a file in the record, if there is a sound copy.
func (p *Project) copyOf(e entry) (data []byte, ok bool) {
	if !e.isHashed() {
		return nil, false
	}
	data, err := state.ReadFile(p.file("copies", e.data), unix.O_NOFOLLOW, maxFile)
	return data, err == nil && hashOf(data) == e.data
}
