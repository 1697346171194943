package layout

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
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
	precious   bool
}

// Hold opens each hidden, pinned or read-only path in a writable host folder.
// A file that is replaced cannot be brought back; Restore reports the precious ones.
func (l *Layout) Hold(tree Tree, precious func(Entry) bool) (*Held, error) {
	h := &Held{folders: map[string]int{}}
	for _, e := range tree {
		outer, ok := l.around(e.Target)
		if !ok || !outer.Writable || !l.showsHost(outer) || e.Writable || e.Kind == mounts.KindSymlink {
			continue
		}
		path := outer.Source + e.Target[len(outer.Target):]
		if err := h.hold(point{root: outer.Source, path: path, precious: precious(e)}); err != nil && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.EACCES) {
			h.close()
			return nil, hint.Errorf("cannot watch %q (%s): %w", path, e.Origin, err).Hint("hide whole folders, or raise ulimit -n")
		}
	}
	return h, nil
}

func openFolder(path string) (int, error) {
	return unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
}

func (h *Held) hold(p point) (err error) {
	var ok bool
	if p.folder, ok = h.folders[filepath.Dir(p.path)]; !ok {
		if p.folder, err = openFolder(filepath.Dir(p.path)); err != nil {
			return err
		}
		h.folders[filepath.Dir(p.path)] = p.folder
	}
	if p.fd, err = unix.Openat(p.folder, filepath.Base(p.path), unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); err == nil {
		h.points = append(h.points, p)
	}
	return err
}

// Restore moves back what has moved, and says so. Call it once, when every
// process of the box is dead.
func (h *Held) Restore() (notices []string) {
	defer h.close()
	for _, p := range h.points {
		if !p.at(p.folder, filepath.Base(p.path)) {
			if notice := p.restore(); notice != "" {
				notices = append(notices, notice)
			}
		}
	}
	return notices
}

func (p point) restore() (notice string) {
	defer unlock(p.root, p.path)()
	if p.at(p.folder, filepath.Base(p.path)) {
		return ""
	}
	now, _ := os.Readlink(fdPath(p.fd)) // an empty name is reported below
	// The kernel marks a name that is gone, and a box can imitate that mark.
	var st unix.Stat_t
	if unix.Fstat(p.fd, &st) == nil && st.Nlink == 0 || now == p.path+" (deleted)" && !p.at(p.folder, filepath.Base(now)) {
		if !p.precious {
			return "" // as editors and git do
		}
		return fmt.Sprintf("the protected %q was replaced or removed during the run\nhint: unless that was you, review it before the next start", p.path)
	}
	defer unlock(p.root, now)()
	swapped, err := p.moveBack(now)
	if swapped && err == nil {
		return fmt.Sprintf("the protected %q was moved to %q during the run, and another file took its place: the two are swapped back\n"+
			"hint: if that was you, your new file is now %[2]q", p.path, now)
	} else if err != nil {
		return fmt.Sprintf("the protected %q has moved to %q, and cannot be moved back: %v\n"+
			"hint: before the next start: mv -T %s %s", p.path, now, err, hostpath.Quote(now), hostpath.Quote(p.path))
	}
	return fmt.Sprintf("the protected %q was moved to %q during the run, and is back\nhint: if that was you, repeat it now that no box runs", p.path, now)
}

func fdPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

// unlock opens the folders from root to path to their owner, until relock is
// called: a box may have closed them to keep a file where it put it.
func unlock(root, path string) (relock func()) {
	modes := map[int]uint32{}
	for _, dir := range append([]string{root}, parents(root, path)...) {
		fd, err := openFolder(dir)
		if err != nil {
			break
		}
		var st unix.Stat_t
		if hostpath.Within(root, dir) && unix.Fstat(fd, &st) == nil && st.Mode&0o700 != 0o700 && unix.Chmod(fdPath(fd), st.Mode|0o700) == nil {
			modes[fd] = st.Mode
		} else {
			unix.Close(fd)
		}
	}
	return func() {
		for fd, mode := range modes {
			_ = unix.Chmod(fdPath(fd), mode) // it worked a moment ago
			unix.Close(fd)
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

func (h *Held) close() {
	for _, p := range h.points {
		unix.Close(p.fd)
	}
	for _, fd := range h.folders {
		unix.Close(fd)
	}
}
