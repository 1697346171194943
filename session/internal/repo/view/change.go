package view

import (
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// inPrivate is [layer.in] for a new private file. It makes the folders on the way.
func (o *overlay) inPrivate(p string, work func(dir int, name string) error) error {
	parent := path.Dir(p)
	if !o.own.has(parent, unix.S_IFDIR) {
		if err := o.reservePrivate(nameCost * int64(strings.Count(p, "/"))); err != nil {
			return err
		}
		dir, err := safefs.MkdirAll(path.Join(o.own.path, parent), safefs.AsFolder)
		if err != nil {
			return err
		}
		unix.Close(dir)
	}
	return o.own.in(p, work)
}

// inReal is [layer.in] for a new real file. The kernel remembers lasting folders, so one that
// the host's gc has removed since is made again.
func (o *overlay) inReal(p string, work func(dir int, name string) error) error {
	err := o.real.in(p, work)
	if parent := path.Dir(p); errors.Is(err, unix.ENOENT) && !o.isWorkTree() && o.locate(parent).isLasting() {
		_ = o.inReal(parent, func(dir int, name string) error { return unix.Mkdirat(dir, name, 0o777) }) // if this fails, so does the next call
		return o.real.in(p, work)
	}
	return err
}

// create makes a name in the layer that its rule says.
func (o *overlay) create(p place, how repo.Rule, work func(dir int, name string) error) error {
	if err := o.mayChange(p); err != nil {
		return err
	}
	switch how {
	case repo.Shared:
		return o.inReal(p.path, work)
	case repo.Private:
		if err := o.reservePrivate(nameCost); err != nil {
			return err
		}
		return o.inPrivate(p.path, work)
	}
	return unix.EPERM
}

// noteMade remembers that the box has made a git directory. If that fails, the directory counts as the user's.
func (o *overlay) noteMade(gitDir string) {
	if repo.IsRecord(gitDir) {
		_ = o.real.in(path.Join(gitDir, repo.MadeInBox), func(dir int, name string) error { return unix.Mknodat(dir, name, unix.S_IFREG|0o644, 0) })
	} else if o.Quota.takeMemory(bookkeeping+len(gitDir)) == nil {
		o.made[gitDir] = true
	}
}

// put replaces the file at a place, as its rule allows.
func (o *overlay) put(p place, d *draft) error {
	switch {
	case p.isLock: // a hook of git commit -a writes the locked index in this way
		return o.replaceLock(p, d)
	case p.file == repo.Checked:
		return o.publish(p, d, o.opened[p.path], nil)
	case p.file == repo.Private:
		if err := o.reservePrivate(int64(len(d.data))); err != nil {
			return err
		}
	}
	return o.create(p, p.file, func(dir int, name string) error { return safefs.Replace(dir, name, d.data, d.attributes()) })
}

// copyOf returns the content of a file as a draft that has no name.
func (o *overlay) copyOf(p place, e entry) (_ *draft, err error) {
	d := &draft{mode: e.stat.Mode & 0o777, modified: e.stat.Mtim}
	if e.draft != nil {
		d.data = slices.Clone(e.draft.data)
	} else {
		d.data, err = e.layer.read(p.path, maxData)
	}
	return d, err
}

// layerToChange returns the layer in which the box may change a file. It first gives a private name its own copy.
func (o *overlay) layerToChange(p place, e entry) (*layer, error) {
	switch {
	case p.file == repo.Shared:
		return &o.real, nil
	case p.file != repo.Private:
		return nil, unix.EPERM
	case e.layer == &o.own:
		return &o.own, nil
	}
	d, err := o.copyOf(p, e)
	if err == nil {
		err = o.put(p, d)
	}
	return &o.own, err
}

// checkSoleName refuses a file that has another name too. A local clone shares its objects
// with the original by hard links, so a change would reach outside.
func checkSoleName(fd int) error {
	var st unix.Stat_t
	err := unix.Fstat(fd, &st)
	if err == nil && st.Mode&unix.S_IFMT != unix.S_IFDIR && st.Nlink > 1 {
		return unix.EPERM
	}
	return err
}

// findRemovable is find for a file that is about to lose its name.
func (o *overlay) findRemovable(p place) (entry, error) {
	e, err := o.find(p)
	if err == nil {
		err = o.mayChange(p)
	}
	if isBoxs := p.isLock && e.draft != nil || p.file == repo.Private && e.layer == &o.own; err == nil && !isBoxs {
		err = o.mayRemove(p, e.stat.Mode)
	}
	return e, err
}

func (o *overlay) unlink(p place, e entry) error {
	if d := o.drafts[p.path]; d != nil {
		if o.discard(d); p.isLock {
			return nil
		}
	}
	if p.file == repo.Private && e.layer == &o.own {
		return o.own.remove(p.path, 0)
	}
	if p.keepsOwnVersion() || p.isConfig() {
		_ = o.own.remove(p.path, 0) // the box seldom has a version of its own
	}
	err := o.changeReal(p, func() error { return o.real.remove(p.path, 0) })
	if e.draft != nil && safefs.Missing(err) {
		return nil
	}
	return err
}

func (o *overlay) removeFolder(p place) error {
	if err := o.mayChange(p); err != nil {
		return err
	}
	if names, err := o.privateNames(p); err != nil || len(names) > 0 {
		return unix.ENOTEMPTY
	}
	if p.folder == repo.Private && !o.real.has(p.path, unix.S_IFDIR) {
		return o.own.remove(p.path, unix.AT_REMOVEDIR)
	}
	if err := o.mayRemove(p, unix.S_IFDIR); err != nil {
		return err
	}
	if err := o.real.remove(p.path, unix.AT_REMOVEDIR); err != nil {
		return err
	}
	_ = o.own.remove(p.path, unix.AT_REMOVEDIR) // most shared folders have no private one
	return nil
}

// move renames within a layer if the rule stays the same. Otherwise it copies the file, and removes the original.
func (o *overlay) move(from, to place, e entry, flags uint32) error {
	how, isFile := to.ruleFor(e.stat.Mode), e.kind() == unix.S_IFREG
	alike := how == from.ruleFor(e.stat.Mode) && from.gitDir == to.gitDir
	switch {
	case how == repo.Refused:
		return unix.EPERM
	case alike && how == repo.Shared && (isFile || o.isWorkTree()):
		return o.inReal(to.path, func(int, string) error { return o.real.rename(from.path, to.path, flags) })
	case alike && how == repo.Private && e.layer == &o.own && !o.real.has(from.path, unix.S_IFDIR):
		return o.inPrivate(to.path, func(int, string) error { return o.own.rename(from.path, to.path, flags) })
	case !isFile:
		return unix.EXDEV // mv then copies, and each name in a folder meets its own rule
	}
	if flags&unix.RENAME_NOREPLACE != 0 {
		if _, err := o.find(to); err == nil {
			return unix.EEXIST
		}
	}
	if d := e.draft; d != nil && from.isLock && from.path == to.path+".lock" {
		return o.commitLock(d, to)
	}
	d, err := o.copyOf(from, e)
	if err == nil {
		err = o.put(to, d)
	}
	if err != nil {
		return err
	}
	return o.unlink(from, e)
}

// chmod never takes away a permission that the host's git needs. If git could not read HEAD or
// objects, it would pass over the git directory.
func (o *overlay) chmod(p place, mode uint32) error {
	e, err := o.find(p)
	if err != nil {
		return err
	}
	l, isFolder := e.layer, e.kind() == unix.S_IFDIR
	if mode = mode&0o777 | 0o400; isFolder {
		mode |= e.stat.Mode&unix.S_ISGID | 0o700
	}
	switch {
	case mode == e.stat.Mode&0o7777:
		return nil
	case e.draft != nil && !e.draft.sealed:
		e.draft.mode = mode
		return nil
	case p.isConfig():
		// Git init tries this on the config, and turns core.fileMode off unless it seems to work.
		if o.flipped == p.path {
			o.flipped = ""
		} else if (mode^e.stat.Mode)&0o777 == unix.S_IXUSR {
			o.flipped = p.path
		}
		return nil
	case !isFolder:
		l, err = o.layerToChange(p, e)
	case l == &o.real && (p.folder != repo.Shared || p.name == "" || o.mayRemove(p, e.stat.Mode) != nil):
		err = unix.EPERM
	}
	if err != nil {
		return err
	}
	fd, err := l.open(p.path, unix.O_PATH)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	if err := checkSoleName(fd); err != nil {
		return err
	}
	return safefs.Chmod(fd, mode)
}

// touch sets the time of a file. Git does so to keep an object that it needs from being pruned.
func (o *overlay) touch(p place, modified time.Time) error {
	e, err := o.find(p)
	if err != nil {
		return err
	}
	when := unix.NsecToTimespec(modified.UnixNano())
	if e.draft != nil {
		e.draft.modified = when
		return nil
	}
	return e.layer.in(p.path, func(dir int, name string) error {
		return unix.UtimesNanoAt(dir, name, []unix.Timespec{when, when}, unix.AT_SYMLINK_NOFOLLOW)
	})
}
