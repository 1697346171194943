// Package store keeps a project's sessions, trees and content on disk, and drops old ones. No other package knows
// the format, which docs/undo.md describes. The state folder is trusted, but may be damaged.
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

	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
)

const (
	formatVersion = 1
	formatPrefix  = "nsbox snapshots "
)

// Limits say how much history a store keeps.
type Limits struct {
	KeepSessions int
	KeepSize     int64 // bytes beyond what the protected sessions need
}

// A Store holds one project's snapshots.
type Store struct {
	project    *project.Project
	state, dir string
	limits     Limits
	last       atomic.Pointer[storedTree] // the start of the session that was begun last, until it ends
}

// New names the store of a project. It touches no file.
func New(state string, p *project.Project, limits Limits) *Store {
	key := sha256.Sum256([]byte(p.Path))
	return &Store{project: p, state: state, dir: filepath.Join(state, "snapshots", hex.EncodeToString(key[:16])), limits: limits}
}

// Projects lists the projects that have a store, whether or not they still exist.
// An error about one store comes with the others' paths.
func Projects(state string) ([]string, error) {
	root := filepath.Join(state, "snapshots")
	names, err := readNames(root)
	var projects []string
	for _, name := range names {
		project, formatErr := readFormat(filepath.Join(root, name))
		if formatErr == nil {
			projects = append(projects, project)
		} else if !errors.Is(formatErr, fs.ErrNotExist) {
			err = cmp.Or(err, formatErr)
		}
	}
	return projects, err
}

// Dir returns the store's folder.
func (s *Store) Dir() string { return s.dir }

func (s *Store) path(name string) string { return s.dir + "/" + name }

// readFormat checks the version of the store in dir, and returns its project.
func readFormat(dir string) (string, error) {
	data, err := os.ReadFile(dir + "/format")
	if err != nil {
		return "", err
	}
	first, project, _ := strings.Cut(string(data), "\n")
	number, ours := strings.CutPrefix(first, formatPrefix)
	version, err := strconv.Atoi(number)
	if !ours || err != nil || version < 1 {
		return "", hint.Errorf("the snapshot store %q has a damaged format file", dir).Hint("move that folder away to begin a new store")
	}
	if version > formatVersion {
		return "", hint.Errorf("the snapshot store %q has format %d, and this nsbox reads format %d", dir, version, formatVersion).Hint("upgrade nsbox")
	}
	return strings.TrimSuffix(project, "\n"), nil
}

// create lays the store out. The format file comes last, so it vouches for the rest. The caller holds the lock.
func (s *Store) create() error {
	for _, name := range []string{"objects", "sessions"} {
		if err := os.MkdirAll(s.path(name), 0o700); err != nil {
			return err
		}
	}
	text := fmt.Appendf(nil, "%s%d\n%s\n", formatPrefix, formatVersion, s.project.Path)
	dir, err := open(s.dir, safefs.AsFolder)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	if err := safefs.Replace(dir, "format", text, safefs.Attributes{Durable: true}); err != nil {
		return safefs.PathError("write", s.path("format"), err)
	}
	return syncPaths(s.dir, filepath.Dir(s.dir), s.state)
}

// How long to wait for another writer. That may have been stopped with Ctrl-Z.
const (
	noWait   = 0
	patience = 10 * time.Second
	forever  = 1<<63 - 1
)

// ErrLocked means that another process kept the store to itself for too long.
var ErrLocked = errors.New("another nsbox is writing this project's snapshots, and may be stopped")

// lock makes the caller the store's only writer, and creates the store if there is none.
func (s *Store) lock(ctx context.Context, wait time.Duration) (unlock func(), err error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, err
	}
	fd, err := open(s.path("lock"), unix.O_RDWR|unix.O_CREAT)
	if err != nil {
		return nil, err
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
		_, err = readFormat(s.dir)
	}
	if errors.Is(err, fs.ErrNotExist) {
		err = s.create()
	}
	if err != nil {
		safefs.Release(fd)
		return nil, err
	}
	return func() { safefs.Release(fd) }, nil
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
