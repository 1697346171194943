package held

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/state"
)

// What cannot be moved to the state folder waits at the project's top, under a name with this prefix.
const asidePrefix = ".nsbox-held-"

func asideName(id string, index int) string { return fmt.Sprint(asidePrefix, id, "-", index) }

func isAside(path string) bool {
	rest, ok := strings.CutPrefix(path, asidePrefix)
	return ok && strings.Trim(rest, "0123456789abcdef-") == ""
}

// hold is [Review.Hold]. Beside the box's files it stores two records of the change's paths for [Project.Accept]:
// "made" has them as the box made them, and "left" as they are left in the project.
func hold(c *comparison, change Change) (problem error) {
	id, paths := change.Request.ID, change.pathsIn(c.record.entries, c.now)
	made, left := &record{entries: entries{}, paths: change.paths}, &record{entries: entries{}}
	for _, path := range paths {
		made.entries[path], left.entries[path] = c.now[path], c.record.entries[path]
		if part, ok := c.harmlessPart[path]; ok {
			left.entries[path] = entry{mode: unix.S_IFREG | 0o644, class: project.Held, marks: inGitDir, data: hashOf([]byte(part))}
			c.keepCopy(left.entries[path].data, []byte(part))
		}
	}
	correctOverlapping(c.store, made.entries, left.entries)
	_ = os.RemoveAll(c.file("kept", id)) // an earlier change with this ID had the same content
	problem = cmp.Or(state.WriteFile(c.file("kept", id, "made"), made.encode()), state.WriteFile(c.file("kept", id, "left"), left.encode()))
	kept, _ := safefs.MkdirAll(c.file("kept", id, "files"), safefs.AsFolder) // without it, each path is put aside in the project
	defer unix.Close(kept)
	for i, path := range change.paths {
		if !c.now[path].exists() || change.modeOnly[path] || move(c.root, path, kept, path) == nil {
			continue
		}
		if err := move(c.root, path, c.root, asideName(id, i)); err != nil {
			return hint.Errorf("cannot hold %q, so it will run outside the box: %w", path, err).Hint("review it now")
		}
		problem = cmp.Or(problem, fmt.Errorf("%q could not be moved to the state folder, and waits as %q", path, asideName(id, i)))
	}
	for _, path := range paths {
		if err := restore(c.store, path, left.entries[path]); err != nil {
			problem = cmp.Or[error](problem, hint.Errorf("cannot put the earlier %q back: %w", path, err).Hint("git or nsbox undo may have it"))
		} else if _, ok := c.harmlessPart[path]; ok {
			c.record.entries.take(left.entries, path)
			c.unsaved = true
		}
	}
	removeNewFolders(c, change.paths)
	return problem
}

// restore makes a path as an entry describes it. Missing folders above it get their modes from the record.
func restore(s *store, path string, e entry) error {
	if !e.exists() {
		return nil
	}
	return inFolder(s.root, path, s.record.entries, func(dir int, name string) error {
		switch data, ok := s.copyOf(e); {
		case e.isFolder():
			_ = unix.Mkdirat(dir, name, 0o700) // it may exist, and chmod reports if it does not
			return chmod(dir, name, e.mode)
		case e.kind() == unix.S_IFLNK:
			return safefs.ReplaceLink(dir, name, e.data)
		case ok:
			return safefs.Replace(dir, name, data, safefs.Attributes{Mode: e.mode & 0o7777})
		}
		return errors.New("it was too large to copy, or no plain file")
	})
}

// removeNewFolders removes the folders that the box made only for the paths, if they are empty now.
func removeNewFolders(c *comparison, paths []string) {
	var folders []string
	for _, path := range paths {
		owner := c.ownerOf(path)
		for dir := filepath.Dir(path); dir != owner && !c.record.entries[dir].exists(); dir = filepath.Dir(dir) {
			folders = append(folders, dir)
		}
	}
	for _, path := range slices.Backward(sortedSet(folders)) {
		_ = inFolder(c.root, path, nil, func(dir int, name string) error { return unix.Unlinkat(dir, name, unix.AT_REMOVEDIR) })
	}
}

// correctOverlapping is for a project that lies in another, where each has a record of its own. A session that began
// in the other has recorded the box's version of these paths as the user's, and at its end would bring that back.
// So its record gets the version that is put back. This comes before the move, so that a session
// which ends meanwhile holds too much rather than too little.
func correctOverlapping(s *store, made, left entries) {
	within := map[string][]string{} // the paths, by each folder above them
	for path := range made {
		for folder := filepath.Join(s.Path, path); folder != "/"; {
			folder = filepath.Dir(folder)
			within[folder] = append(within[folder], path)
		}
	}
	delete(within, s.Path)
	for folder, paths := range within {
		if other := (&Project{State: s.State, Path: folder}); other.readMarkers().count() > 0 {
			correctRecord(s, other, paths, made, left)
		}
	}
}

func correctRecord(s *store, p *Project, paths []string, made, left entries) {
	ctx, cancel := context.WithTimeout(context.Background(), maxDelay) // its session may be waiting for this one's lock
	defer cancel()
	other, err := p.lock(ctx)
	if err != nil {
		return
	}
	defer other.close()
	for _, path := range paths {
		there, _ := filepath.Rel(other.Path, filepath.Join(s.Path, path)) // both are absolute
		if !other.record.entries.searched(there) || !other.record.entries[there].same(made[path]) {
			continue
		}
		if delete(other.record.entries, there); left[path].exists() {
			other.record.entries[there] = left[path]
		}
		if data, ok := s.copyOf(left[path]); ok {
			other.keepCopy(left[path].data, data)
		}
	}
	_ = other.save() // after a failure, that session names the file
}
