package view

import (
	"cmp"
	"errors"
	"slices"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// A handle is an open file or folder: a descriptor in a layer, or else a draft.
type handle struct {
	node   *node
	layer  *layer
	fd     int
	draft  *draft
	writes bool

	listing []fuse.DirEntry // of a folder
}

func (h *handle) entry() (e entry, err error) {
	if h.draft != nil {
		return h.draft.entry(), nil
	}
	e.layer = h.layer
	err = unix.Fstat(h.fd, &e.stat)
	return e, err
}

// addHandle makes a handle within the quota, and has open fill it in.
func (v *View) addHandle(out *fuse.OpenOut, open func(*handle) error) error {
	if err := v.Quota.takeHandle(); err != nil {
		return err
	}
	out.Fh = v.newID()
	v.handles[out.Fh] = &handle{fd: -1}
	err := open(v.handles[out.Fh])
	if err != nil {
		v.closeHandle(out.Fh)
	}
	return err
}

func (v *View) closeHandle(id uint64) {
	h := v.handles[id]
	delete(v.handles, id)
	v.Quota.handles.Add(-1)
	v.dropListing(h)
	if h.node != nil {
		h.node.open = slices.DeleteFunc(h.node.open, func(other *handle) bool { return other == h })
	}
	if h.draft != nil {
		v.release(h.draft)
	} else if h.fd >= 0 {
		unix.Close(h.fd)
	}
}

// attach makes an open file the current version of its node, and says how the kernel may cache it.
func (h *handle) attach(n *node, flags uint32, out *fuse.OpenOut) error {
	e, err := h.entry()
	if err == nil && e.kind() != unix.S_IFREG {
		err = unix.ESTALE
	}
	if err != nil {
		return err
	}
	if h.draft == nil || !h.writes {
		out.OpenFlags |= fuse.FOPEN_NOFLUSH
	}
	// What git writes is next read under another name, so a copy in the cache would be wasted.
	if flags&unix.O_ACCMODE == unix.O_WRONLY || flags&unix.O_EXCL != 0 && h.draft != nil {
		out.OpenFlags |= fuse.FOPEN_DIRECT_IO
	}
	// Reading an index again is most of what the view would add to git status. A file that has
	// only just changed could change again and keep its stamp.
	if now := stampOf(&e.stat); h.draft == nil && n.cached == now {
		out.OpenFlags |= fuse.FOPEN_KEEP_CACHE
	} else if n.cached = now; isRecent(e.stat.Ctim) {
		n.cached = stamp{}
	}
	h.node, n.version, n.open = n, e.version(), append(n.open, h)
	return nil
}

// Open opens a file that the kernel has just looked up.
func (v *View) Open(_ <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	n := v.nodes[in.NodeId]
	return status(v.addHandle(out, func(h *handle) (err error) {
		if p := v.locate(n.path); in.Flags&(unix.O_ACCMODE|unix.O_TRUNC) != unix.O_RDONLY {
			err = v.openToWrite(h, p, in.Flags)
		} else {
			err = v.openToRead(h, p, n)
		}
		if err != nil {
			return err
		}
		return h.attach(n, in.Flags, out)
	}))
}

// openToRead never fails because the host has replaced the file since the lookup. A node has
// one content in the kernel's cache, so a node that is open keeps its version.
func (v *View) openToRead(h *handle, p place, n *node) (err error) {
	if err := v.mayOpen(p); err != nil {
		return err
	}
	var e entry
	if len(n.open) == 0 {
		e, err = v.find(p)
	} else if other := n.open[len(n.open)-1]; other.draft != nil {
		e.draft = other.draft
	} else {
		h.layer = other.layer
		h.fd, err = unix.Open(safefs.ProcPath(other.fd), safefs.ForReading|unix.O_CLOEXEC, 0)
		return err
	}
	switch {
	case err != nil:
		return err
	case e.draft != nil:
		if p.isConfig() && !p.isLock && e.draft.sealed {
			if len(v.opened) == maxOpened {
				clear(v.opened)
			}
			v.opened[p.path] = e.draft.data
		}
		return v.hold(h, e.draft)
	}
	h.layer = e.layer
	h.fd, err = e.layer.open(p.path, safefs.ForReading)
	return err
}

func (v *View) openToWrite(h *handle, p place, flags uint32) error {
	e, err := v.find(p)
	if err != nil {
		return err
	}
	if err := v.mayChange(p); err != nil {
		return err
	}
	h.writes = true
	if p.file == repo.Checked {
		return v.openDraft(h, p, e, flags&unix.O_TRUNC != 0)
	}
	if h.layer, err = v.layerToChange(p, e); err != nil {
		return err
	}
	if h.fd, err = h.layer.open(p.path, int(flags&(unix.O_ACCMODE|unix.O_APPEND))|unix.O_NONBLOCK|unix.O_NOCTTY); err != nil {
		return err
	}
	if err = checkSoleName(h.fd); err == nil && flags&unix.O_TRUNC != 0 {
		err = unix.Ftruncate(h.fd, 0)
	}
	return err
}

// Create makes a file, and opens it.
func (v *View) Create(_ <-chan struct{}, in *fuse.CreateIn, name string, out *fuse.CreateOut) fuse.Status {
	return v.at(in.NodeId, name, func(p place) error {
		return v.addHandle(&out.OpenOut, func(h *handle) error {
			err := v.createFile(h, p, in.Flags, in.Mode&0o777)
			if errors.Is(err, unix.EEXIST) && in.Flags&unix.O_EXCL == 0 { // the host has made it since the lookup
				err = v.openToWrite(h, p, in.Flags)
			}
			if err != nil {
				return err
			}
			e, err := h.entry()
			if err != nil {
				return err
			}
			if err := v.enter(p, e, &out.EntryOut); err != nil {
				return err
			}
			return h.attach(v.nodes[out.NodeId], in.Flags, &out.OpenOut)
		})
	})
}

func (v *View) createFile(h *handle, p place, flags, mode uint32) error {
	h.writes = true
	if p.file == repo.Checked {
		d, err := v.newDraft(p, mode)
		if err != nil {
			return err
		}
		return v.hold(h, d)
	}
	if h.layer = &v.real; p.file == repo.Private {
		h.layer = &v.own
	}
	return v.create(p, p.file, func(dir int, name string) (err error) {
		h.fd, err = unix.Openat(dir, name, int(flags&(unix.O_ACCMODE|unix.O_APPEND))|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
		return err
	})
}

// Read reads an open file.
func (v *View) Read(_ <-chan struct{}, in *fuse.ReadIn, buffer []byte) (fuse.ReadResult, fuse.Status) {
	h := v.handles[in.Fh]
	if d := h.draft; d != nil {
		return fuse.ReadResultData(buffer[:copy(buffer, d.data[min(in.Offset, uint64(len(d.data))):])]), fuse.OK
	}
	return fuse.ReadResultFd(uintptr(h.fd), int64(in.Offset), len(buffer)), fuse.OK
}

// Write writes an open file.
func (v *View) Write(_ <-chan struct{}, in *fuse.WriteIn, data []byte) (uint32, fuse.Status) {
	h := v.handles[in.Fh]
	if h.draft != nil {
		return uint32(len(data)), status(v.writeDraft(h.draft, data, in.Offset))
	}
	if err := v.reserveGrowth(h.layer, h.fd, in.Offset, len(data)); err != nil {
		return 0, status(err)
	}
	n, err := unix.Pwrite(h.fd, data, int64(in.Offset))
	return uint32(max(n, 0)), status(err)
}

// Flush comes with each close, and is the last chance to tell the writer that a check has failed.
func (v *View) Flush(_ <-chan struct{}, in *fuse.FlushIn) fuse.Status {
	if h := v.handles[in.Fh]; h.draft != nil && h.writes {
		return status(v.flush(h.draft))
	}
	return fuse.OK
}

// Release comes some time after the last close.
func (v *View) Release(_ <-chan struct{}, in *fuse.ReleaseIn) { v.closeHandle(in.Fh) }

// sizeOfUnlinked returns the room that private files take which the box has removed, and keeps open.
func (v *View) sizeOfUnlinked() (size int64) {
	counted := map[uint64]bool{}
	for _, h := range v.handles {
		var st unix.Stat_t
		if h.layer == &v.own && unix.Fstat(h.fd, &st) == nil && st.Nlink == 0 && !counted[st.Ino] {
			counted[st.Ino], size = true, size+st.Size
		}
	}
	return size
}

// OpenDir opens a folder.
func (v *View) OpenDir(_ <-chan struct{}, in *fuse.OpenIn, out *fuse.OpenOut) fuse.Status {
	return status(v.addHandle(out, func(h *handle) error {
		p := v.locate(v.nodes[in.NodeId].path)
		e, err := v.find(p)
		if err = cmp.Or(err, v.mayOpen(p)); err == nil && e.kind() != unix.S_IFDIR {
			err = unix.ESTALE
		} else if err == nil {
			h.fd, err = e.layer.open(p.path, safefs.ForListing)
		}
		return err
	}))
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
