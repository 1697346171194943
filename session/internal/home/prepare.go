package home

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/state"
)

// Prepare makes the sandbox home, the shared folders and the copies. all is the
// box's whole list of mounts, in order and with p.Mounts in it: each one that
// lands in the sandbox home gets a real folder or file there.
//
// Any number of starts may prepare one home at once. The wait for another
// one ends when ctx is done.
func (p *Plan) Prepare(ctx context.Context, all []mounts.Mount) error {
	if err := p.prepare(ctx, all); err != nil {
		return hint.Errorf("cannot prepare the sandbox home: %w", err).Hint("check that path and the free space; removing %q gives a new home", p.dir)
	}
	return nil
}

func (p *Plan) prepare(ctx context.Context, all []mounts.Mount) error {
	if p.unread != nil {
		return p.unread
	}
	for _, path := range p.Create {
		fd, err := safefs.MkdirAll(path, safefs.AsFolder)
		if err != nil {
			return safefs.PathError("mkdir", path, err)
		}
		unix.Close(fd)
	}
	t, err := openTree(ctx, p.dir)
	if err != nil {
		return err
	}
	defer t.close()
	for _, path := range p.own {
		if _, err := t.dir(path); err != nil {
			return err
		}
	}
	for _, e := range p.excerpts {
		_ = state.WriteFile(e.path, []byte(e.text)) // the next start then reads the whole file
	}
	last, now := readOrigins(p.dir), origins{}
	// Logins come first, because a renewal is checked against the account that the box's other files name.
	for _, c := range p.Copies {
		if c.Kind != Login {
			continue
		}
		if err := syncLogin(t, c, true); err != nil {
			return err
		}
	}
	for _, c := range p.Copies {
		switch {
		case c.Kind == Login:
		case c.stamp != "":
			now[c.Path], err = copyFiltered(t, c, last[c.Path])
		case c.Kind == Settings:
			now[c.Path], err = origin{path: c.Named, host: string(Settings)}, writeSettings(t, c)
		default:
			now[c.Path], err = copyUnfiltered(t, c, last[c.Path])
		}
		if err != nil {
			return err
		}
	}
	if err := p.mountPoints(t, all, now); err != nil {
		return err
	}
	next := maps.Clone(last)
	next.removeGone(t, func(name string) bool { _, ok := now[name]; return ok })
	maps.Copy(next, now)
	if maps.Equal(next, last) {
		return nil
	}
	return next.write(p.dir)
}

// mountPoints makes a folder, a file or a link for each mount that lands in the sandbox home. It notes the files in now.
func (p *Plan) mountPoints(t *tree, all []mounts.Mount, now origins) error {
	var covered []string // what lies beneath these is not in the sandbox home
	for _, m := range all[slices.Index(all, p.Mounts[0])+1:] {
		target := filepath.Clean(m.Target)
		if target == p.target || !hostpath.Within(p.target, target) || hostpath.WithinAny(covered, target) {
			continue
		}
		path := target[len(p.target)+1:]
		var err error
		switch m.Kind {
		case mounts.KindHidden, mounts.KindPinned:
			continue
		case mounts.KindBind:
			var st unix.Stat_t
			if unix.Stat(m.Source, &st) != nil {
				continue // the engine skips it or reports it
			}
			if st.Mode&unix.S_IFMT == unix.S_IFDIR {
				_, err = t.dir(path)
			} else {
				now[path], err = cmp.Or(now[path], origin{path: m.Source}), t.touch(path)
			}
		case mounts.KindFile:
			err = t.touch(path)
		case mounts.KindSymlink:
			err = t.symlink(path, m.Source)
		default:
			_, err = t.dir(path)
		}
		if err != nil {
			return err
		}
		if m.Kind != mounts.KindDir {
			covered = append(covered, target)
		}
	}
	return nil
}
