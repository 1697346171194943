package envfile

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// IsName reports whether a file of that name is an env file, or an editor's backup of one.
func IsName(name string) bool {
	return name == ".env" || name == ".env~" || strings.HasPrefix(name, ".env.")
}

// Reach says how far [Find] looks.
type Reach uint8

// The reaches.
const (
	TopTwo     Reach = iota // the folder, and those directly in it
	AnyDepth                // all but .git, node_modules, caches and virtual environments
	Everywhere              // all
)

// The limits of a search.
const (
	MaxFiles = 10_000 // each takes a mount and a descriptor
	maxDepth = 512
)

// Found is the result of a search, as sorted relative paths.
type Found struct {
	Files  []string // all but folders that has the name of an env file
	Closed []string // folders that could not be searched
}

// Find searches the folder at a path without links. It reads only the folders' lists
// of names, and follows no link.
func Find(root string, reach Reach) (Found, error) {
	s := search{reach: reach}
	err := s.folder(safefs.Cwd, root, "", 0)
	slices.Sort(s.Files)
	slices.Sort(s.Closed)
	return s.Found, err
}

type search struct {
	Found
	reach Reach
}

// folder searches name in parent. Its own path is prefix, which ends in a slash.
func (s *search) folder(parent int, name, prefix string, depth int) error {
	fd, err := safefs.Open(parent, name+"/.", safefs.ForListing) // the "." also needs the right to search it
	switch {
	case errors.Is(err, unix.EMFILE), errors.Is(err, unix.ENFILE), errors.Is(err, unix.ENOMEM):
		return err
	case errors.Is(err, unix.EACCES) && depth > 0:
		s.Closed = append(s.Closed, strings.TrimSuffix(prefix, "/"))
		return nil
	case err != nil:
		return nil //nolint:nilerr // it is gone, or a dead mount, for the box too
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close()
	folders, isCache := s.list(dir, prefix)
	switch {
	case len(s.Files) > MaxFiles:
		return fmt.Errorf("it has more than %d of them", MaxFiles)
	case depth == maxDepth && s.reach == Everywhere:
		return fmt.Errorf("folders nest more than %d deep", maxDepth)
	case depth == maxDepth, depth == 1 && s.reach == TopTwo, depth > 0 && isCache && s.reach != Everywhere:
		return nil
	}
	for _, name := range folders {
		if s.reach == Everywhere || name != ".git" && name != "node_modules" {
			if err := s.folder(fd, name, prefix+name+"/", depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}

// list notes the env files in a folder, and returns the folders in it.
func (s *search) list(dir *os.File, prefix string) (folders []string, isCache bool) {
	for len(s.Files) <= MaxFiles {
		entries, err := dir.ReadDir(1024)
		for _, entry := range entries {
			switch name := entry.Name(); {
			case entry.IsDir():
				folders = append(folders, name)
			case IsName(name):
				s.Files = append(s.Files, prefix+name)
			case name == "CACHEDIR.TAG" || name == "pyvenv.cfg":
				isCache = true
			}
		}
		if err != nil {
			break
		}
	}
	return folders, isCache
}
