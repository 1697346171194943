// Package snapshot records a project before a session, reports what changed, and takes it back.
//
// The project is hostile: it is reached only by descriptor, one name at a time, and no link in it is followed.
// The state folder is trusted, but may be damaged. docs/undo.md describes the store's format.
package snapshot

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
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hint"
)

// The defaults for Options.
const (
	DefaultKeepSessions = 20
	DefaultKeepSize     = 2 << 30
	DefaultMaxFileSize  = 100 << 20
)

const (
	formatVersion = 1
	formatPrefix  = "nsbox snapshots "
)

// Options tune a Store. A zero number means the default.
type Options struct {
	KeepSessions int   // sessions kept for the project
	KeepSize     int64 // bytes kept beyond what the protected sessions need
	MaxFileSize  int64 // larger files are left out

	// Risky adds files and folders that make a host tool run commands, such as the one that core.hooksPath names.
	// They are absolute or relative to the project. Those outside it are ignored.
	Risky []string

	// Shared lists, in the same way, what other worktrees use of the repository. Undo leaves their work there.
	Shared []string

	// GitDir says that the folder is no project, but the git directory of one. The store remembers that.
	GitDir bool

	// Progress is called five times a second, from another goroutine, once a walk has taken a second.
	// A last call has Done set. A quicker walk makes no call.
	Progress func(Progress)
}

// A Store holds one project's snapshots.
type Store struct {
	state, project, dir string
	opts                Options
}

// New names the store of the project, given by its real path, in nsbox's state folder. It touches no file.
func New(state, project string, opts Options) *Store {
	opts.KeepSessions = cmp.Or(opts.KeepSessions, DefaultKeepSessions)
	opts.KeepSize = cmp.Or(opts.KeepSize, DefaultKeepSize)
	opts.MaxFileSize = cmp.Or(opts.MaxFileSize, DefaultMaxFileSize)
	project = filepath.Clean(project)
	key := sha256.Sum256([]byte(project))
	return &Store{state, project, filepath.Join(state, "snapshots", hex.EncodeToString(key[:16])), opts}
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
	data, err := readFile(dir + "/format")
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
	text := fmt.Appendf(nil, "%s%d\n%s\n", formatPrefix, formatVersion, s.project)
	if err := os.WriteFile(s.path("new"), text, 0o600); err != nil {
		return err
	}
	if err := syncPaths(s.path("new")); err != nil {
		return err
	}
	if err := os.Rename(s.path("new"), s.path("format")); err != nil {
		return err
	}
	return syncPaths(s.dir, filepath.Dir(s.dir), s.state)
}

// lock makes the caller the store's only writer, and creates the store if there is none.
func (s *Store) lock(ctx context.Context) (unlock func(), err error) {
	fd, err := openCreating(s.path("lock"))
	if err != nil {
		return nil, err
	}
	err = waitFor(ctx, func() error { return unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) })
	if err == nil {
		if _, err = readFormat(s.dir); errors.Is(err, fs.ErrNotExist) {
			err = s.create()
		}
	}
	if err != nil {
		release(fd)
		return nil, err
	}
	return func() { release(fd) }, nil
}

// release unlocks before closing, because a child between fork and exec shares the lock.
func release(fd int) {
	_ = unix.Flock(fd, unix.LOCK_UN)
	unix.Close(fd)
}

// waitFor polls a lock, since a blocking call could not be cancelled. It tries once even if ctx is done.
func waitFor(ctx context.Context, try func() error) error {
	for {
		if err := try(); !errors.Is(err, unix.EAGAIN) {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(2 * time.Millisecond):
		}
	}
}
