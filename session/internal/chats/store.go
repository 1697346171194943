// Package chats looks after what agents store for each project in a folder that
// they name after its path. The planner mounts that folder. This package does the
// rest: it finds out whether the agent gives another project the same name, and
// copies the chats of new worktrees and the backups, which no mount can cover.
//
// A chat is a file ID.jsonl that only grows, and names its folder in a member "cwd".
package chats

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

const maxFile = 256 << 20 // a chat or a backup that is copied

// Store is one agent's chats of one project.
type Store struct {
	Host, Box Side
	Project   string
	Name      func(dir string) string // what the agent calls the folder for dir
	Files     string                  // where the chats are in such a folder

	Mounted   []string // the working folders whose chats the box shares through a mount
	Contested []string // those with a [Store.Rival], whose chats stay in the sandbox home

	// Worktrees, if set, holds the worktrees that the agent makes. Their names
	// are not known at the start, so their chats are copied too.
	Worktrees string
}

// Side has the real host paths of an agent's files, in the real or the sandbox home.
type Side struct {
	Root    string // holds a folder for each working folder
	Backups string // if set, holds a folder for each chat, with files that never change
}

// CopyIn gives the sandbox home what is new on the host.
func (s *Store) CopyIn() error { return s.copy(s.Host, s.Box, time.Time{}) }

// CopyOut gives the host what the box has added to its chats since start.
func (s *Store) CopyOut(start time.Time) error { return s.copy(s.Box, s.Host, start) }

func (s *Store) copy(from, to Side, since time.Time) (err error) {
	own := map[string]bool{}
	for _, name := range s.worktreeFolders(from) {
		source, target := s.open(from.Root, name), s.open(to.Root, name)
		for _, id := range source.chats() {
			if st := source.stat(id + extension); !changedSince(&st, since) || !s.owns(source, name, id) {
				continue
			}
			own[id] = true
			if failed := copyChat(source, target, id); failed != nil && err == nil {
				err = safefs.PathError("copy", filepath.Join(source.path, id+extension), failed)
			}
		}
		source.close()
		target.close()
	}
	if err == nil && from.Backups != "" {
		err = s.copyBackups(from, to, own)
	}
	if err != nil {
		return hint.Errorf("a chat is not the same in the box and on the host: %w", err).Hint("nothing is lost: each side keeps what it has")
	}
	return nil
}

// worktreeFolders returns the names of the folders that may hold the chats of the agent's worktrees.
func (s *Store) worktreeFolders(from Side) (names []string) {
	if s.Worktrees == "" {
		return nil
	}
	root := openFolder(from.Root)
	defer root.close()
	prefix := s.Name(s.Worktrees + "/")
	for _, name := range root.list() {
		if strings.HasPrefix(name, prefix) && !s.isMounted(name) {
			names = append(names, name)
		}
	}
	return names
}

func (s *Store) isMounted(name string) bool {
	return slices.ContainsFunc(s.Mounted, func(dir string) bool { return s.Name(dir) == name })
}

// owns reports whether a chat in the folder with that name began in this project.
// A folder outside it can have a name that begins like those of its worktrees.
func (s *Store) owns(f *folder, name, id string) bool {
	cwd := f.cwd(id)
	return hostpath.Within(s.Project, cwd) && s.Name(cwd) == name
}

// copyChat only ever adds to a chat, so it cannot replace another project's.
func copyChat(from, to *folder, id string) error {
	name := id + extension
	if from.stat(name).Size <= to.stat(name).Size {
		return nil
	}
	longer, err := safefs.ReadFile(from.fd, name, maxFile)
	if err != nil {
		return err
	}
	if shorter, _ := safefs.ReadFile(to.fd, name, maxFile); !bytes.HasPrefix(longer.Data, shorter.Data) {
		return errors.New("it went on differently on each side")
	}
	return to.write(name, longer)
}

// changedSince allows for the coarse clock of file times.
func changedSince(st *unix.Stat_t, start time.Time) bool {
	return time.Unix(st.Mtim.Unix()).After(start.Add(-10 * time.Millisecond))
}

// Newest returns the ID of the chat that was written last, if that was after start.
func (s *Store) Newest(start time.Time) (newest string) {
	var latest int64
	search := func(f *folder) {
		defer f.close()
		for _, id := range f.chats() {
			if st := f.stat(id + extension); changedSince(&st, start) && st.Mtim.Nano() > latest {
				newest, latest = id, st.Mtim.Nano()
			}
		}
	}
	for _, dir := range s.Mounted {
		search(s.open(s.Host.Root, s.Name(dir)))
	}
	for _, dir := range s.Contested {
		search(s.open(s.Box.Root, s.Name(dir)))
	}
	for _, name := range s.worktreeFolders(s.Box) {
		search(s.open(s.Box.Root, name))
	}
	return newest
}
