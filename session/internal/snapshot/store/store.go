// Package store keeps a project's sessions, trees and content on disk, and drops old ones. No other package knows
// the format, which docs/formats.md describes. The state folder is trusted, but may be damaged.
package store

import (
	"cmp"
	"context"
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
	"time"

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

	trees  treeCache
	listed atomic.Pointer[[]*pack] // the last listing of packs/, or nil
}

// New names the store of a project. It writes nothing.
func New(stateDir string, p *project.Project, opts Options) *Store {
	key := sha256.Sum256([]byte(state.Key(stateDir, p.Path)))
	s := &Store{Options: opts, project: p, state: stateDir, dir: filepath.Join(stateDir, "snapshots", hex.EncodeToString(key[:16]))}
	s.Forget() // this makes the empty cache
	return s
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

// layOut creates a store, or upgrades an older one, whose files stay where they are. It writes the format file last and
// atomically, so a store that has that file is complete. The caller holds the lock.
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

// SyncGitDir stores that the project is a git directory or, if the caller did not say so, reads whether it is. The
// content cannot decide this, because a box could make any project look like a git directory.
func (s *Store) SyncGitDir() error {
	if _, err := os.Stat(s.path("git-directory")); err == nil || !s.project.GitDir {
		s.project.GitDir = err == nil
		return nil
	}
	return os.WriteFile(s.path("git-directory"), nil, 0o600)
}

// These say how long to wait for another writer, which may have been stopped with Ctrl-Z.
const (
	noWait   = 0
	patience = 10 * time.Second
	forever  = 1<<63 - 1
)

// ErrLocked means that another process kept the store to itself for too long.
var ErrLocked = errors.New("another nsbox is writing this project's snapshots, and may be stopped")

// lock makes the caller the store's only writer, and returns its format, or 0 if it is not laid out yet.
func (s *Store) lock(ctx context.Context, wait time.Duration) (unlock func(), version int, err error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, 0, err
	}
	fd, err := open(s.path("lock"), unix.O_RDWR|unix.O_CREAT)
	if err != nil {
		return nil, 0, err
	}
	began := time.Now()
	err = safefs.Retry(ctx, func() error {
		err := unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB)
		if errors.Is(err, unix.EAGAIN) && time.Since(began) >= wait {
			return ErrLocked
		}
		return err
	})
	if err == nil {
		_, version, err = readFormat(s.dir)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		safefs.Release(fd)
		return nil, 0, err
	}
	return func() { safefs.Release(fd) }, version, nil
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
