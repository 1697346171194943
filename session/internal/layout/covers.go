package layout

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// When a file is replaced outside, as an editor does on saving, the kernel takes
// its mount from the box. So the supervisor looks for that, and mounts again.

type fileID struct{ dev, ino uint64 }

// idAt returns the zero value if nothing is there. With no name it describes the descriptor.
func idAt(fd int, name string) (id fileID, regular bool) {
	var st unix.Stat_t
	if unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH) != nil {
		return id, false
	}
	return fileID{st.Dev, st.Ino}, st.Mode&unix.S_IFMT == unix.S_IFREG
}

// coversFile reports whether e hides the host's path, or shows it read-only in its own place.
func (e Entry) coversFile(path string) bool {
	return e.Origin.Kind != Guarded && (e.Kind == mounts.KindHidden || e.Kind == mounts.KindBind && e.Source == path)
}

// HasFiles reports whether some held path is a file that can lose its mount.
func (h *Held) HasFiles() bool {
	return slices.ContainsFunc(h.points, func(p point) bool { return p.watched })
}

// Folders returns paths that lead to the folders of such files, wherever those have moved.
func (h *Held) Folders() (paths []string) {
	for _, p := range h.points {
		if p.watched {
			paths = append(paths, safefs.ProcPath(p.folder)+"/")
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// Uncovered reports whether such a file has been replaced since the last [CoverAgain].
func (h *Held) Uncovered() bool { return slices.ContainsFunc(h.points, point.uncovered) }

func (p point) uncovered() bool {
	if !p.watched {
		return false
	}
	now, _ := idAt(p.folder, filepath.Base(p.path))
	return now != fileID{} && now != p.id && now != p.latestID
}

// Replaced is a protected file that the box had without its mount.
type Replaced struct {
	Path   string // in the box
	Hidden bool   // and otherwise read-only
	Err    error  // why it is still open
}

// CoverAgain calls mount for each replaced file that the tree still protects. The
// box must be paused, or mount must do nothing. One replacement is returned only once.
func CoverAgain(all []*Held, tree Tree, mount func(...mounts.Mount) error) (list []Replaced) {
	for _, h := range all {
		for i := range h.points {
			p := &h.points[i]
			if !p.uncovered() {
				continue
			}
			err := p.holdLatest()
			m := p.mount
			isDone := slices.ContainsFunc(list, func(r Replaced) bool { return r.Path == m.Target })
			if e := tree.Deciding(m.Target); isDone || e == nil || e.Mount != m {
				continue
			}
			if err == nil && m.Kind == mounts.KindBind {
				m.NoFollow, err = true, p.checkSource(all)
			}
			if err == nil {
				err = mount(m)
			}
			list = append(list, Replaced{m.Target, m.Kind == mounts.KindHidden, err})
		}
	}
	return list
}

// holdLatest keeps the new file open, so that no later one gets its number.
func (p *point) holdLatest() error {
	name := filepath.Base(p.path)
	fd, err := safefs.Open(p.folder, name, safefs.AsIs)
	if err != nil {
		p.latestID, _ = idAt(p.folder, name)
		return err
	}
	p.passOn()
	if p.latest >= 0 {
		unix.Close(p.latest)
	}
	p.latest = fd
	p.latestID, _ = idAt(fd, "")
	return nil
}

// passOn makes the replacement the file to move back, once the one before it is gone.
func (p *point) passOn() {
	if p.latest < 0 {
		return
	}
	if now, _ := os.Readlink(safefs.ProcPath(p.fd)); p.gone(now) {
		unix.Close(p.fd)
		p.fd, p.latest = p.latest, -1
		p.id, _ = idAt(p.fd, "")
	}
}

// checkSource refuses a bind that could show what is hidden. From a nested
// sandbox, the box may have moved that to the read-only file's path.
func (p *point) checkSource(all []*Held) error {
	fd, err := safefs.Open(safefs.Cwd, p.path, safefs.AsIs)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	id, regular := idAt(fd, "")
	if !regular || id != p.latestID {
		return errors.New("it is no longer a plain file in the same folder")
	}
	isHidden := func(q point) bool { return q.mount.Kind == mounts.KindHidden && (q.id == id || q.latestID == id) }
	if slices.ContainsFunc(all, func(h *Held) bool { return slices.ContainsFunc(h.points, isHidden) }) {
		return errors.New("a hidden file has taken its place")
	}
	return nil
}
