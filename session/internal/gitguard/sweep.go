package gitguard

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// purpose says why a sweep runs.
type purpose uint8

const (
	recording purpose = iota // before the box: fill the baseline
	watching                 // beside the box: repair, but let git finish what it is doing
	finishing                // after the box: repair everything
	reporting                // for another session's baseline: change nothing
)

// sweep is one visit to every file that the host's git would obey. Recording
// and checking take the same route, so what one session leaves unchecked, the
// next does not take for the user's own.
type sweep struct {
	*record
	purpose  purpose
	report   *report
	indexes  *indexCache
	stop     *atomic.Bool
	anchors  anchors
	seen     *seen       // if set, it is filled
	outdated func() bool // when repairing: whether the baseline has changed since the sweep began
	deadline time.Time   // of all waits for git; see waitUntil
	moved    anchors     // read-only folders that were not at their paths when the sweep began

	gitDirs map[string]*gitDir // those visited
	trees   map[[2]string]bool // worktrees visited, alone and with a git directory
	checked map[string]bool    // if set, it gets the files looked at
	queue   []string           // worktrees, still to visit
	remotes []string           // local remotes, still to visit
	lenient bool               // files older than the session count as the user's
	err     error              // the first thing that could not be checked
}

func (s *sweep) run() error {
	s.gitDirs, s.trees = map[string]*gitDir{}, map[[2]string]bool{}
	s.worktree(s.project)
	s.drain()
	if s.gitDir != "" {
		s.index(s.gitDirAt(s.gitDir), s.project)
	}
	if s.above != "" {
		s.worktree(s.above)
	}
	s.drain()
	// A push runs the hooks of a local remote. One that the box names may be
	// the user's own, of which there is no baseline.
	s.lenient = true
	for i := 0; i < len(s.remotes); i++ {
		s.remote(s.remotes[i])
		s.drain()
	}
	return s.err
}

func (s *sweep) drain() {
	for ; len(s.queue) > 0; s.queue = s.queue[1:] {
		s.checkTree(s.queue[0])
	}
}

func (s *sweep) lstat(path string, st *unix.Stat_t) error {
	s.look(path)
	return s.anchors.lstat(path, st)
}

func (s *sweep) repairs() bool { return s.purpose == watching || s.purpose == finishing }

func (s *sweep) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// compare reads a name in d. Changed is true if the box could have written it and
// it differs from the baseline.
func (s *sweep) compare(d dir, name string) (now entry, changed bool) {
	path := d.join(name)
	now, err := d.read(name)
	if err != nil {
		s.fail(err)
		return entry{}, false
	}
	if s.seen != nil && now.kind != absent {
		s.look(path)
		if now.kind == file {
			s.seen.files[path] = now.data
		}
	}
	if !s.guards(path) {
		return now, false
	}
	if s.purpose == recording {
		if now.kind != absent {
			s.baseline[path] = now
		}
		return now, false
	}
	if s.checked != nil {
		s.checked[path] = true
	}
	before := s.baseline[path]
	if s.lenient && before.kind == absent && now.kind != absent {
		if st, err := d.stat(name); err == nil && changedBefore(&st, s.started) {
			return now, false
		}
	}
	if now.kind == absent && s.purpose == watching {
		return now, false // putting a file back would trip an rm -r that is under way
	}
	return now, now != before
}

// revertIfChanged reverts any change to a name, and returns what is there afterwards.
func (s *sweep) revertIfChanged(d dir, name, what string) entry {
	now, changed := s.compare(d, name)
	if changed {
		return s.revert(d, name, now, what)
	}
	return now
}

// open opens the folder that git would find at path, if there is one.
func (s *sweep) open(path string) (dir, bool) {
	if s.stop != nil && s.stop.Load() {
		return dir{}, false
	}
	s.look(strings.TrimRight(path, "/"))
	d, err := s.anchors.openDir(path)
	if errors.Is(err, unix.ELOOP) || errors.Is(err, unix.EACCES) {
		if path = s.resolve(path); path == "" {
			return dir{}, false
		}
		s.look(path)
		d, err = s.anchors.openDir(path)
	}
	d.path = filepath.Clean(path)
	if err != nil && !safefs.Missing(err) && s.guards(d.path) && s.purpose != recording {
		s.fail(err)
	}
	if err == nil && s.cameBack(d) {
		d.close()
		return dir{}, false
	}
	return d, err == nil
}

// cameBack reports whether d is a read-only folder that has returned during the
// sweep. It has no baseline, so all of the user's files in it would look planted.
func (s *sweep) cameBack(d dir) bool {
	if len(s.moved) == 0 || s.purpose != watching {
		return false
	}
	var st unix.Stat_t
	return unix.Fstat(d.fd, &st) == nil && slices.ContainsFunc(s.moved, func(moved anchor) bool { return moved.is(&st) })
}

// resolve follows the user's links in path. It removes a link that the box
// made, and reopens a folder that the box closed in order to hide something.
func (s *sweep) resolve(path string) string {
	real, steps := "/", 0
	for rest := path; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := filepath.Join(real, name)
		var st unix.Stat_t
		if s.anchors.lostParent(next) {
			real = next
			continue
		}
		if err := s.lstat(next, &st); err != nil {
			return next // opening it gives the reason
		}
		if st.Mode&unix.S_IFMT != unix.S_IFLNK {
			closed := st.Mode&0o500 != 0o500
			if closed && s.repairs() && s.guards(next) && s.anchors.grant(next, 0o500) {
				s.report.add(Finding{Path: s.anchors.current(next), What: "the folder was closed to its owner", Reverted: true})
			}
			real = next
			continue
		}
		fd, err := s.anchors.open(real, safefs.AsFolder)
		if err != nil {
			s.fail(pathError("open", real, err))
			return ""
		}
		parent := dir{fd, real}
		e := s.revertIfChanged(parent, name, "a link that would lead git elsewhere")
		parent.close()
		steps++
		if e.kind != link || steps > safefs.MaxLinks {
			return ""
		}
		rest = e.data + "/" + rest
		if rest[0] == '/' {
			real = "/"
		}
	}
	return real
}

// parent opens the folder that holds path, and returns the last name.
func (s *sweep) parent(path string) (d dir, name string, ok bool) {
	folder, name := filepath.Split(path)
	if name == "" || name == "." || name == ".." {
		return dir{}, "", false
	}
	d, ok = s.open(folder)
	return d, name, ok
}

// child opens a folder in d. Most are absent, which one short lookup tells.
func (s *sweep) child(d dir, name string) (dir, bool) {
	if !d.has(name) {
		return dir{}, false
	}
	if tooDeep(d.join(name)) && d.isFolder(name) && s.guards(d.join(name)) {
		s.reject(d, name, "folders nested too deep to check")
		return dir{}, false
	}
	return s.open(d.join(name))
}

func (s *sweep) list(d dir) []string {
	names, err := d.list()
	if err != nil {
		s.fail(err)
	}
	return names
}
