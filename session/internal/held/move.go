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
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/state"
)

// asidePrefix begins the name, at the project's top, of what could not be moved to the state folder.
const asidePrefix = ".nsbox-held-"

func asideName(id string, index int) string { return fmt.Sprint(asidePrefix, id, "-", index) }

func isAside(path string) bool {
	rest, ok := strings.CutPrefix(path, asidePrefix)
	return ok && strings.Trim(rest, "0123456789abcdef-") == ""
}

// Hold moves a change to the state folder, and puts the earlier version back. It does as much as it can,
// and returns the first thing that the user has to know.
func (r *Review) Hold(c Change) (problem error) {
	id, before := c.Request.ID, r.record.entries
	made, left := &record{entries: entries{}, paths: c.paths}, &record{entries: entries{}}
	inside := c.beneath(before, r.now)
	for _, path := range inside {
		made.entries[path], left.entries[path] = r.now[path], before[path]
		if rest, ok := r.rest[path]; ok {
			left.entries[path] = entry{mode: unix.S_IFREG | 0o644, class: project.Held, marks: inGitDir, data: hashOf([]byte(rest))}
			(&copies{Project: r.Project}).add(left.entries[path].data, []byte(rest)) // restore says if it is missing
		}
	}
	r.correctOthers(made.entries, left.entries)
	_ = os.RemoveAll(r.file("kept", id)) // the same ID is the same content
	problem = cmp.Or(state.WriteFile(r.file("kept", id, "made"), made.encode()), state.WriteFile(r.file("kept", id, "left"), left.encode()))
	// Without a folder, each move fails, and what is moved stays aside in the project.
	kept, _ := safefs.MkdirAll(r.file("kept", id, "files"), safefs.AsFolder)
	defer unix.Close(kept)
	for i, path := range c.paths {
		if !r.now[path].exists() || c.modeOnly[path] || move(r.root, path, kept, path) == nil {
			continue
		}
		if err := move(r.root, path, r.root, asideName(id, i)); err != nil {
			return hint.Errorf("cannot hold %q, so it will run outside the box: %w", path, err).Hint("review it now")
		}
		problem = cmp.Or(problem, fmt.Errorf("%q could not be moved to the state folder, and waits as %q", path, asideName(id, i)))
	}
	for _, path := range inside {
		if err := r.restore(path, left.entries[path]); err != nil {
			problem = cmp.Or[error](problem, hint.Errorf("cannot put the earlier %q back: %w", path, err).Hint("git or nsbox undo may have it"))
		} else if _, ok := r.rest[path]; ok {
			before.take(left.entries, path)
			r.unsaved = true
		}
	}
	r.removeNewFolders(c.paths)
	return problem
}

// restore makes a path what it is in the record. Its folders are made as they were.
func (o *opened) restore(path string, e entry) error {
	if !e.exists() {
		return nil
	}
	return inFolder(o.root, path, o.record.entries, func(dir int, name string) error {
		switch data, ok := o.copyOf(e); {
		case e.isFolder():
			_ = unix.Mkdirat(dir, name, 0o700) // if it is neither made nor there, the open says so
			return chmod(dir, name, e.mode)
		case e.kind() == unix.S_IFLNK:
			return safefs.ReplaceLink(dir, name, e.data)
		case ok:
			return safefs.Replace(dir, name, data, safefs.Attributes{Mode: e.mode & 0o7777})
		}
		return errors.New("it was too large to copy, or no plain file")
	})
}

func chmod(dir int, name string, mode uint32) error {
	fd, err := safefs.Open(dir, name, safefs.AsFolder)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return safefs.Chmod(fd, mode&0o7777)
}

// removeNewFolders removes the folders that the box made only for the paths, if they are empty now.
func (r *Review) removeNewFolders(paths []string) {
	folders := entries{}
	for _, path := range paths {
		owner := r.ownerOf(path)
		for dir := filepath.Dir(path); dir != owner && !r.record.entries[dir].exists(); dir = filepath.Dir(dir) {
			folders[dir] = r.now[dir]
		}
	}
	for _, path := range slices.Backward(pathsOf(folders)) {
		_ = inFolder(r.root, path, nil, func(dir int, name string) error { return unix.Unlinkat(dir, name, unix.AT_REMOVEDIR) })
	}
}

// inFolder calls work with the folder of a path, which it can write whatever its mode. A folder that is missing is
// made first, with the mode that it has in modes.
func inFolder(root int, path string, modes entries, work func(dir int, name string) error) error {
	folder := filepath.Dir(path)
	dir, err := openFolder(root, folder, safefs.AsFolder)
	if errors.Is(err, unix.ENOENT) && folder != "." {
		err = inFolder(root, folder, modes, func(dir int, name string) error {
			return unix.Mkdirat(dir, name, cmp.Or(modes[folder].mode&0o7777, 0o777))
		})
		if err == nil {
			dir, err = openFolder(root, folder, safefs.AsFolder)
		}
	}
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	defer safefs.Grant(dir, 0o700)()
	return work(dir, filepath.Base(path))
}

