package gitguard

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// anchor is a folder that is held open, so that it is found wherever it moves
// and no other folder gets its inode number.
type anchor struct {
	dir
	id string
}

func identity(st *unix.Stat_t) string {
	return strconv.FormatUint(st.Dev, 36) + " " + strconv.FormatUint(st.Ino, 36)
}

func (a anchor) is(st *unix.Stat_t) bool { return a.id == identity(st) }

// anchors are the folders that a box can write. Its mounts follow a rename, so
// the guard must too: it keeps the paths of the start, and looks each one up
// from the anchor that it lies in. Without one, a path means what it says.
type anchors []anchor

func (as anchors) hold(path string) (anchor, error) {
	fd, err := as.open(path, safefs.AsFolder)
	if err != nil {
		return anchor{}, pathError("open", path, err)
	}
	var st unix.Stat_t
	_ = unix.Fstat(fd, &st) // zeros make it count as moved, and so be checked
	return anchor{dir{fd, path}, identity(&st)}, nil
}

// at returns a path as the arguments of openat. The first anchor that fits wins.
func (as anchors) at(path string) (int, string) {
	for _, a := range as {
		if rest, ok := strings.CutPrefix(path, a.path); ok && (rest == "" || rest[0] == '/') {
			return a.fd, strings.TrimLeft(rest, "/")
		}
	}
	return safefs.Cwd, path
}

// lostParent reports whether path is only on the way to an anchor, and no longer exists.
func (as anchors) lostParent(path string) bool {
	var st unix.Stat_t
	leads := slices.ContainsFunc(as, func(a anchor) bool { return strings.HasPrefix(a.path, path+"/") })
	return leads && safefs.Missing(as.lstat(path, &st))
}

func (as anchors) open(path string, flags int) (int, error) {
	fd, rest := as.at(path + "/.")
	return safefs.Open(fd, rest, flags)
}

// openDir opens a folder that can be listed and searched, following no link.
func (as anchors) openDir(path string) (dir, error) {
	fd, err := as.open(path, safefs.ForListing)
	if err != nil {
		return dir{}, pathError("open", path, err)
	}
	return dir{fd, path}, nil
}

func (as anchors) lstat(path string, st *unix.Stat_t) error {
	fd, rest := as.at(path)
	return unix.Fstatat(fd, rest, st, unix.AT_SYMLINK_NOFOLLOW|unix.AT_EMPTY_PATH)
}

// grant gives a folder's owner the permissions in bits for good. It follows no link.
func (as anchors) grant(path string, bits uint32) bool {
	fd, rest := as.at(path)
	if rest != "" {
		var err error
		if fd, err = safefs.Open(fd, rest, safefs.AsFolder); err != nil {
			return false
		}
		defer unix.Close(fd)
	}
	var st unix.Stat_t
	return unix.Fstat(fd, &st) == nil && safefs.Chmod(fd, st.Mode|bits) == nil
}

// current returns where a path of the start is now, for the user to read.
func (as anchors) current(path string) string {
	fd, rest := as.at(path)
	if now, err := os.Readlink(safefs.ProcPath(fd)); err == nil {
		return filepath.Join(now, rest)
	}
	return path
}

func (as anchors) close() {
	for _, a := range as {
		a.close()
	}
}

// anchor holds the project, and each writable folder that lies in no held one.
func (g *Guard) anchor(paths ...string) error {
	for _, path := range paths {
		if fd, _ := g.anchors.at(path); fd != safefs.Cwd {
			continue
		}
		a, err := g.anchors.hold(path)
		if err != nil && path == g.record.project {
			return err
		}
		if err == nil { // otherwise it is a file, or the sweep reports it
			g.anchors = append(g.anchors, a)
			g.record.held[path] = a.id
		}
	}
	return nil
}

// renames maps the paths of a living peer's record to ours. A folder of the
// peer's that is no longer at its path gets one that matches nothing.
func (g *Guard) renames(peer *record) map[string]string {
	renames := map[string]string{}
	for path, id := range peer.held {
		var st unix.Stat_t
		if g.anchors.lstat(path, &st) == nil && identity(&st) == id {
			continue
		}
		renames[path] = "/dev/null" + path
		for _, ours := range [...]string{g.record.project, g.record.common, filepath.Dir(g.record.common)} {
			if g.anchors.lstat(ours, &st) == nil && identity(&st) == id {
				renames[path] = ours
			}
		}
	}
	return renames
}

func renamed(renames map[string]string, path string) string {
	for old, now := range renames {
		if hostpath.Within(old, path) {
			return now + path[len(old):]
		}
	}
	return path
}

// rename rewrites every path in the record.
func (r *record) rename(renames map[string]string) {
	if len(renames) == 0 {
		return
	}
	r.project, r.gitDir, r.common = renamed(renames, r.project), renamed(renames, r.gitDir), renamed(renames, r.common)
	for _, paths := range [...][]string{r.writable, r.readOnly} {
		for i := range paths {
			paths[i] = renamed(renames, paths[i])
		}
	}
	baseline := make(map[string]entry, len(r.baseline))
	for path, e := range r.baseline {
		baseline[renamed(renames, path)] = e
	}
	r.baseline = baseline
}
