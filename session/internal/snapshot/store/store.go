// Package store keeps a project's sessions, trees and content on disk, and drops old ones. No other package knows
// the format, which docs/formats.md describes. The state folder is trusted, but may be damaged.
package store

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/state"
)

const (
	formatVersion = 3
	formatPrefix  = "nsbox snapshots "
)

// A Store holds one project's snapshots.
type Store struct {
	Options
	project    *project.Project
	state, dir string

	last   atomic.Pointer[storedTree] // the start of the session that was begun last, or else the first that was read, until Forget
	other  atomic.Pointer[storedTree] // the tree that was read most recently besides, which an undo needs several times
	listed atomic.Pointer[[]*pack]
}

// New names the store of a project. It writes nothing.
func New(stateDir string, p *project.Project, opts Options) *Store {
	key := sha256.Sum256([]byte(state.Key(stateDir, p.Path)))
	return &Store{Options: opts, project: p, state: stateDir, dir: filepath.Join(stateDir, "snapshots", hex.EncodeToString(key[:16]))}
}

// Projects lists the projects that have a store, whether or not they still exist.
// An error about one store comes with the others' paths.
func Projects(stateDir string) ([]string, error) {
	root := filepath.Join(stateDir, "snapshots")
	names, err := readNames(root)
	var projects []string
	for _, name := range names {
		project, _, formatErr := readFormat(filepath.Join(root, name))
		if formatErr == nil {
			projects = append(projects, state.PathOf(stateDir, project))
		} else if !errors.Is(formatErr, fs.ErrNotExist) {
			err = cmp.Or(err, formatErr)
		}
	}
	return projects, err
}

// Dir returns the store's folder.
func (s *Store) Dir() string { return s.dir }

func (s *Store) path(name string) string { return s.dir + "/" + name }

// readFormat checks the version of the store in dir, and returns its project and that version.
func readFormat(dir string) (string, int, error) {
	data, err := os.ReadFile(dir + "/format")
	if err != nil {
		return "", 0, err
	}
	first, project, _ := strings.Cut(string(data), "\n")
	number, ours := strings.CutPrefix(first, formatPrefix)
	version, err := strconv.Atoi(number)
	if !ours || err != nil || version < 1 {
		return "", 0, hint.Errorf("the snapshot store %q has a damaged format file", dir).Hint("move that folder away to begin a new store")
	}
	if version > formatVersion {
		return "", 0, hint.Errorf("the snapshot store %q has format %d, and this nsbox reads format %d", dir, version, formatVersion).Hint("upgrade nsbox")
	}
	return strings.TrimSuffix(project, "\n"), version, nil
}

// layOut makes a store of this format from nothing, or from an older one, whose files are read where they are. The format
// file comes last and in one step, so it vouches for the rest. The caller holds the lock.
func (s *Store) layOut() error {
	for _, name := range folders {
		if err := os.MkdirAll(s.path(name), 0o700); err != nil {
			return err
		}
	}
	if err := s.replace("format", fmt.Sprintf("%s%d\n%s\n", formatPrefix, formatVersion, state.Key(s.state, s.project.Path))); err != nil {
		return err
	}
	return syncPaths(s.dir, filepath.Dir(s.dir), s.state)
}

func (s *Store) replace(name, text string) error {
	dir, err := open(s.dir, safefs.AsFolder)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return safefs.PathError("write", s.path(name), safefs.Replace(dir, name, []byte(text), safefs.Attributes{Durable: true}))
}

// SyncGitDir records that the project is a git directory, or learns it. The
// content cannot tell, because a box could make any project look like one.
func (s *Store) SyncGitDir() error {
	if _, err := os.Stat(s.path("git-directory")); err == nil || !s.project.GitDir {
		s.project.GitDir = err == nil
		return nil
	}
	return os.WriteFile(s.path("git-directory"), nil, 0o600)
}

// open follows links, since a user may have moved any part of the store to another disk.
// Unlike os.Open it does not try to poll the file, which costs five more system calls.
func open(path string, flags int) (int, error) {
	fd, err := safefs.OpenTrusted(path, flags)
	return fd, safefs.PathError("open", path, err)
}

func openFile(path string, flags int) (*os.File, error) {
	fd, err := open(path, flags)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

// readNames lists a folder, in order. A missing one is empty.
func readNames(dir string) ([]string, error) {
	fd, err := open(dir, unix.O_RDONLY|unix.O_DIRECTORY)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	return safefs.List(fd)
}

func syncPaths(paths ...string) error {
	for _, path := range paths {
		f, err := openFile(path, unix.O_RDONLY)
		if err != nil {
			return err
		}
		if err := cmp.Or(f.Sync(), f.Close()); err != nil {
			return err
		}
	}
	return nil
}
