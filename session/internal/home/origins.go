package home

import (
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// originsName is the record's file, beside the sandbox home and so out of any box's reach.
const originsName = "from-host"

// origins says what earlier starts took from the host, by path in the home. With
// that a start can tell a file that the user has removed on the host from one that a box has added.
// Without the record, a home keeps what it has.
type origins map[string]origin

// An origin describes a copy, or the empty file under a mount, as a start left it.
type origin struct {
	path   string // on the host
	host   string // the version of the host's file that was copied; empty for a mount
	box    string // mayBeRenewed, or the hash of the names that a filtered copy lacks
	onHost string // the paths of Keep that the host's file had, a line each
}

// mayBeRenewed marks a Seed that may hold a login, which the box may have renewed.
const mayBeRenewed = "renewable"

// isDisposable reports whether the box loses nothing of its own with this file.
func (o origin) isDisposable(st *unix.Stat_t) bool {
	switch {
	case !isRegular(st):
		return false
	case o.host == "": // it was only mounted on
		return st.Size == 0
	case o.box == mayBeRenewed: // an untouched copy has the time of the host's file
		return strings.HasSuffix(o.host, fmt.Sprint(" ", st.Mtim.Nano()))
	}
	return true
}

// readOrigins reads five fields to an entry, each ended by a NUL.
func readOrigins(home string) origins {
	file, _ := safefs.ReadFile(safefs.Cwd, filepath.Join(home, "..", originsName), maxCopy)
	r := origins{}
	for f := strings.Split(string(file.Data), "\x00"); len(f) > 5; f = f[5:] {
		if filepath.IsLocal(f[0]) {
			r[f[0]] = origin{f[1], f[2], f[3], f[4]}
		}
	}
	return r
}

func (r origins) write(home string) error {
	var data []byte
	for _, name := range slices.Sorted(maps.Keys(r)) {
		o := r[name]
		data = append(data, strings.Join([]string{name, o.path, o.host, o.box, o.onHost, ""}, "\x00")...)
	}
	return writeRecord(filepath.Join(home, "..", originsName), data)
}

// hostStamp changes when a file is written or replaced.
func hostStamp(st *unix.Stat_t) string { return fmt.Sprint(st.Ino, st.Size, st.Mtim.Nano()) }

// removeGone removes the copies of files that the host no longer has, and the
// empty files that they were mounted on, which an agent would take for settings.
func (r origins) removeGone(t *tree, inUse func(name string) bool) {
	for name, o := range r {
		if inUse(name) || !safefs.Missing(unix.Access(o.path, unix.F_OK)) {
			continue
		}
		delete(r, name)
		dir, err := safefs.Open(t.dirs["."], filepath.Dir(name), safefs.AsFolder)
		if err != nil {
			continue // the box has removed it, or put a link in the way
		}
		var st unix.Stat_t
		if unix.Fstatat(dir, filepath.Base(name), &st, unix.AT_SYMLINK_NOFOLLOW) == nil && o.isDisposable(&st) {
			_ = unix.Unlinkat(dir, filepath.Base(name), 0) // a box that forbids this could as well have kept a copy
		}
		unix.Close(dir)
	}
}
