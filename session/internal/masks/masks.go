// Package masks decides which env files a box sees only as copies without their
// secrets, and keeps git in the box from taking such a copy for the user's work.
//
// All paths here are the host's, and have no links. A box can have arranged the
// folders and git's index to get a file past the next start.
package masks

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/envfile"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/settings"
)

// maxRead bounds the bytes of all env files and their copies. Further files are masked whole.
const maxRead = 16 << 20

var errTooMuch = errors.New("the .env files are larger than 16 MiB together")

// Folder is a folder of the user's that a box sees.
type Folder struct {
	Path     string
	Reach    envfile.Reach
	Writable bool
	Original string // for a fork, the project that it was copied from
}

// File is an env file that a search has found.
type File struct {
	envfile.File
	Path    string
	Folder  uint64 // the inode of its folder, if it is secret
	Tracked bool   // it is in git's index, and is masked all the same
}

// Result is what a search has found.
type Result struct {
	Files  []File            // those that are not [envfile.File.Secret] stay as they are
	Closed []string          // unreadable folders, which the box must not see since they may hold an env file
	Moved  map[string]string // by a file's path, the one under which it was masked before
	Record Record
	Watch  []string // the folders that were searched, and the files
}

// Search finds and reads the env files in the folders. It passes over those that shown rejects.
// Keys are the variables that the agent would get from the caller too.
// A new file that a box may have written stays as it is while spare, if set, is true for the time of its last change.
func Search(stateDir string, folders []Folder, git *Git, keys []string, shown func(path string) bool, spare func(changed time.Time) bool) (r Result, err error) {
	if r.Record, err = loadRecord(stateDir); err != nil {
		return r, err
	}
	r.Moved = map[string]string{}
	var paths []string
	for _, folder := range folders {
		found, err := r.find(folder)
		if err != nil {
			return r, hint.Errorf("cannot mask the .env files in %q: %w", folder.Path, err).Hint("move away what is not needed, or show the box a smaller folder")
		}
		paths = append(paths, found...)
	}
	paths = followLinks(paths, folders)
	links, err := hardLinks(paths, folders)
	if err != nil {
		return r, fmt.Errorf("cannot mask the hard links to a .env file: %w", err)
	}
	paths = slices.DeleteFunc(append(paths, links...), func(path string) bool { return !shown(path) })
	tracked, size := sync.OnceValue(func() map[string]bool { return git.tracked(paths) }), 0
	masked := map[fileID]bool{} // under any name so far
	for _, path := range paths {
		id, st := statAt(safefs.Cwd, path)
		f, exists := read(path, keys, size < maxRead)
		if !exists || slices.Contains(links, path) && !masked[id] {
			continue
		}
		// A file with a secret is masked, with three exceptions. None holds for a second name of a masked file.
		// A file that was masked before stays so, unless git has its very content.
		isNew := !masked[id] && !r.Record.has(path)
		f.Secret = f.Secret || masked[id]
		if isNew && f.Problem == nil && envfile.IsTemplate(path) && envfile.OnlyWords(f.Content) {
			f.Secret = false // if it were masked, a template that the agent has just written would be left out of its commit
		}
		if f.Secret && tracked()[path] {
			// The box can read a tracked file from git anyway. But a box can also add an ignored or masked
			// file to the index, so for those git must have the real content, which no box can give it.
			isPrivate := !isNew || git.ignores(path) && !envfile.IsTemplate(path)
			f.Secret = isPrivate && (f.Problem != nil || !git.hasContent(path, f.Content))
			f.Tracked = f.Secret
		}
		isWritable := func(folder Folder) bool { return folder.Writable && hostpath.Within(folder.Path, path) }
		if f.Secret && isNew && spare != nil && slices.ContainsFunc(folders, isWritable) {
			f.Secret = !spare(time.Unix(st.Ctim.Unix()))
		}
		masked[id], r.Watch = f.Secret, append(r.Watch, path)
		r.Record.set(path, f.Secret)
		size += len(f.Content) + len(f.Masked)
		f.Content, f.Folder = nil, r.Record.paths[path]
		r.Files = append(r.Files, f)
	}
	return r, nil
}

// read makes the masked copy of a file. Unless there is room for it in memory, the copy is empty.
func read(path string, keys []string, hasRoom bool) (f File, exists bool) {
	if !hasRoom {
		return File{File: envfile.File{Masked: envfile.Header, Secret: true, Problem: errTooMuch}, Path: path}, true
	}
	file, exists := envfile.Read(safefs.Cwd, path)
	if filepath.Base(path) == envfile.LocalSettings {
		file = maskSettings(file, keys)
	}
	return File{File: file, Path: path}, exists
}

// maskSettings filters an agent's settings as those in the home are. Its own keys and its
// hooks stay, since without them it would act as someone else, or without the user's rules.
func maskSettings(read envfile.File, keys []string) envfile.File {
	rules := settings.Rules{Keys: keys, Own: [][]string{{"hooks"}, {"apiKeyHelper"}}, Allowed: func(string) bool { return false }}
	text := rules.Filter(envfile.LocalSettings, string(read.Content)).Text
	return envfile.File{Content: read.Content, Problem: read.Problem, Masked: cmp.Or(text, "{}"), Secret: read.Problem != nil || text != string(read.Content)}
}

type fileID struct{ dev, ino uint64 }

