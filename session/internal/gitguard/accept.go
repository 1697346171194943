package gitguard

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// maxShown bounds a change that the user is asked to read and accept.
const maxShown = 16 << 10

var errEnded = errors.New("the git guard is not running")

// change is what a revert took away.
type change struct {
	path     string
	rejected entry
	keys     []string // in a config file, the settings that were put back
}

// offer remembers a change that can be accepted, and returns the whole of it as text.
func (r *report) offer(c change) string {
	var text strings.Builder
	switch {
	case c.keys != nil:
		settings, err := gitconfig.Parse(c.rejected.data)
		if err != nil || c.keys[0] == reordered {
			return ""
		}
		for _, key := range c.keys {
			before := text.Len()
			for _, s := range settings {
				if s.Key == key {
					fmt.Fprintf(&text, "%s = %q\n", key, s.Value)
				}
				if s.Key == key && s.IsInclude() {
					return "" // the other file would not have been shown
				}
			}
			if text.Len() == before {
				fmt.Fprintf(&text, "%s is removed\n", key)
			}
		}
	case c.rejected.kind == file && filepath.Base(filepath.Dir(c.path)) == "hooks":
		text.WriteString(c.rejected.data)
	}
	if text.Len() == 0 || text.Len() > maxShown || len(r.findings) >= maxFindings {
		return ""
	}
	if r.offers == nil {
		r.offers = map[[2]string]change{}
	}
	r.offers[[2]string{r.current(c.path), text.String()}] = c
	return text.String()
}

// onto returns e with the change made again, and nothing else of the rejected file.
func (c change) onto(e entry) entry {
	if c.keys == nil {
		return c.rejected
	}
	if e.kind != file {
		e = entry{kind: file, mode: c.rejected.mode}
	}
	e.data, _ = rewriteConfig(e.data, c.rejected.data, func(s gitconfig.Setting) bool { return slices.Contains(c.keys, s.Key) })
	return e
}

// Accept puts back exactly the Change of a finding. From then on it counts as
// the user's, for every box that runs in the repository.
func (g *Guard) Accept(ctx context.Context, f Finding) error {
	return g.withPeers(ctx, func(sessions dir, all []peer) error {
		c, ok := g.report.offers[[2]string{f.Path, f.Change}]
		if !ok {
			return hint.Errorf("the change to %q cannot be accepted while a box runs", f.Path).Hint("repeat it once no box runs")
		}
		if slices.ContainsFunc(all, func(p peer) bool { return len(p.held) == 0 }) {
			return hint.Errorf("a box of an older nsbox runs in this repository, and would revert it again").Hint("end that box first")
		}
		// The records come first, so that no guard meets the change before it knows of it.
		for _, p := range all {
			row := appendEntry(nil, p.ownPath(c.path), c.onto(p.baseline[c.path]))
			if err := appendToRecord(sessions, p.name, row); err != nil {
				return err
			}
		}
		d, err := g.anchors.openDir(filepath.Dir(c.path))
		if err != nil {
			return err
		}
		defer d.close()
		name := filepath.Base(c.path)
		if c.keys != nil {
			defer d.lock(name, time.Now().Add(lockPatience))()
		}
		now, err := d.read(name)
		if err != nil {
			return err
		}
		if err := d.write(name, c.onto(now)); err != nil {
			return pathError("write", f.Path, err)
		}
		g.report.findings = slices.DeleteFunc(g.report.findings, func(o Finding) bool { return o.Path == f.Path && o.Change == f.Change })
		g.told = 0
		return nil
	})
}

// AddWritable guards one more real path as a start would have. Call it before the box gets the path.
func (g *Guard) AddWritable(ctx context.Context, path string) error {
	if g.record == nil {
		return nil
	}
	return g.withPeers(ctx, func(sessions dir, all []peer) error {
		old := g.record
		wider := &record{scope: old.scope, started: old.started, baseline: map[string]entry{}}
		wider.writable = append(slices.Clone(old.writable), path)
		rows := appendRow(nil, "writable", path, "", "")
		aliased := hostpath.Overlap(path, old.common) // as in mountRepository
		if aliased {
			wider.readOnly, rows = nil, appendRow(rows, "unsealed", "", "", "")
		}
		if err := g.anchor(path); err != nil {
			return err
		}
		s := sweep{record: wider, purpose: recording, anchors: g.anchors, indexes: &indexCache{known: map[string][]string{}}}
		if err := s.run(); err != nil {
			return err
		}
		for _, p := range all {
			wider.inherit(p)
		}
		for name, e := range wider.baseline {
			if !old.guards(name) {
				rows = appendEntry(rows, name, e)
			}
		}
		if err := appendToRecord(sessions, filepath.Base(g.file), rows); err != nil {
			return err
		}
		if old.writable = wider.writable; aliased {
			// They stay held, so that they do not pass for new worktrees.
			g.lateWorktrees, g.readOnlyDirs = append(g.lateWorktrees, g.readOnlyDirs...), nil
		}
		return nil
	})
}

// withPeers runs work with the living sessions of the repository, this one
// included, while none can start and this one does not sweep.
func (g *Guard) withPeers(ctx context.Context, work func(sessions dir, all []peer) error) error {
	if g.record == nil {
		return errEnded
	}
	sessions, err := lockSessions(ctx, g.state)
	if err != nil {
		return err
	}
	defer safefs.Release(sessions.fd)
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stop.Load() {
		return errEnded
	}
	all, err := g.peers(sessions)
	if err != nil {
		return err
	}
	g.seen = nil
	g.timer.Wake()
	return work(sessions, slices.DeleteFunc(all, func(p peer) bool { return !p.alive }))
}

func appendToRecord(sessions dir, name string, rows []byte) error {
	fd, err := safefs.Open(sessions.fd, name, unix.O_WRONLY|unix.O_APPEND)
	if err == nil {
		defer unix.Close(fd)
		err = appendRows(fd, rows)
	}
	if err != nil && !safefs.Missing(err) { // else that session has just ended
		return pathError("write", sessions.join(name), err)
	}
	return nil
}