// move renames. To another file system it copies a link or a small file, and refuses all else.
func move(fromRoot int, from string, toRoot int, to string) error {
	return inFolder(fromRoot, from, nil, func(source int, name string) error {
		return inFolder(toRoot, to, nil, func(target int, newName string) error {
			handle, err := safefs.Open(source, name, safefs.AsIs)
			if err != nil {
				return err
			}
			defer unix.Close(handle)
			var st unix.Stat_t
			if err := unix.Fstat(handle, &st); err != nil {
				return err
			}
			if st.Mode&unix.S_IFMT == unix.S_IFDIR { // a move rewrites its entry for ".."
				defer safefs.Grant(handle, 0o200)()
			}
			if err := unix.Renameat(source, name, target, newName); !errors.Is(err, unix.EXDEV) {
				return err
			}
			if link, notLink := safefs.Readlink(source, name); notLink == nil {
				err = safefs.ReplaceLink(target, newName, link)
			} else if data, failure := readFile(source, name); failure != nil {
				err = failure
			} else {
				err = safefs.Replace(target, newName, data, safefs.Attributes{Mode: st.Mode & 0o7777, Modified: st.Mtim})
			}
			if err != nil {
				return err
			}
			return unix.Unlinkat(source, name, 0)
		})
	})
}

// Accept puts a held change into the project. It does nothing for one that was never moved out, and refuses
// to replace what has changed since.
func (p *Project) Accept(ctx context.Context, id string) error {
	if _, err := os.Lstat(p.file("kept", id)); safefs.Missing(err) {
		return nil
	}
	o, err := p.open(ctx)
	if err != nil {
		return err
	}
	defer o.close()
	made, badMade := readRecord(p.file("kept", id, "made"))
	left, badLeft := readRecord(p.file("kept", id, "left"))
	kept, err := safefs.OpenTrusted(p.file("kept", id, "files"), safefs.AsFolder)
	if err := cmp.Or(badMade, badLeft, err); err != nil {
		return err
	}
	defer unix.Close(kept)
	c := Change{paths: made.paths, modeOnly: map[string]bool{}}
	for _, path := range c.paths {
		c.modeOnly[path] = made.entries[path].isFolder() && left.entries[path].isFolder()
	}
	now, waiting := scanPaths(o.root, c.paths, nil), scanPaths(kept, c.paths, nil)
	for _, path := range c.beneath(now, left.entries) {
		file, wanted := p.file("kept", id, "files", path), made.entries[path]
		if e, was := now[path], left.entries[path]; !e.same(was) && !e.same(wanted) && (e.exists() || was.data != "") {
			refusal := hint.Errorf("%q has changed since the box's version was held, so it stays as it is", path)
			if !wanted.exists() {
				return refusal.Hint("the box had deleted it; if you want that too, delete it yourself")
			}
			return refusal.Hint("take what you want from the box's: diff -u %s %s", hostpath.Quote(filepath.Join(p.Path, path)), hostpath.Quote(file))
		}
		// A box can still write a file that it had open, or that has a second name.
		if wanted.isHashed() && waiting[path].isHashed() && waiting[path].data != wanted.data {
			return hint.Errorf("the box's version of %q has changed since it was shown", path).Hint("review %s, and copy it yourself", hostpath.Quote(file))
		}
	}
	for i, path := range c.paths {
		wanted := made.entries[path]
		err := inFolder(o.root, path, nil, func(dir int, name string) error {
			switch {
			case c.modeOnly[path]:
				return chmod(dir, name, wanted.mode)
			case now[path].same(wanted):
				return nil
			case !wanted.exists() || wanted.kind() == unix.S_IFDIR || now[path].isFolder():
				if err := os.RemoveAll(safefs.ProcPath(dir) + "/" + name); err != nil || !wanted.exists() {
					return err
				}
			}
			if !waiting[path].exists() {
				return move(o.root, asideName(id, i), dir, name)
			}
			return move(kept, path, dir, name)
		})
		if err != nil {
			return fmt.Errorf("cannot put the box's %q in place: %w", path, err)
		}
	}
	copies := copies{Project: p}
	now = scanPaths(o.root, c.paths, copies.add)
	for _, path := range c.beneath(o.record.entries, now) {
		o.record.entries.take(now, path)
	}
	return cmp.Or(copies.err, o.save(), os.RemoveAll(p.file("kept", id)))
}
