// Package project opens the folder that is recorded, and knows what the paths in it mean to git and other host tools.
package project

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// ErrChanged means that a name no longer leads to what it led to a moment ago.
var ErrChanged = errors.New("it changed meanwhile")

// A Project is a folder that has snapshots.
type Project struct {
	Path   string // real and clean
	GitDir bool   // it is the git directory of a project that lies elsewhere
}

// Open refuses links, because a box in a parent folder could have put one in place of the project.
func (p *Project) Open() (int, error) {
	fd, err := safefs.Open(safefs.Cwd, p.Path, safefs.AsFolder)
	if err != nil {
		return -1, fmt.Errorf("cannot open the project %q: %w", p.Path, err)
	}
	return fd, nil
}

// OpenFile opens a regular file. It takes one name at a time, since a path may exceed PATH_MAX.
func OpenFile(root int, path string) (*os.File, error) {
	first, rest, deeper := strings.Cut(path, "/")
	if deeper {
		dir, err := safefs.Open(root, first, safefs.AsFolder)
		if err != nil {
			return nil, err
		}
		defer unix.Close(dir)
		return OpenFile(dir, rest)
	}
	fd, err := safefs.Open(root, first, safefs.ForReading)
	if err != nil {
		return nil, err
	}
	if _, err := StatAs(fd, tree.File); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), strconv.Quote(first)), nil
}

// ReadFile reads the start of a regular file.
func ReadFile(root int, path string, size int64) ([]byte, error) {
	f, err := OpenFile(root, path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, size))
}

// StatAs is fstat that gives ErrChanged if what was opened is of another kind.
func StatAs(fd int, kind tree.Kind) (st unix.Stat_t, err error) {
	err = unix.Fstat(fd, &st)
	if err == nil && tree.MetaOf(&st).Kind() != kind {
		err = ErrChanged
	}
	return st, err
}

// Relative turns a path that is absolute or relative to the project into a clean one inside it.
func (p *Project) Relative(path string) (string, bool) {
	if !filepath.IsAbs(path) {
		path = filepath.Join(p.Path, path)
	}
	path, err := filepath.Rel(p.Path, path)
	return path, err == nil && filepath.IsLocal(path)
}

// Inside returns those of the paths that are in the project, relative to it.
func (p *Project) Inside(all []string) (paths []string) {
	for _, path := range all {
		if path, ok := p.Relative(path); ok {
			paths = append(paths, path)
		}
	}
	return paths
}

// GitPath puts ".git/" before a path if the whole project is a git directory, so that the rules for .git apply to it.
func (p *Project) GitPath(path string) string {
	if p.GitDir {
		return filepath.Join(".git", path)
	}
	return path
}

// IsGitObject reports whether a path is a loose object or a file of a pack.
func IsGitObject(gitPath string) bool {
	dir := filepath.Dir(gitPath)
	name := filepath.Base(dir)
	return strings.HasSuffix(filepath.Dir(dir), "/objects") && (name == "pack" || len(name) == 2) && InGit(dir)
}

// InGit reports whether a path is, or is inside, a .git.
func InGit(path string) bool { return hasPart(path, ".git") }

// SplitGit cuts a path after its first ".git". The rest is "." for that folder or file itself.
func SplitGit(path string) (dir, rest string, ok bool) {
	i := strings.Index("/"+path+"/", "/.git/")
	if i < 0 {
		return "", "", false
	}
	dir = path[:i+len(".git")]
	return dir, filepath.Clean("." + path[len(dir):]), true
}

func hasPart(path, name string) bool { return strings.Contains("/"+path+"/", "/"+name+"/") }

// IsInstalled reports whether a path is among installed packages or git's objects. Tools make these files, and share
// them between projects by hard links.
func IsInstalled(path string) bool {
	return hasPart(path, "node_modules") || hasPart(path, "site-packages") || hasPart(path, ".venv") || IsGitObject(path)
}
