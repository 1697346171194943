package held

import (
	"cmp"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// A running session locks a marker, gives it a size, and keeps its modification time at the time until which it expects
// to live. A kill drops the lock, and the rest stays. An ended session empties the marker, so that the next can use the
// same file, and a usual start creates none. Unlike a time, the size is the same in a copy of the state folder.

const markerPrefix = "session-"

// markers is what a project's markers say.
type markers struct {
	running   int
	killed    []string  // the paths of those whose session was killed
	lastAlive time.Time // of the killed sessions
	free      string    // the path of one that is not in use, if there is one
}

// count returns the number of sessions whose changes have not been reviewed yet.
func (m markers) count() int { return m.running + len(m.killed) }

func (p *Project) readMarkers() (m markers) {
	names, _ := os.ReadDir(p.file()) // most folders have never had a box
	for _, name := range names {
		if !strings.HasPrefix(name.Name(), markerPrefix) {
			continue
		}
		path := p.file(name.Name())
		switch info, err := name.Info(); {
		case err != nil:
		case info.Size() == 0:
			m.free = path
		case isLocked(path):
			m.running++
		default:
			if m.killed = append(m.killed, path); info.ModTime().After(m.lastAlive) {
				m.lastAlive = info.ModTime()
			}
		}
	}
	return m
}

// isLocked asks for a shared lock, so that two commands which ask at once do not take each other for a session.
func isLocked(marker string) bool {
	fd, err := safefs.OpenTrusted(marker, safefs.ForReading)
	if err != nil {
		return false
	}
	defer safefs.Release(fd)
	return unix.Flock(fd, unix.LOCK_SH|unix.LOCK_NB) != nil
}

// takeMarker locks a free marker, and returns its descriptor. The caller has locked the store.
func takeMarker(path string) (int, error) {
	fd, err := safefs.OpenTrusted(path, unix.O_RDWR|unix.O_CREAT)
	if err != nil {
		return -1, safefs.PathError("open", path, err)
	}
	if err = cmp.Or(unix.Flock(fd, unix.LOCK_EX), unix.Ftruncate(fd, 1)); err != nil { // a hole takes no room on a full disk
		safefs.Release(fd)
	}
	return fd, err
}

func setAlive(marker string, until time.Time) error { return os.Chtimes(marker, time.Time{}, until) }
