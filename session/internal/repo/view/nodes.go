package view

import (
	"cmp"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// cacheTime is how long the kernel may remember a lasting folder or a finished object. It
// remembers nothing else, since the host's git can replace any other file at any moment.
const cacheTime = 5 * time.Second

// A node is a file as the kernel knows it. A file that is replaced gets a new node, so that
// a process which has the old one open or mapped keeps reading that.
type node struct {
	id      uint64
	path    string
	version version
	lookups uint64    // the kernel's references
	open    []*handle // the latest is last
	cached  stamp     // of the content that the kernel may have cached
}

// A version tells a file from the one that replaces it. A folder that is replaced keeps its version.
type version struct {
	kind  uint32
	layer *layer
	id    uint64
}

// at calls work with the place of a name in a folder.
func (v *View) at(parent uint64, name string, work func(place) error) fuse.Status {
	p := path.Join(v.nodes[parent].path, name)
	if len(p) > maxPath || strings.Count(p, "/") >= maxDepth {
		return status(v.Quota.exceeded(unix.ENAMETOOLONG, "paths of %d bytes or %d folders", maxPath, maxDepth))
	}
	return status(work(v.locate(p)))
}

// enter gives the kernel a reference to the node of an entry.
func (v *View) enter(p place, e entry, out *fuse.EntryOut) error {
	n := v.byPath[p.path]
	if n == nil || n.version != e.version() {
		if err := v.Quota.takeMemory(bookkeeping + len(p.path)); err != nil {
			return err
		}
		n = &node{id: v.newID(), path: p.path, version: e.version()}
		v.nodes[n.id], v.byPath[p.path] = n, n
	}
	n.lookups++
	out.NodeId, out.Attr = n.id, attributes(&e.stat)
	if !v.isWorkTree() && e.kind() == unix.S_IFDIR && p.isLasting() {
		out.SetEntryTimeout(cacheTime)
	} else if !v.isWorkTree() && e.kind() == unix.S_IFREG && p.isFinishedObject() {
		out.SetEntryTimeout(cacheTime)
		out.SetAttrTimeout(cacheTime)
	}
	return nil
}

// A box has one user, and the kernel refuses to write a file whose owner is another.
var owner = fuse.Owner{Uid: uint32(unix.Geteuid()), Gid: uint32(unix.Getegid())}

func attributes(st *unix.Stat_t) fuse.Attr {
	return fuse.Attr{
		Ino: st.Ino, Size: uint64(st.Size), Blocks: uint64(st.Blocks), Mode: st.Mode, Nlink: uint32(st.Nlink), Owner: owner, Blksize: 4096,
		Atime: uint64(st.Atim.Sec), Mtime: uint64(st.Mtim.Sec), Ctime: uint64(st.Ctim.Sec),
		Atimensec: uint32(st.Atim.Nsec), Mtimensec: uint32(st.Mtim.Nsec), Ctimensec: uint32(st.Ctim.Nsec),
	}
}

// Lookup finds a name in a folder.
func (v *View) Lookup(_ <-chan struct{}, in *fuse.InHeader, name string, out *fuse.EntryOut) fuse.Status {
	return v.at(in.NodeId, name, func(p place) error { return v.lookup(p, out) })
}

func (v *View) lookup(p place, out *fuse.EntryOut) error {
	e, err := v.find(p)
	if err == nil {
		err = v.enter(p, e, out)
	}
	return err
}

// Forget comes when the kernel drops references to a node.
func (v *View) Forget(id, count uint64) {
	n := v.nodes[id]
	if n.lookups -= count; n.lookups > 0 {
		return
	}
	delete(v.nodes, id)
	if v.byPath[n.path] == n {
		delete(v.byPath, n.path)
	}
	v.Quota.freeMemory(bookkeeping + len(n.path))
}

// moveNodes follows a rename, since the kernel keeps its nodes across one.
func (v *View) moveNodes(from, to string, isFolder bool) {
	moved := []*node{v.byPath[from]}
	if isFolder {
		for p, n := range v.byPath {
			if p != from && hostpath.Within(from, p) {
				moved = append(moved, n)
			}
		}
	}
	for _, n := range moved {
		if n != nil {
			delete(v.byPath, n.path)
			n.path = to + n.path[len(from):]
			v.byPath[n.path] = n
			v.Quota.freeMemory(len(from) - len(to))
		}
	}
}

// GetAttr describes a node. While a file is open it describes that version, whatever is at its path.
func (v *View) GetAttr(_ <-chan struct{}, in *fuse.GetAttrIn, out *fuse.AttrOut) fuse.Status {
	return status(v.describe(v.nodes[in.NodeId], out))
}

func (v *View) describe(n *node, out *fuse.AttrOut) (err error) {
	var e entry
	if len(n.open) > 0 {
		e, err = n.open[len(n.open)-1].entry()
	} else if e, err = v.find(v.locate(n.path)); err == nil && e.kind() != n.version.kind {
		err = unix.ESTALE // the kernel looks the name up again
	}
	out.Attr = attributes(&e.stat)
	return err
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

// truncate gets no handle if the box named the file by its path.
func (v *View) truncate(p place, h *handle, size uint64) error {
	if h == nil {
		var out fuse.OpenOut
		if err := v.addHandle(&out, func(h *handle) error { return v.openToWrite(h, p, unix.O_WRONLY) }); err != nil {
			return err
		}
		defer v.closeHandle(out.Fh)
		h = v.handles[out.Fh]
	}
	if h.draft != nil {
		return v.resize(h.draft, size)
	}
	if err := v.reserveGrowth(h.layer, h.fd, size, 0); err != nil {
		return err
	}
	return unix.Ftruncate(h.fd, int64(size))
}

// Access is how git asks whether a file exists, and whether a hook can run.
func (v *View) Access(_ <-chan struct{}, in *fuse.AccessIn) fuse.Status {
	e, err := v.find(v.locate(v.nodes[in.NodeId].path))
	if err == nil && in.Mask&^(e.stat.Mode>>6)&7 != 0 {
		err = unix.EACCES
	}
	return status(err)
}

// Readlink returns the content of a link, which the kernel then follows within the box.
func (v *View) Readlink(_ <-chan struct{}, in *fuse.InHeader) ([]byte, fuse.Status) {
	p, target := v.locate(v.nodes[in.NodeId].path), ""
	e, err := v.find(p)
	if err == nil && e.layer != nil {
		err = e.layer.in(p.path, func(dir int, name string) (err error) {
			target, err = safefs.Readlink(dir, name)
			return err
		})
	}
	return []byte(target), status(err)
}

// StatFs describes the disk of the real folder.
func (v *View) StatFs(_ <-chan struct{}, _ *fuse.InHeader, out *fuse.StatfsOut) fuse.Status {
	var st syscall.Statfs_t
	err := syscall.Fstatfs(v.real.fd, &st)
	out.FromStatfsT(&st)
	return status(err)
}

// Symlink makes a link, but none that the host's git would follow out of its git directory.
func (v *View) Symlink(_ <-chan struct{}, in *fuse.InHeader, target, name string, out *fuse.EntryOut) fuse.Status {
	return v.at(in.NodeId, name, func(p place) error {
		if p.file != repo.Private && !v.isWorkTree() {
			return unix.EPERM
		} else if err := v.create(p, p.file, func(dir int, name string) error { return unix.Symlinkat(target, dir, name) }); err != nil {
			return err
		}
		return v.lookup(p, out)
	})
}

// Link refuses hard links, since one file would have two rules. Git then renames instead.
func (v *View) Link(<-chan struct{}, *fuse.LinkIn, string, *fuse.EntryOut) fuse.Status {
	return fuse.EPERM
}

// Mknod refuses FIFOs and sockets, on which the host's git would hang.
func (v *View) Mknod(<-chan struct{}, *fuse.MknodIn, string, *fuse.EntryOut) fuse.Status {
	return fuse.EPERM
}

// Mkdir makes a folder that its owner can always use.
func (v *View) Mkdir(_ <-chan struct{}, in *fuse.MkdirIn, name string, out *fuse.EntryOut) fuse.Status {
	return v.at(in.NodeId, name, func(p place) error {
		if err := v.create(p, p.folder, func(dir int, name string) error { return unix.Mkdirat(dir, name, in.Mode&0o777|0o700) }); err != nil {
			return err
		} else if p.name == "" {
			v.noteMade(p.gitDir)
		}
		return v.lookup(p, out)
	})
}

// Rmdir removes an empty folder from both layers.
func (v *View) Rmdir(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return v.at(in.NodeId, name, v.removeFolder)
}

// Unlink removes a file. Where the box has its own version of a private file, the real one shows again.
func (v *View) Unlink(_ <-chan struct{}, in *fuse.InHeader, name string) fuse.Status {
	return v.at(in.NodeId, name, func(p place) error {
		e, err := v.findRemovable(p)
		if err != nil {
			return err
		}
		return v.unlink(p, e)
	})
}

// Rename moves a file. Between two rules it moves a copy, so that no open file changes its rule.
func (v *View) Rename(_ <-chan struct{}, in *fuse.RenameIn, fromName, toName string) fuse.Status {
	if in.Flags&^unix.RENAME_NOREPLACE != 0 {
		return fuse.EINVAL
	}
	from := v.locate(path.Join(v.nodes[in.NodeId].path, fromName)) // the kernel has looked it up, so it is within the limits
	return v.at(in.Newdir, toName, func(to place) error {
		e, err := v.findRemovable(from)
		if err = cmp.Or(err, v.mayChange(to)); err == nil {
			err = v.move(from, to, e, in.Flags)
		}
		if err == nil {
			v.moveNodes(from.path, to.path, e.kind() == unix.S_IFDIR)
		}
		return err
	})
}
