package home

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/follow"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// A fresh file of this size is compared by its stamps, and a smaller one by its content.
const minStamped = 64 << 10

// copyIn brings a seed or fresh copy up to date. Last is how an earlier start left it.
func copyIn(t *tree, c Copy, last origin) (now origin, err error) {
	dir, err := t.dir(filepath.Dir(c.Path))
	if err != nil {
		return last, err
	}
	name := filepath.Base(c.Path)
	current := isCurrent(dir, name, c, last)
	if current && last.host != "" {
		return last, nil
	}
	host, err := safefs.ReadFile(safefs.Cwd, c.Source, maxCopy)
	if errors.Is(err, unix.ENOENT) {
		return last, nil
	} else if err != nil {
		return last, safefs.PathError("read", c.Source, err)
	}
	now = origin{path: c.Named, host: hostStamp(&host.Stat)}
	c.Keep, now.held = stillKept(c, host.Data, last)
	if c.Kind == Seed && !c.HostWins {
		now.box = mayBeRenewed
	}
	if !current {
		err = replaceCopy(t, dir, c, host)
	}
	var box unix.Stat_t
	if c.Kind == Fresh && host.Stat.Size >= minStamped && unix.Fstatat(dir, name, &box, unix.AT_SYMLINK_NOFOLLOW) == nil {
		now.box = boxStamp(&box)
	}
	return now, err
}

// stillKept leaves out what the user has removed on the host since the last copy.
// Otherwise the box's would pass for an answer given there.
func stillKept(c Copy, host []byte, last origin) (keep [][]string, held string) {
	if len(c.Keep) == 0 {
		return nil, ""
	}
	before := strings.Split(last.held, "\n")
	for i, holds := range follow.Holds(c.Path, host, c.Keep) {
		line := fmt.Sprintf("%q", c.Keep[i])
		if holds {
			held += line + "\n"
		}
		if holds || !slices.Contains(before, line) {
			keep = append(keep, c.Keep[i])
		}
	}
	return keep, held
}

func replaceCopy(t *tree, dir int, c Copy, host safefs.File) error {
	name := filepath.Base(c.Path)
	// The limit follows the host's file, so that a box cannot slow later starts.
	if box, err := safefs.ReadFile(dir, name, 2*host.Stat.Size+maxSmall); err == nil {
		if len(c.Keep) > 0 && !bytes.Equal(host.Data, box.Data) {
			keep := keepAnswers
			if filepath.Ext(name) == ".toml" {
				keep = keepTables
			}
			host.Data = keep(host.Data, box.Data, c.Keep)
		}
		if c.Kind == Fresh && usable(&box.Stat) && bytes.Equal(host.Data, box.Data) {
			return nil
		}
	}
	return t.write(c.Path, host.Data, safefs.Attributes{Mode: 0o600 | host.Stat.Mode&0o100, Modified: host.Stat.Mtim})
}

// isCurrent reports, without reading either file, that the box's copy can stay.
func isCurrent(dir int, name string, c Copy, last origin) bool {
	var box, host unix.Stat_t
	if unix.Fstatat(dir, name, &box, unix.AT_SYMLINK_NOFOLLOW) != nil || unix.Lstat(c.Source, &host) != nil {
		return false
	}
	switch {
	case !usable(&box) || box.Size == 0 || postdated(&box):
		return false
	case c.Kind == Fresh:
		return last.host == hostStamp(&host) && last.box == boxStamp(&box)
	case c.HostWins && last.host != "":
		return last.host == hostStamp(&host)
	}
	return !modified(&host).After(modified(&box))
}

// boxStamp adds the time of the last change, which a box cannot set.
func boxStamp(st *unix.Stat_t) string { return fmt.Sprint(hostStamp(st), " ", st.Ctim.Nano()) }

func usable(st *unix.Stat_t) bool { return isRegular(st) && st.Mode&0o600 == 0o600 }
