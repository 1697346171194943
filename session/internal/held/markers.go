package held

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// A running session locks a marker, which is an empty file, and keeps its modification time at the time until which it
// expects to live. A kill drops the lock, and the time stays. An ended session sets the time to zero, so that the next
// can use the same file, and a usual start creates none.

// markers is what a project's markers say.
type markers struct {
	running   int
	killed    []string  // the paths of those whose session was killed
	lastAlive time.Time // of the killed sessions
	free      string    // the path of one that is not in use
}

// count returns the number of sessions whose changes have not been reviewed yet.
func (m markers) count() int { return m.running + len(m.killed) }

func (p *Project) readMarkers() (m markers) {
	for i := 0; ; i++ {
		path := p.file(fmt.Sprint("session-", i))
		info, err := os.Stat(path)
		if err != nil {
			m.free = cmp.Or(m.free, path)
			return m
		}
		switch alive := info.ModTime(); {
		case alive.Unix() == 0:
			m.free = cmp.Or(m.free, path)
		case isLocked(path):
			m.running++
		default:
			if m.killed = append(m.killed, path); alive.After(m.lastAlive) {
				m.lastAlive = alive
			}
		}
	}
}

func isLocked(marker string) bool {
	fd, err := safefs.OpenTrusted(marker, unix.O_RDWR) // NFS locks only a file that is open for writing
	if err != nil {
		return false
	}
	defer safefs.Release(fd)
	return unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) != nil
}

// takeMarker locks a free marker, and returns its descriptor. The caller has locked the store.
func takeMarker(path string) (int, error) {
	fd, err := safefs.OpenTrusted(path, unix.O_RDWR|unix.O_CREAT)
	if err != nil {
		return -1, safefs.PathError("open", path, err)
	}
	if err = cmp.Or(unix.Flock(fd, unix.LOCK_SH), setAlive(path, time.Now())); err != nil {
		safefs.Release(fd)
	}
	return fd, err
}

func setAlive(marker string, until time.Time) error { return os.Chtimes(marker, time.Time{}, until) }
