package held

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// Accept puts a held change into the project. It does nothing for one that was never moved out, and refuses
// to replace what has changed since.
func (p *Project) Accept(ctx context.Context, id string) error {
	if _, err := os.Lstat(p.file("kept", id)); safefs.Missing(err) {
		return nil
	}
	s, err := p.lock(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	made, badMade := readRecord(p.file("kept", id, "made"))
	left, badLeft := readRecord(p.file("kept", id, "left"))
	if err := cmp.Or(badMade, badLeft); err != nil {
		return err
	}
	kept, err := safefs.OpenTrusted(p.file("kept", id, "files"), safefs.AsFolder)
	if err != nil {
		return err
	}
	defer unix.Close(kept)
	c := newChange(made.paths, left.entries, made.entries)
	now, waiting := scanPaths(s.root, c.paths, nil), scanPaths(kept, c.paths, nil)
	for _, path := range c.pathsIn(now, left.entries) {
		file, wanted := hostpath.Quote(p.file("kept", id, "files", path)), made.entries[path]
		if e, was := now[path], left.entries[path]; !e.same(was) && !e.same(wanted) && (e.exists() || was.data != "") {
			refusal := hint.Errorf("%q has changed since the box's version was held, so it stays as it is", path)
			if !wanted.exists() {
				return refusal.Hint("the box had deleted it; if you want that too, delete it yourself")
			}
			return refusal.Hint("take what you want from the box's: diff -u %s %s", hostpath.Quote(filepath.Join(p.Path, path)), file)
		}
		// A box can still write a file that it had open, or that has a second name.
		if wanted.isHashed() && waiting[path].isHashed() && waiting[path].data != wanted.data {
			return hint.Errorf("the box's version of %q has changed since it was shown", path).Hint("review %s, and copy it yourself", file)
		}
	}
	for i, path := range c.paths {
		wanted := made.entries[path]
		err := inFolder(s.root, path, nil, func(dir int, name string) error {
			switch {
			case c.modeOnly[path]:
				return chmod(dir, name, wanted.mode)
			case now[path].same(wanted):
				return nil
			case !wanted.exists() || wanted.kind() == unix.S_IFDIR || now[path].isFolder(): // a rename could not replace it
				if err := os.RemoveAll(safefs.ProcPath(dir) + "/" + name); err != nil || !wanted.exists() {
					return err
				}
			}
			if !waiting[path].exists() {
				return move(s.root, asideName(id, i), dir, name)
			}
			return move(kept, path, dir, name)
		})
		if err != nil {
			return fmt.Errorf("cannot put the box's %q in place: %w", path, err)
		}
	}
	now = scanPaths(s.root, c.paths, s.keepCopy)
	for _, path := range c.pathsIn(s.record.entries, now) {
		s.record.entries.take(now, path)
	}
	return cmp.Or(s.copyErr, s.save(), os.RemoveAll(p.file("kept", id)))
}
