package view

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// Mkdir makes a folder that its owner can always use.
func (v *View) Mkdir(_ <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	p, err := v.child(in.NodeId, name)
	if err == nil {
		err = v.create(p, p.folder, func(dir int, name string) error { return unix.Mkdirat(dir, name, in.Mode&0o777|0o700) })
	}
	if err != nil {
		return status(err)
	}
	if p.name == "" {
		v.noteMade(p.gitDir)
	}
	return status(v.lookup(p, out))
}

// noteMade remembers that the box has made a git directory. If that fails, the directory counts as the user's.
func (v *View) noteMade(gitDir string) {
	if isRecord(gitDir) {
		_ = v.real.in(path.Join(gitDir, repo.MadeInBox), func(dir int, name string) error { return unix.Mknodat(dir, name, unix.S_IFREG|0o644, 0) })
	} else if v.Quota.takeMemory(bookkeeping+len(gitDir)) == nil {
		v.made[gitDir] = true
	}
}

// Rmdir removes an empty folder from both layers.
func (v *View) Rmdir(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	p, err := v.child(in.NodeId, name)
	if err == nil {
		err = v.removeFolder(p)
	}
	return status(err)
}

func (v *View) removeFolder(p place) error {
	if err := v.mayChange(p); err != nil {
		return err
	}
	if names, err := v.privateNames(p); err != nil || len(names) > 0 {
		return unix.ENOTEMPTY
	}
	if p.folder == private && !v.real.has(p.path, unix.S_IFDIR) {
		return v.own.remove(p.path, unix.AT_REMOVEDIR)
	}
	if err := v.mayRemove(p, unix.S_IFDIR); err != nil {
		return err
	}
	if err := v.real.remove(p.path, unix.AT_REMOVEDIR); err != nil {
		return err
	}
	_ = v.own.remove(p.path, unix.AT_REMOVEDIR) // most shared folders have no private one
	return nil
}

// OpenDir opens a folder.
func (v *View) OpenDir(_ <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	p := v.locate(v.nodes[in.NodeId].path)
	e, err := v.find(p)
	if err == nil {
		err = v.mayOpen(p)
	}
	if err == nil && e.kind() != unix.S_IFDIR {
		err = unix.ESTALE
	}
	if err == nil {
		_, err = v.addHandle(out, func(h *handle) (err error) {
			h.fd, err = e.layer.open(p.path, safefs.ForListing)
			return err
		})
	}
	return status(err)
}

// ReadDir lists a folder as it was when the listing began.
func (v *View) ReadDir(_ <-chan struct{}, in *fuse.ReadIn, out *fuse.DirEntryList) fuse.Status {
	h := v.handles[in.Fh]
	if in.Offset == 0 || h.listing == nil {
		v.dropListing(h)
		listing, err := v.list(v.locate(v.nodes[in.NodeId].path))
		if err == nil {
			err = v.Quota.takeMemory(bookkeeping * len(listing))
		}
		if err != nil {
			return status(err)
		}
		h.listing = listing
	}
	for _, e := range h.listing[min(in.Offset, uint64(len(h.listing))):] {
		if !out.AddDirEntry(e) {
			break
		}
	}
	return fuse.OK
}

// ReleaseDir closes a folder.
func (v *View) ReleaseDir(in *fuse.ReleaseIn) { v.closeHandle(in.Fh) }

func (v *View) dropListing(h *handle) {
	v.Quota.freeMemory(bookkeeping * len(h.listing))
	h.listing = nil
}

func (v *View) list(p place) ([]fuse.DirEntry, error) {
	own, err := v.privateNames(p)
	if err != nil {
		return nil, err
	}
	real, err := v.real.list(p.path)
	if err != nil && !safefs.Missing(err) {
		return nil, err
	}
	listing := []fuse.DirEntry{{Name: ".", Mode: unix.S_IFDIR}, {Name: "..", Mode: unix.S_IFDIR}}
	kinds := map[fs.FileMode]uint32{0: unix.S_IFREG, fs.ModeDir: unix.S_IFDIR, fs.ModeSymlink: unix.S_IFLNK}
	for _, e := range real {
		isConfigLock := p.name == "" && v.Modules == "" && slices.Contains([]string{"config.lock", "config.worktree.lock"}, e.Name())
		if kind := kinds[e.Type()]; kind != 0 && own[e.Name()] == 0 && !isConfigLock {
			listing = append(listing, fuse.DirEntry{Name: e.Name(), Mode: kind})
		}
	}
	for name, kind := range own {
		listing = append(listing, fuse.DirEntry{Name: name, Mode: kind})
	}
	return listing, nil
}

// privateNames returns the kind of each file in a folder that is not the real one.
func (v *View) privateNames(p place) (map[string]uint32, error) {
	var names []string
	if v.Modules == "" {
		entries, err := v.own.list(p.path)
		if err != nil && !safefs.Missing(err) {
			return nil, err
		}
		for _, e := range entries {
			names = append(names, e.Name())
		}
	}
	for draft := range v.drafts {
		if folder, name := path.Split(draft); path.Clean(folder) == path.Clean(p.path) {
			names = append(names, name)
		}
	}
	kinds := map[string]uint32{}
	for _, name := range names {
		if e, err := v.find(v.locate(path.Join(p.path, name))); err == nil && e.layer != &v.real {
			kinds[name] = e.kind()
		}
	}
	return kinds, nil
}

func (l *layer) list(p string) ([]fs.DirEntry, error) {
	fd, err := l.open(p, safefs.ForListing)
	if err != nil {
		return nil, err
	}
	folder := os.NewFile(uintptr(fd), safefs.ProcPath(fd))
	defer folder.Close()
	const most = maxMemory / bookkeeping
	var all []fs.DirEntry
	for len(all) < most {
		entries, err := folder.ReadDir(1024)
		if all = append(all, entries...); len(entries) < 1024 {
			return all, ignoreEOF(err)
		}
	}
	return nil, unix.ENOMEM
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
