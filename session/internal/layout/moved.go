package layout

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// The kernel keeps a mount point from being renamed only in namespaces that
// have the mount. From a nested sandbox a box can thus move what it may not read
// or change: to a name that the next start does not hide, or out of the way of
// a file of its own. So the supervisor holds such paths, and moves them back.

// Held is a set of protected host paths, by descriptor.
type Held struct {
	folders map[string]int
	points  []point
}

type point struct {
	folder, fd int
	root, path string // path lies in the writable folder root
	report     bool   // the user should hear if it was replaced, which cannot be taken back
	fixed      bool   // it lies in a read-only folder, where the box moves nothing

	mount        mounts.Mount
	watched      bool // it is a file whose mount can be put back
	latest       int  // the file that replaced fd, or -1
	id, latestID fileID
}

// Hold opens each hidden, pinned or read-only path in a writable host folder,
// and each hidden one in any host folder.
func (l *Layout) Hold(tree Tree) (*Held, error) {
	h := &Held{folders: map[string]int{}}
	for _, e := range tree {
		outer, ok := l.around(e.Target)
		atRisk := ok && l.showsHost(outer) && (outer.Writable || e.Kind == mounts.KindHidden)
		if !atRisk || e.Writable && e.Origin.Kind != Guarded || e.Kind == mounts.KindSymlink {
			continue
		}
		path := outer.Source + e.Target[len(outer.Target):]
		// Git replaces its own files, and of a hidden file only the secret counts.
		report := e.Origin.Kind == UserConfig || e.Kind == mounts.KindBind && e.Origin.Kind == Other
		err := h.hold(point{root: outer.Source, path: path, report: report, fixed: !outer.Writable, mount: e.Mount, watched: e.coversFile(path)})
		if err != nil && outer.Writable && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.EACCES) {
			h.Close()
			return nil, hint.Errorf("cannot watch %q (%s): %w", path, e.Origin, err).Hint("hide whole folders, or raise ulimit -n")
		}
	}
	return h, nil
}

func openFolder(path string) (int, error) { return safefs.Open(safefs.Cwd, path, safefs.AsFolder) }

func (h *Held) hold(p point) (err error) {
	var ok bool
	if p.folder, ok = h.folders[filepath.Dir(p.path)]; !ok {
		if p.folder, err = openFolder(filepath.Dir(p.path)); err != nil {
			return err
		}
		h.folders[filepath.Dir(p.path)] = p.folder
	}
	if p.fd, err = safefs.Open(p.folder, filepath.Base(p.path), safefs.AsIs); err == nil {
		var regular bool
		p.id, regular = idAt(p.fd, "")
		p.latest, p.watched = -1, p.watched && regular
		h.points = append(h.points, p)
	}
	return err
}

// MoveBack moves back what has moved, and says so. Call it when every process of
// the box is dead or paused.
func (h *Held) MoveBack() (notices []error) {
	for i := range h.points {
		p := &h.points[i]
		p.passOn()
		if !p.fixed && !p.at(p.folder, filepath.Base(p.path)) {
			if notice := p.restore(); notice.Cause != nil {
				notices = append(notices, notice)
			}
		}
	}
	return notices
}

// restore has no cause in its result if there is nothing to say.
func (p point) restore() hint.Message {
	defer unlock(p.root, p.path)()
	if p.at(p.folder, filepath.Base(p.path)) {
		return hint.Message{}
	}
	now, _ := os.Readlink(safefs.ProcPath(p.fd)) // an empty name is reported below
	switch gone := p.gone(now); {
	case gone && !p.report:
		return hint.Message{} // editors and git replace files all the time
	case gone:
		return hint.Errorf("the protected %q was replaced or removed during the run", p.path).Hint("unless that was you, review it before the next start")
	}
	defer unlock(p.root, now)()
	switch swapped, err := p.moveBack(now); {
	case err != nil:
		return hint.Errorf("the protected %q has moved to %q, and cannot be moved back: %w", p.path, now, err).
			Hint("before the next start: mv -T %s %s", hostpath.Quote(now), hostpath.Quote(p.path))
	case swapped:
		return hint.Errorf("the protected %q was moved to %q during the run, and another file took its place: the two are swapped back", p.path, now).
			Hint("if that was you, your new file is now %q", now)
	}
	return hint.Errorf("the protected %q was moved to %q during the run, and is back", p.path, now).Hint("if that was you, repeat it now that no box runs")
}

// gone reports whether the held file has lost its name. The kernel calls it now.
func (p point) gone(now string) bool {
	var st unix.Stat_t
	if unix.Fstat(p.fd, &st) == nil && st.Nlink == 0 {
		return true
	}
	// The kernel marks a name that is gone, and a box can imitate that mark.
	return now == p.path+" (deleted)" && !p.at(p.folder, filepath.Base(now))
}

// unlock opens the folders from root to path to their owner, until relock is
// called. A box may have closed them to keep a file where it put it.
func unlock(root, path string) (relock func()) {
	var undo []func()
	for _, dir := range append([]string{root}, parents(root, path)...) {
		fd, err := openFolder(dir)
		if err != nil || !hostpath.Within(root, dir) {
			unix.Close(fd)
			break
		}
		revoke := safefs.Grant(fd, 0o700)
		undo = append(undo, func() { revoke(); unix.Close(fd) })
	}
	return func() {
		for _, step := range undo {
			step()
		}
	}
}

// at reports whether the held file is at name in folder.
func (p point) at(folder int, name string) bool {
	var held, there unix.Stat_t
	return unix.Fstat(p.fd, &held) == nil && unix.Fstatat(folder, name, &there, unix.AT_SYMLINK_NOFOLLOW) == nil &&
		held.Dev == there.Dev && held.Ino == there.Ino
}

// moveBack loses nothing: what took the file's place gets its new name.
func (p point) moveBack(now string) (swapped bool, err error) {
	from, err := openFolder(filepath.Dir(now))
	if err != nil {
		return false, err
	}
	defer unix.Close(from)
	if !p.at(from, filepath.Base(now)) {
		return false, unix.ESTALE
	}
	err = unix.Renameat2(from, filepath.Base(now), p.folder, filepath.Base(p.path), unix.RENAME_NOREPLACE)
	if swapped = errors.Is(err, unix.EEXIST); swapped {
		err = unix.Renameat2(from, filepath.Base(now), p.folder, filepath.Base(p.path), unix.RENAME_EXCHANGE)
	}
	return swapped, err
}

// Close lets go of the paths.
func (h *Held) Close() {
	for _, p := range h.points {
		unix.Close(p.fd)
		if p.latest >= 0 {
			unix.Close(p.latest)
		}
	}
	for _, fd := range h.folders {
		unix.Close(fd)
	}
}
