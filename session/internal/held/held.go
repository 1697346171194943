// Package held keeps a box's changes to files that start by themselves, such as an agent's
// hooks or an editor's tasks, from the host until the user accepts them.
//
// This is repair, since no mount can protect a file that does not exist yet:
//
//  1. [Project.Begin] records those files, and keeps a copy of each. The boxes of a project share one record.
//  2. [Session.Review] compares the project with the record.
//  3. [Review.Hold] moves a change to the state folder, and puts the earlier version back.
//  4. [Project.Accept] moves the change into the project again.
//
// The kernel does not tell an ordinary user who wrote a file. So a change counts as the box's, unless it
// only checks out a commit of the user's (checkouts.go), or came while no process of the box ran (watch.go).
package held

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/sys/unix"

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
	Git hostgit.Lazy

	// handle is open while a session runs, so that the session finds the project even after a rename.
	handle *os.File
}

// Folder returns the folder in the state that has the project's record, its copies and its held changes.
func (p *Project) Folder() string { return p.file() }

func (p *Project) file(names ...string) string {
	return filepath.Join(p.State, "held", state.ProjectName(state.Key(p.State, p.Path)), filepath.Join(names...))
}

// A store is a project whose top folder is open, and whose record has been read.
type store struct {
	*Project
	files   *project.Project
	gitDirs func() []string // the project's git directory, and then the common one of a linked worktree
	root    int
	record  *record
	copyErr error // the first failure of keepCopy
	close   func()
}

// lock is [Project.read] for a caller that changes something. The project's other sessions wait until the store is closed.
func (p *Project) lock(ctx context.Context) (*store, error) {
	unlock, err := state.LockFolder(ctx, p.file())
	if err != nil {
		return nil, err
	}
	s, err := p.read()
	if err != nil {
		unlock()
		return nil, err
	}
	revoke := safefs.Grant(s.root, 0o500) // a box may have taken the permissions away to hide what it wrote
	s.close = func() { revoke(); unix.Close(s.root); unlock() }
	return s, nil
}

func (p *Project) read() (s *store, err error) {
	s = &store{Project: p, files: &project.Project{Path: p.Path}, close: func() { unix.Close(s.root) }}
	s.gitDirs = sync.OnceValue(s.files.GitDirs)
	if s.record, err = readRecord(p.file("record")); err != nil {
		return nil, err
	}
	var st unix.Stat_t
	if p.handle != nil && unix.Fstat(int(p.handle.Fd()), &st) == nil && st.Nlink > 0 {
		s.root, err = unix.FcntlInt(p.handle.Fd(), unix.F_DUPFD_CLOEXEC, 0)
	} else { // a box that can write the parent may have deleted the project and made it again
		s.root, err = s.files.Open()
	}
	return s, err
}

func (s *store) save() error { return state.WriteFile(s.file("record"), s.record.encode()) }

func (s *store) commonGitDir() string { return s.gitDirs()[len(s.gitDirs())-1] }

// keepCopy stores the user's version of a held file under its hash.
// A caller may ignore copyErr, since [Review.Hold] reports a copy that is missing.
func (s *store) keepCopy(hash string, data []byte) {
	path := s.file("copies", hash)
	if info, err := os.Lstat(path); err != nil || info.Size() != int64(len(data)) {
		s.copyErr = cmp.Or(s.copyErr, state.WriteFile(path, data))
	}
}

// copyOf returns the content of a file in the record, unless its copy is missing or damaged.
func (s *store) copyOf(e entry) (data []byte, ok bool) {
	if !e.isHashed() {
		return nil, false
	}
	data, err := state.ReadFile(s.file("copies", e.data), unix.O_NOFOLLOW, maxFile)
	return data, err == nil && hashOf(data) == e.data
}

// dropCopies removes the copies that an earlier record needed, and the present one does not.
func (s *store) dropCopies(earlier entries) {
	needed := map[string]bool{}
	for _, e := range s.record.entries {
		needed[e.data] = true
	}
	for _, e := range earlier {
		if e.isHashed() && !needed[e.data] {
			_ = os.Remove(s.file("copies", e.data)) // it only takes room
		}
	}
}