func statAt(dir int, path string) (id fileID, st unix.Stat_t) {
	_ = unix.Fstatat(dir, path, &st, unix.AT_SYMLINK_NOFOLLOW) // a file that is gone has no links
	return fileID{st.Dev, st.Ino}, st
}

// hardLinks returns the other names of some files in the folders. A mask covers only one name.
func hardLinks(paths []string, folders []Folder) (others []string, err error) {
	linked := map[fileID]bool{}
	for _, path := range paths {
		if id, st := statAt(safefs.Cwd, path); st.Nlink > 1 && st.Mode&unix.S_IFMT == unix.S_IFREG {
			linked[id] = true
		}
	}
	if len(linked) == 0 {
		return nil, nil
	}
	isLink := func(dir int, name string) bool { id, _ := statAt(dir, name); return linked[id] }
	for _, folder := range folders {
		reach := folder.Reach
		if folder.Writable { // a folder of --ro can be a whole disk
			reach = envfile.AnyDepth
		}
		found, err := envfile.Find(folder.Path, reach, isLink)
		if err != nil {
			return nil, err
		}
		for _, name := range found.Files {
			if path := filepath.Join(folder.Path, name); isLink(safefs.Cwd, path) && !slices.Contains(paths, path) && !slices.Contains(others, path) {
				others = append(others, path)
			}
		}
	}
	return others, nil
}

// find returns the env files within a folder's reach, and those that were masked before.
func (r *Result) find(folder Folder) (paths []string, err error) {
	found, err := envfile.Find(folder.Path, folder.Reach, nil)
	if err != nil {
		return nil, err
	}
	for _, name := range found.Folders {
		r.Watch = append(r.Watch, folder.Path+"/"+name)
	}
	for _, name := range found.Files {
		path := filepath.Join(folder.Path, name)
		if paths = append(paths, path); folder.Original != "" && r.Record.has(filepath.Join(folder.Original, name)) {
			r.Record.set(path, true)
		}
	}
	for _, name := range found.Closed {
		// The user can put a file in a folder that cannot be listed, and a box can open that folder again.
		if path := filepath.Join(folder.Path, name); folder.Writable && isOwn(path) && folderOf(path+"/.env") != 0 {
			r.Closed = append(r.Closed, path)
		}
	}
	lost := map[place]string{}
	for _, path := range r.Record.within(folder.Path) {
		inode := r.Record.paths[path]
		if folder.Writable && inode != folderOf(path) {
			lost[place{inode, filepath.Base(path)}] = path
		}
		if isFile(path) {
			paths = append(paths, path)
		} else if folder.Writable {
			r.Record.set(path, false)
		}
	}
	if len(lost) == 0 {
		return paths, nil
	}
	moved, err := r.findLost(folder.Path, lost)
	return append(paths, moved...), err
}

// A place identifies a masked file even after its folder was renamed.
type place struct {
	folder uint64 // the inode
	name   string
}

// findLost searches everywhere for the masked files that are no longer at their paths. A box cannot rename
// such a file. But it can move the file's folder to where the usual search does not go, or make it unreadable.
func (r *Result) findLost(top string, lost map[place]string) (paths []string, err error) {
	var linked []string // the target of a link can have any name
	for at := range lost {
		if !envfile.IsName(at.name) {
			linked = append(linked, at.name)
		}
	}
	found, err := envfile.Find(top, envfile.Everywhere, func(_ int, name string) bool { return slices.Contains(linked, name) })
	if err != nil {
		return nil, err
	}
	missing := maps.Clone(lost)
	for _, name := range found.Files {
		path := filepath.Join(top, name)
		if at := (place{folderOf(path), filepath.Base(path)}); lost[at] != "" {
			paths, r.Moved[path] = append(paths, path), lost[at]
			r.Record.set(path, true)
			delete(missing, at)
		}
	}
	for _, name := range found.Closed {
		if path := filepath.Join(top, name); len(missing) > 0 && isOwn(path) {
			if !slices.Contains(r.Closed, path) {
				r.Closed = append(r.Closed, path)
			}
			// The file may be in there. A made-up path keeps it in the record, so the next start searches again.
			for at := range missing {
				r.Record.put(fmt.Sprint(path, "/lost-", at.folder, "/", at.name), at.folder)
			}
		}
	}
	return paths, nil
}

// isFile reports whether something other than a folder or a link is at a path without links.
func isFile(path string) bool {
	kind := statWithoutLinks(path, safefs.AsIs).Mode & unix.S_IFMT
	return kind != 0 && kind != unix.S_IFDIR && kind != unix.S_IFLNK
}

// isOwn reports whether a folder is the user's, so that a box could give it back its permissions.
func isOwn(path string) bool {
	var st unix.Stat_t
	return unix.Lstat(path, &st) == nil && int(st.Uid) == os.Geteuid()
}

// followLinks replaces each link among the paths with the file that it leads to. It drops a link
// that leads out of the folders, and returns each path once.
func followLinks(paths []string, folders []Folder) (files []string) {
	for _, path := range paths {
		if _, err := os.Readlink(path); err != nil {
			files = append(files, path)
			continue
		}
		real, _ := filepath.EvalSymlinks(path) // a link to nothing is in no folder
		for _, folder := range folders {
			if hostpath.Within(folder.Original, real) { // in the box, that path leads to the fork
				real = folder.Path + real[len(folder.Original):]
			}
			if hostpath.Within(folder.Path, real) && isFile(real) && !strings.Contains(real, "/.git/") {
				files = append(files, real)
			}
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}
