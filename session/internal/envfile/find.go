package envfile

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// IsName reports whether a file of that name is an env file or a tool's file of logins, or an editor's backup of one.
func IsName(name string) bool {
	name = strings.Trim(name, "#~")
	for _, stem := range []string{".env", scriptName, ".flaskenv", ".dev.vars"} {
		if rest, ok := strings.CutPrefix(name, stem); ok && (rest == "" || strings.ContainsAny(rest[:1], ".-_ ")) {
			return true
		}
	}
	_, hasLogins := loginFiles[name]
	return hasLogins || name == LocalSettings || strings.HasSuffix(name, ".env")
}

// LocalSettings is the file in which agents keep what is one user's own in a project, variables included.
// [Read] cannot mask it.
const LocalSettings = "settings.local.json"

// IsTemplate reports whether an env file's name says that it is meant to be committed.
func IsTemplate(path string) bool {
	words := strings.FieldsFunc(filepath.Base(path), func(r rune) bool { return strings.ContainsRune(".-_", r) })
	words = slices.DeleteFunc(words, func(word string) bool { return word == "env" })
	return len(words) > 0 && slices.Contains([]string{"example", "sample", "template", "dist"}, words[len(words)-1])
}

// Reach says how far [Find] looks.
type Reach uint8

// The values of [Reach].
const (
	TopTwo     Reach = iota // the folder, and those directly in it
	AnyDepth                // all but .git, installed packages and caches
	Everywhere              // all
)

// The limits of a search.
const (
	MaxFiles = 10_000 // each takes a mount and a descriptor
	maxDepth = 512
	maxPath  = 2048 // this leaves room for the top's path within PATH_MAX
)

// Found is the result of a search, as sorted relative paths.
type Found struct {
	Files   []string // whatever has the name of an env file and is no folder
	Closed  []string // folders that could not be searched
	Folders []string // those that were, each with a slash at its end; the top is ""
}

// Find searches the folder at a path without links. It reads only the folders' lists
// of names, and follows no link. A file for which also, if set, is true counts as an env file too.
func Find(root string, reach Reach, also func(dir int, name string) bool) (Found, error) {
	// A worker that waits for the folders beneath its own keeps its place, so there are more of them than cores.
	s := search{reach: reach, also: also, workers: make(chan struct{}, min(4*runtime.GOMAXPROCS(0), 16))}
	s.folder(safefs.Cwd, root, "", 0)
	slices.Sort(s.found.Files)
	slices.Sort(s.found.Closed)
	slices.Sort(s.found.Folders)
	return s.found, s.err
}

// parallelAfter is the number of folders beyond which a search is worth more threads.
const parallelAfter = 100

type search struct {
	reach   Reach
	also    func(dir int, name string) bool
	workers chan struct{}

	mu    sync.Mutex
	found Found
	err   error
}

// note adds to the result. It reports whether the search goes on, and whether it is a large one.
func (s *search) note(more Found, err error) (goOn, isLarge bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.found.Files, s.found.Closed = append(s.found.Files, more.Files...), append(s.found.Closed, more.Closed...)
	s.found.Folders = append(s.found.Folders, more.Folders...)
	if len(s.found.Files) > MaxFiles {
		err = fmt.Errorf("it has more than %d of them", MaxFiles)
	}
	s.err = cmp.Or(s.err, err)
	return s.err == nil, len(s.found.Folders) > parallelAfter
}

// folder searches the folder name in parent. Prefix is its path from the top, with a slash at the end.
func (s *search) folder(parent int, name, prefix string, depth int) {
	fd, err := safefs.Open(parent, name+"/.", safefs.ForListing) // the "." also needs the right to search it
	switch {
	case errors.Is(err, unix.EMFILE), errors.Is(err, unix.ENFILE), errors.Is(err, unix.ENOMEM):
		s.note(Found{}, err)
	case errors.Is(err, unix.EACCES) && depth > 0:
		s.note(Found{Closed: []string{strings.TrimSuffix(prefix, "/")}}, nil)
	}
	if err != nil { // any other error means that it is gone, or a dead mount, for the box too
		return
	}
	dir := os.NewFile(uintptr(fd), name)
	defer dir.Close()
	files, folders, isTagged := s.list(dir, prefix)
	// The tag alone will not do, since a box can put one in any folder.
	isCache := isTagged && (name == "target" || strings.HasSuffix(name, "cache"))
	tooDeep := depth == maxDepth || len(prefix) > maxPath
	if tooDeep && s.reach == Everywhere {
		err = fmt.Errorf("the folders in %q nest too deep", prefix[:strings.IndexByte(prefix, '/')])
	}
	goOn, isLarge := s.note(Found{Files: files, Folders: []string{prefix}}, err)
	if !goOn || tooDeep || depth == 1 && s.reach == TopTwo || depth > 0 && isCache && s.reach != Everywhere {
		return
	}
	var others sync.WaitGroup
	defer others.Wait()
	workers := s.workers
	if !isLarge && len(folders) < parallelAfter {
		workers = nil
	}
	for _, name := range folders {
		if s.reach != Everywhere && (name == ".git" || name == "node_modules" || name == "site-packages") {
			continue
		}
		select {
		case workers <- struct{}{}:
			others.Go(func() { s.folder(fd, name, prefix+name+"/", depth+1); <-workers })
		default:
			s.folder(fd, name, prefix+name+"/", depth+1)
		}
	}
}

// list returns the paths of the env files in a folder, the names of the folders in it, and whether it has a CACHEDIR.TAG.
func (s *search) list(dir *os.File, prefix string) (files, folders []string, isTagged bool) {
	const batchSize = 1024
	for more := true; more && len(files) <= MaxFiles; {
		entries, _ := dir.ReadDir(batchSize) // a short batch is the last
		more = len(entries) == batchSize
		for _, entry := range entries {
			switch name := entry.Name(); {
			case entry.IsDir():
				folders = append(folders, name)
			case IsName(name), s.also != nil && s.also(int(dir.Fd()), name):
				files = append(files, prefix+name)
			case name == "CACHEDIR.TAG":
				isTagged = true
			}
		}
	}
	return files, folders, isTagged
}
