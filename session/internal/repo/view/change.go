package view

import (
	"cmp"
	"slices"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// Symlink makes a link, but none that the host's git would follow out of its git directory.
func (v *View) Symlink(_ <-chan struct{}, in *fuse.InHeader, target, name string, out *fuse.EntryOut) fuse.Status {
	p, err := v.child(in.NodeId, name)
	if err != nil {
		return status(err)
	}
	if !v.mayBeLink(p) {
		return fuse.EPERM
	}
	if err := v.create(p, p.file, func(dir int, name string) error { return unix.Symlinkat(target, dir, name) }); err != nil {
		return status(err)
	}
	return status(v.lookup(p, out))
}

func (v *View) mayBeLink(p place) bool {
	return p.file == private || p.file == shared && v.Modules != ""
}

// Link refuses hard links, since one file would have two rules. Git then renames instead.
func (v *View) Link(<-chan struct{}, *fuse.LinkIn, string, *fuse.EntryOut) fuse.Status {
	return fuse.EPERM
}

// Mknod refuses FIFOs and sockets, on which the host's git would hang.
func (v *View) Mknod(<-chan struct{}, *fuse.MknodIn, string, *fuse.EntryOut) fuse.Status {
	return fuse.EPERM
}

// Unlink removes a file. Where the box has its own version of a private file, the real one shows again.
func (v *View) Unlink(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	p, err := v.child(in.NodeId, name)
	if err != nil {
		return status(err)
	}
	e, err := v.find(p)
	if err == nil {
		err = v.mayUnlink(p, e)
	}
	if err == nil {
		err = v.unlink(p, e)
	}
	return status(err)
}

func (v *View) mayUnlink(p place, e entry) error {
	if err := v.mayChange(p); err != nil || p.isLock && e.draft != nil || p.file == private && e.layer == &v.own {
		return err
	}
	return v.mayRemove(p, e.stat.Mode)
}

func (v *View) unlink(p place, e entry) error {
	if d := v.drafts[p.path]; d != nil {
		if v.discard(d); p.isLock {
			return nil
		}
	}
	if p.file == private && e.layer == &v.own {
		return v.own.remove(p.path, 0)
	}
	if p.keepsOwnVersion() || p.content == configText {
		_ = v.own.remove(p.path, 0) // there is seldom one
	}
	err := v.watchRefs(p, func() error { return v.real.remove(p.path, 0) })
	if e.draft != nil && safefs.Missing(err) {
		return nil
	}
	return err
}

// Rename moves a file. Between two rules it moves a copy, so no open file changes its rule.
func (v *View) Rename(_ <-chan struct{}, in *fuse.RenameIn, fromName, toName string) fuse.Status {
	from, errFrom := v.child(in.NodeId, fromName)
	to, errTo := v.child(in.Newdir, toName)
	if err := cmp.Or(errFrom, errTo); err != nil {
		return status(err)
	}
	if in.Flags&^unix.RENAME_NOREPLACE != 0 {
		return fuse.EINVAL
	}
	e, err := v.find(from)
	if err == nil {
		err = cmp.Or(v.mayUnlink(from, e), v.mayChange(to))
	}
	if err == nil {
		err = v.move(from, to, e, in.Flags)
	}
	if err == nil {
		v.moveNodes(from.path, to.path, e.kind() == unix.S_IFDIR)
	}
	return status(err)
}

func (v *View) move(from, to place, e entry, flags uint32) error {
	how, isFile := to.ruleFor(e.stat.Mode), e.kind() == unix.S_IFREG
	alike := how == from.ruleFor(e.stat.Mode) && from.gitDir == to.gitDir
	switch {
	case how == refused:
		return unix.EPERM
	case alike && how == shared && (isFile || v.Modules != ""):
		return v.inReal(to.path, func(int, string) error { return v.real.rename(from.path, to.path, flags) })
	case alike && how == private && e.layer == &v.own && !v.real.has(from.path, unix.S_IFDIR):
		return v.inPrivate(to.path, func(int, string) error { return v.own.rename(from.path, to.path, flags) })
	case !isFile:
		return unix.EXDEV // mv then copies, and each name in a folder meets its own rule
	}
	if flags&unix.RENAME_NOREPLACE != 0 {
		if _, err := v.find(to); err == nil {
			return unix.EEXIST
		}
	}
	if d := e.draft; d != nil && from.isLock && from.path == to.path+".lock" {
		return v.commitLock(d, to)
	}
	d, err := v.copyOf(from, e)
	if err == nil {
		err = v.put(to, d)
	}
	if err != nil {
		return err
	}
	return v.unlink(from, e)
}

// copyOf returns the content of a file as a draft that has no name.
func (v *View) copyOf(p place, e entry) (_ *draft, err error) {
	d := &draft{mode: e.stat.Mode & 0o777, modified: e.stat.Mtim}
	if e.draft != nil {
		d.data = slices.Clone(e.draft.data)
	} else {
		d.data, err = e.layer.read(p.path, maxData)
	}
	return d, err
}

// put replaces the file at a place, as its rule allows.
func (v *View) put(p place, d *draft) error {
	switch {
	case p.isLock: // a hook of git commit -a writes the locked index in this way
		return v.replaceLock(p, d)
	case p.file == checked:
		return v.publish(p, d, v.opened[p.path], nil)
	case p.file == private:
		if err := v.reservePrivate(int64(len(d.data))); err != nil {
			return err
		}
	}
	return v.create(p, p.file, func(dir int, name string) error { return safefs.Replace(dir, name, d.data, d.attributes()) })
}

// SetAttr changes the size, the mode or the times of a file.
func (v *View) SetAttr(_ <-chan struct{}, in *fuse.SetAttrIn, out *fuse.AttrOut) fuse.Status {
	n := v.nodes[in.NodeId]
	p := v.locate(n.path)
	err := v.mayChange(p)
	if size, ok := in.GetSize(); ok && err == nil {
		err = v.truncate(p, v.handles[in.Fh], size)
	}
	if mode, ok := in.GetMode(); ok && err == nil {
		err = v.chmod(p, mode)
	}
	if modified, ok := in.GetMTime(); ok && err == nil {
		err = v.touch(p, modified)
	}
	if err == nil {
		err = v.describe(n, out)
	}
	return status(err)
}

// truncate has no handle if the file was named by its path.
func (v *View) truncate(p place, h *handle, size uint64) (err error) {
	if h == nil {
		var out fuse.OpenOut
		if h, err = v.addHandle(&out, func(h *handle) error { return v.openToWrite(h, p, unix.O_WRONLY) }); err != nil {
			return err
		}
		defer v.closeHandle(out.Fh)
	}
	if h.draft != nil {
		return v.resize(h.draft, size)
	}
	if err := v.reserveGrowth(h.layer, h.fd, size, 0); err != nil {
		return err
	}
	return unix.Ftruncate(h.fd, int64(size))
}

// chmod never takes a permission that the host's git needs. If that could not read HEAD or
// objects, it would pass over the git directory.
func (v *View) chmod(p place, mode uint32) error {
	e, err := v.find(p)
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
	case p.content == configText:
		// Git init tries this on the config, and turns core.fileMode off unless it seems to work.
		if v.flipped == p.path {
			v.flipped = ""
		} else if (mode^e.stat.Mode)&0o777 == unix.S_IXUSR {
			v.flipped = p.path
		}
		return nil
	case !isFolder:
		l, err = v.layerToChange(p, e)
	case l == &v.real && (p.folder != shared || p.name == "" || v.mayRemove(p, e.stat.Mode) != nil):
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

// touch is how git keeps an object that it needs from being pruned.
func (v *View) touch(p place, modified time.Time) error {
	e, err := v.find(p)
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
