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

// copyUnfiltered brings a Seed or Fresh copy up to date. Last is how an earlier start left it.
func copyUnfiltered(t *tree, c Copy, last origin) (now origin, err error) {
	box, err := t.statCopy(c.Path)
	if err != nil {
		return last, err
	}
	current := c.Kind == Seed && isIntact(&box) && isUpToDate(&box, c, last)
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
	c.Keep, now.onHost = stillKept(c, host.Data, last)
	if c.Kind == Seed && !c.HostWins {
		now.box = mayBeRenewed
	}
	if current {
		return now, nil
	}
	return now, replaceCopy(t, c, host)
}

// isIntact reports whether the box has left a file that can stay. A date in the future would keep it for ever.
func isIntact(box *unix.Stat_t) bool { return usable(box) && box.Size > 0 && !postdated(box) }

// isUpToDate reports, without reading either file, whether the host has nothing newer than the box's Seed.
func isUpToDate(box *unix.Stat_t, c Copy, last origin) bool {
	var host unix.Stat_t
	if unix.Lstat(c.Source, &host) != nil {
		return false
	} else if c.HostWins && last.host != "" {
		return last.host == hostStamp(&host)
	}
	return !modified(&host).After(modified(box))
}

// copyFiltered is [copyUnfiltered] for a file whose text the plan has filtered.
func copyFiltered(t *tree, c Copy, last origin) (now origin, err error) {
	now = origin{path: c.Named, box: "lacks " + digest([]byte(strings.Join(c.Lacks, "\x00")))}
	lacksOther := now.box != last.box // the user may have withdrawn a secret
	if lacksOther {
		removeBackups(t, c.Backups)
	}
	if c.Kind == Shell {
		return now, nil // it is mounted
	}
	box, err := t.statCopy(c.Path)
	if err != nil {
		return last, err
	}
	host := safefs.File{Data: []byte(c.Text)}
	_ = unix.Stat(c.Source, &host.Stat) // only its time and its mode are used
	now.host = c.stamp
	c.Keep, now.onHost = stillKept(c, host.Data, last)
	if c.Kind == Seed && isIntact(&box) && last.host == now.host {
		return now, nil
	}
	if lacksOther && len(c.Keep) > 0 && usable(&box) && box.Size > 0 {
		// The answers that are kept from the earlier copy must not bring back what is now withheld. Any other
		// secret in them was added in the box and may stay, unless no record says what the host had.
		rules := *c.Rules
		rules.Allowed = func(setting string) bool { return last.host != "" && !slices.Contains(c.Lacks, setting) }
		old, _ := t.read(c.Path, 2*host.Stat.Size+maxSmall) // without it, nothing is kept
		if err := t.write(c.Path, []byte(rules.Filter(c.Path, string(old.Data)).Text), safefs.Attributes{}); err != nil {
			return last, err
		}
	}
	return now, replaceCopy(t, c, host)
}

// removeBackups removes the files that match globs, whose folders are fixed names.
func removeBackups(t *tree, globs []string) {
	for _, glob := range globs {
		dir, err := safefs.Open(t.dirs["."], filepath.Dir(glob), safefs.ForListing)
		if err != nil {
			continue // the agent has made none
		}
		names, _ := safefs.List(dir)
		for _, name := range names {
			if matches, _ := filepath.Match(filepath.Base(glob), name); matches {
				_ = unix.Unlinkat(dir, name, 0) // a box that forbids this could as well have kept a copy
			}
		}
		unix.Close(dir)
	}
}

// stillKept returns the paths of [Entry.Keep] without those that the user has removed on the host since the last copy.
// Otherwise the box's copy of such a setting would pass for an answer that was given in the box.
func stillKept(c Copy, host []byte, last origin) (keep [][]string, onHost string) {
	if len(c.Keep) == 0 {
		return nil, ""
	}
	before := strings.Split(last.onHost, "\n")
	for i, values := range follow.ValuesAt(c.Path, host, c.Keep...) {
		holds := slices.ContainsFunc(values, func(text string) bool { return text != "false" && text != "null" })
		line := fmt.Sprintf("%q", c.Keep[i])
		if holds {
			onHost += line + "\n"
		}
		if holds || !slices.Contains(before, line) {
			keep = append(keep, c.Keep[i])
		}
	}
	return keep, onHost
}

// replaceCopy writes the host's text to the sandbox home, with the answers that the user gave in the box.
func replaceCopy(t *tree, c Copy, host safefs.File) error {
	// The limit follows the host's file, so that a box cannot slow later starts.
	if box, err := t.read(c.Path, 2*host.Stat.Size+maxSmall); err == nil {
		if len(c.Keep) > 0 && !bytes.Equal(host.Data, box.Data) {
			keep := keepAnswers
			if filepath.Ext(c.Path) == ".toml" {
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

func usable(st *unix.Stat_t) bool { return isRegular(st) && st.Mode&0o600 == 0o600 }
