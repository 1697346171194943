package repo

import (
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// Limits on what is read from a repository.
const (
	maxFile      = 4 << 20   // a config file, a hook or a pointer
	maxIndex     = 256 << 20 // an index
	maxGitlinks  = 100_000   // nested repositories in one index
	maxPath      = 3072      // leaves room below PATH_MAX for the names in a git directory
	maxWorktrees = 2000      // each takes a mount and a descriptor
)

// dir is an open folder. Working through it, a name that a box swaps for a
// link cannot lead anywhere else.
type dir struct {
	fd   int
	path string
}

func openDir(path string) (dir, error) {
	fd, err := safefs.Open(safefs.Cwd, path, safefs.ForListing)
	if err != nil {
		return dir{}, pathError("open", path, err)
	}
	return dir{fd, filepath.Clean(path)}, nil
}

// pathError is safefs.PathError with the path in quotes, since a box chose it.
func pathError(op, path string, err error) error {
	return fmt.Errorf("%s %q: %w", op, path, err)
}

func (d dir) close() { _ = unix.Close(d.fd) }

func (d dir) join(name string) string {
	if d.path == "/" {
		return "/" + name
	}
	return d.path + "/" + name
}

func (d dir) stat(name string) (st unix.Stat_t, err error) {
	err = unix.Fstatat(d.fd, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	return st, err
}

func (d dir) has(name string) bool {
	_, err := d.stat(name)
	return !safefs.Missing(err)
}

func (d dir) isFolder(name string) bool {
	st, err := d.stat(name)
	return err == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR
}

// list returns the sorted names in the folder. It works once per dir.
func (d dir) list() ([]string, error) {
	names, err := safefs.List(d.fd)
	if err != nil && !safefs.Missing(err) {
		return nil, pathError("list", d.path, err)
	}
	return names, nil
}
