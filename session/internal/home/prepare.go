package home

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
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
	for _, path := range p.create {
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
	for _, c := range p.Copies {
		if c.Kind == Login {
			err = syncLogin(t, c, true)
		} else {
			err = copyIn(t, c)
		}
		if err != nil {
			return err
		}
	}
	return p.mountPoints(t, all)
}

func (p *Plan) mountPoints(t *tree, all []mounts.Mount) error {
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
				err = t.touch(path)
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

// copyIn brings a seed or fresh copy up to date.
func copyIn(t *tree, c Copy) error {
	if c.Kind == Settings {
		return writeSettings(t, c)
	}
	dir, err := t.dir(filepath.Dir(c.Path))
	if err != nil {
		return err
	}
	name := filepath.Base(c.Path)
	if c.Kind == Seed && seedIsCurrent(dir, name, c.Source) {
		return nil
	}
	host, err := safefs.ReadFile(safefs.Cwd, c.Source, maxCopy)
	if errors.Is(err, unix.ENOENT) {
		return nil
	} else if err != nil {
		return safefs.PathError("read", c.Source, err)
	}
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

// seedIsCurrent reports whether the box has a sound copy that is no older than
// the host's file.
func seedIsCurrent(dir int, name, source string) bool {
	var box, host unix.Stat_t
	if unix.Fstatat(dir, name, &box, unix.AT_SYMLINK_NOFOLLOW) != nil || unix.Lstat(source, &host) != nil {
		return false
	}
	sound := usable(&box) && box.Size > 0 && !postdated(&box)
	return sound && !modified(&host).After(modified(&box))
}

func usable(st *unix.Stat_t) bool { return isRegular(st) && st.Mode&0o600 == 0o600 }
