package layout

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// Protected is a set of protected host paths. It has them open, and so can tell when one
// is replaced or moved.
type Protected struct {
	folders map[string]int
	points  []point
}

// A point is the mount point of one protected path.
type point struct {
	Entry
	around     mounts.Mount // the host folder that it lies in
	path       string       // on the host
	folder, fd int
	id         fileID // of fd, which keeps a later file from getting that number
	former     int    // a file that was there before fd, and may have been moved; or -1
	coverable  bool   // its mount can be put back
	shown      string // what a masked file holds in the box now
	changed    unix.Timespec
}

type fileID struct{ dev, ino uint64 }

// statAt returns zero values if nothing is there. With no name it describes the descriptor.
func statAt(fd int, name string) (id fileID, st unix.Stat_t) {
	if unix.Fstatat(fd, name, &st, unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH) != nil {
		return id, unix.Stat_t{}
	}
	return fileID{st.Dev, st.Ino}, st
}

// hasName reports whether fd is an open file that has not been deleted.
func hasName(fd int) bool {
	_, st := statAt(fd, "")
	return st.Nlink > 0
}

// OpenProtected opens each hidden, pinned, guarded or read-only path in a writable host folder,
// and each hidden one in any host folder.
func (v *View) OpenProtected(tree Tree) (*Protected, error) {
	set := &Protected{folders: map[string]int{}}
	for _, e := range tree {
		outer, ok := v.around(e.Target)
		atRisk := ok && v.showsHost(outer) && (outer.Writable || e.Kind == mounts.KindHidden)
		if !atRisk || e.Writable && e.Origin.Kind != Guarded || e.Kind == mounts.KindSymlink {
			continue
		}
		path := outer.Source + e.Target[len(outer.Target):]
		err := set.open(point{Entry: e, around: outer.Mount, path: path, former: -1, shown: e.Data})
		if err != nil && outer.Writable && !errors.Is(err, unix.ENOENT) && !errors.Is(err, unix.EACCES) {
			set.Close()
			return nil, hint.Errorf("cannot watch %q (%s): %w", path, e.Origin, err).Hint("hide whole folders, or raise ulimit -n")
		}
	}
	return set, nil
}

func (set *Protected) open(p point) (err error) {
	var ok bool
	if p.folder, ok = set.folders[filepath.Dir(p.path)]; !ok {
		if p.folder, err = safefs.Open(safefs.Cwd, filepath.Dir(p.path), safefs.AsFolder); err != nil {
			return err
		}
		set.folders[filepath.Dir(p.path)] = p.folder
	}
	if p.fd, err = safefs.Open(p.folder, p.name(), safefs.AsIs); err != nil {
		return err
	}
	id, st := statAt(p.fd, "")
	isReadOnlyFile := p.Kind == mounts.KindBind && p.Source == p.path && st.Mode&unix.S_IFMT == unix.S_IFREG
	p.id, p.changed, p.coverable = id, st.Ctim, !p.isGits() && (p.Kind == mounts.KindHidden || isReadOnlyFile)
	set.points = append(set.points, p)
	return nil
}

func (p *point) isGits() bool { return p.Origin.Kind == Repository || p.Origin.Kind == Guarded }

func (p *point) name() string { return filepath.Base(p.path) }

// Moved names the protected paths that are no longer in their places. The kernel keeps
// a mount point from being renamed only in namespaces that have the mount, so a box
// can do that if it may nest. Otherwise the user did it, which matters only for a
// read-only folder: its successor was writable.
func (set *Protected) Moved(nested bool) (notices []error) {
	for _, p := range set.points {
		isReadOnly := p.Kind == mounts.KindBind && !p.isGits()
		if !p.around.Writable || !nested && (p.coverable || !isReadOnly) {
			continue
		}
		fd := p.fd
		if hasName(p.former) {
			fd = p.former
		}
		id, _ := statAt(fd, "")
		switch there, _ := statAt(p.folder, p.name()); {
		case there == id:
		case hasName(fd):
			now, _ := os.Readlink(safefs.ProcPath(fd))
			notices = append(notices, hint.Errorf("the protected %q was moved to %q during the run", p.path, now).
				Hint("unless that was you, before the next start: mv -T %s %s", hostpath.Quote(now), hostpath.Quote(p.path)))
		case isReadOnly: // of a hidden file only the secret counts, and git replaces its own files
			notices = append(notices, hint.Errorf("the protected %q was replaced or removed during the run", p.path).
				Hint("unless that was you, review it before the next start"))
		}
	}
	return notices
}

// Close lets go of the paths.
func (set *Protected) Close() {
	for _, p := range set.points {
		unix.Close(p.fd)
		unix.Close(p.former)
	}
	for _, fd := range set.folders {
		unix.Close(fd)
	}
}

// NotePlaces records in a map, by target, whether each of git's protected paths is still the file that
// got the mount. If it is not, the mount has gone with that file.
func (set *Protected) NotePlaces(inPlace map[string]bool) {
	for _, p := range set.points {
		if p.isGits() {
			there, _ := statAt(unix.AT_FDCWD, p.path)
			inPlace[p.Target] = there == p.id
		}
	}
}
