package held

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
)

// Options say which files a session holds.
type Options struct {
	Globs  []string // these are held besides the common list
	Deep   bool     // search at any depth, and not only in the top two levels and in new folders
	AnyGit bool     // the box may do as it likes in git directories
	Only   []string // if set, the IDs of the only changes to hold
	Getenv func(string) string

	// Guarded are the git directories that the box cannot write, so that a change there is the user's.
	Guarded []string
	// Moves, if set, returns the refs that boxes have moved in a git directory since a time,
	// and whether that list is known to be complete.
	Moves func(gitDir string, since time.Time) (moves []event.Event, complete bool)
}

// enters reports whether the session searches an ordinary folder.
func (o Options) enters(folder string) bool { return o.Deep || !strings.Contains(folder, "/") }

// A Session is a time in which a box can write the project.
type Session struct {
	project *Project
	options Options
	marker  string  // empty for the result of [Project.Killed]
	locked  int     // the descriptor that locks it
	began   int64   // in nanoseconds; a file that the session writes has no earlier ctime
	atStart entries // the project at the start, if another box may have changed it by then
}

// Begin starts a session. Unless another box may have changed the files, it records them as the user's.
func (p *Project) Begin(ctx context.Context, options Options) (*Session, error) {
	store, err := p.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer store.close()
	s := &Session{project: p, options: options, began: time.Now().Add(-fineTick).UnixNano()}
	others := p.readMarkers()
	if others.count() == 0 {
		err = recordAll(store, options)
	} else {
		s.atStart, err = extendRecord(store, options)
	}
	if err != nil {
		return nil, err
	}
	s.marker = cmp.Or(others.free, p.file(markerPrefix+safefs.RandomName()))
	if s.locked, err = takeMarker(s.marker); err != nil {
		return nil, err
	}
	if fd, err := unix.FcntlInt(uintptr(store.root), unix.F_DUPFD_CLOEXEC, 0); err == nil { // without it, the path will do
		p.handle = os.NewFile(uintptr(fd), p.Path)
	}
	return s, nil
}

// recordAll makes a new record, in which all that is in the project counts as the user's own.
func recordAll(s *store, options Options) error {
	old := s.record
	r := &record{
		rules: []string{hashOf([]byte(project.CommonList + strings.Join(options.Globs, "\x00")))},
		salt:  old.salt,
		globs: options.Globs,
		paths: slices.DeleteFunc(s.files.Inside(s.files.NamedByGit(options.Getenv)), func(path string) bool { return path == "." }),
	}
	if s.record = r; r.salt == nil {
		r.salt = []string{rand.Text()}
	}
	if unix.Faccessat(s.root, ".git", unix.F_OK, 0) == nil {
		r.skipped = append(s.files.Inside(s.gitDirs()), ".git")
		if inode := inodeOf(s.root, ".git"); inode != "" {
			r.inodes = []string{inode, inodeOf(s.root, ".")}
		}
		r.noteUsersCommits(old, s.gitDirs())
	}
	if options.AnyGit {
		r.skipped = append(r.skipped, anyGitDir)
	}
	scanner := newScanner(s, nil, options.enters)
	if slices.Equal(old.rules, r.rules) { // under other rules, other names in a folder matter
		scanner.cache = old.entries
	}
	scanner.keep, scanner.holdTargets = s.keepCopy, true
	r.entries = scanner.scan(s.root)
	for path, e := range r.entries {
		if e.marks&tooLarge != 0 && e.class == project.Held {
			return hint.Errorf("%q has more than %d files, or lies too deep, so a box's changes to it could not be held", path, maxEntries).
				Hint("move what no tool needs out of it")
		}
	}
	if s.copyErr != nil || r.equal(old) {
		return s.copyErr
	}
	if err := s.save(); err != nil {
		return err
	}
	s.dropCopies(old.entries)
	return nil
}

// extendRecord adds to the record only the folders that the other sessions do not search. It returns its scan.
func extendRecord(s *store, options Options) (entries, error) {
	old := maps.Clone(s.record.entries)
	scanner := newScanner(s, old, func(folder string) bool { return options.enters(folder) || old.searched(folder) })
	scanner.keep = s.keepCopy
	now := scanner.scan(s.root)
	for path, e := range now {
		if !old.searched(path) {
			s.record.entries[path] = e
		}
	}
	if s.copyErr != nil || maps.Equal(old, s.record.entries) {
		return now, s.copyErr
	}
	return now, s.save()
}

// Killed returns a session that stands for all those whose nsbox was killed, or nil if there are none.
func (p *Project) Killed() *Session {
	if len(p.readMarkers().killed) == 0 {
		return nil
	}
	return &Session{project: p}
}

// Abandon leaves a session that could not be reviewed to the next command, as a kill would.
func (s *Session) Abandon() {
	if s.marker != "" {
		_ = setAlive(s.marker, time.Now()) // after a failure, the time of the last poll counts
		s.release()
	}
}

func (s *Session) release() {
	safefs.Release(s.locked)
	s.project.handle.Close()
}

// end frees the session's marker, or else those of the killed sessions that it stands for.
func (s *Session) end(markers []string) (err error) {
	if s.marker != "" {
		markers = []string{s.marker}
		defer s.release()
	}
	for _, marker := range markers {
		err = errors.Join(err, os.Truncate(marker, 0))
	}
	return err
}
