package view

import (
	"hash/maphash"
	"path"
	"strings"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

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

// version tells a file from the one that replaces it. All folders at a path are one.
type version struct {
	kind  uint32
	layer *layer
	id    uint64
}

// stamp changes whenever the content of a file does.
type stamp struct {
	inode   uint64
	size    int64
	changed unix.Timespec
}

func stampOf(st *unix.Stat_t) stamp { return stamp{st.Ino, st.Size, st.Ctim} }

// An entry is what the box has at a place.
type entry struct {
	stat  unix.Stat_t
	layer *layer // nil for a draft
	draft *draft
}

func (e *entry) kind() uint32 { return e.stat.Mode & unix.S_IFMT }

func (e *entry) version() version {
	if e.kind() == unix.S_IFDIR {
		return version{kind: unix.S_IFDIR}
	}
	return version{e.kind(), e.layer, e.stat.Ino}
}

// find returns what the box has at a place.
func (v *View) find(p place) (e entry, err error) {
	if d := v.drafts[p.path]; d != nil {
		return d.entry(), nil
	}
	if p.content == configText {
		return v.findConfig(p)
	}
	if text, ok := v.excludes(p); ok {
		return (&draft{place: p, data: []byte(text), mode: 0o444, id: maphash.String(textSeed, text), sealed: true}).entry(), nil
	}
	if p.file == private || p.folder == private || p.keepsOwnVersion() {
		if e.stat, err = v.own.stat(p.path); err == nil && (p.ruleFor(e.stat.Mode) == private || v.ownVersionHolds(p)) {
			e.layer = &v.own
			return e, nil
		}
	}
	e.stat, err = v.real.stat(p.path)
	if kind := e.kind(); err == nil && kind != unix.S_IFREG && kind != unix.S_IFDIR && kind != unix.S_IFLNK {
		err = unix.ENOENT // a socket or a FIFO would not lead to the host's
	}
	e.layer = &v.real
	return e, err
}

var textSeed = maphash.MakeSeed()

// findConfig returns the text that the box reads. The host's config.lock is not shown, since it has the credentials.
func (v *View) findConfig(p place) (entry, error) {
	if p.isLock {
		return entry{}, unix.ENOENT
	}
	text, err := v.configText(p.path)
	if err != nil {
		return entry{}, err
	}
	d := &draft{place: p, data: text, mode: 0o644, id: maphash.Bytes(textSeed, text), sealed: true}
	if st, err := v.real.stat(p.path); err == nil {
		d.mode, d.modified = st.Mode&0o777, st.Mtim
	}
	if v.flipped == p.path {
		d.mode ^= unix.S_IXUSR
	}
	return d.entry(), nil
}

// configText stays the same while the box holds the lock, so that its change is known exactly.
func (v *View) configText(p string) ([]byte, error) {
	if lock := v.drafts[p+".lock"]; lock != nil && lock.base != nil {
		return lock.base, nil
	}
	return v.ownAt(p).Config()
}

// ownAt returns the Own of a config file. It follows a project that the user has renamed.
func (v *View) ownAt(p string) repo.Own {
	own := v.Own
	own.GitDir, _ = safefs.Readlink(safefs.Cwd, safefs.ProcPath(v.real.fd)) // nsbox cannot start without /proc
	return own.At(p)
}

// child returns the place of a name in a folder.
func (v *View) child(parent uint64, name string) (place, error) {
	p := path.Join(v.nodes[parent].path, name)
	if len(p) > maxPath || strings.Count(p, "/") >= maxDepth {
		return place{}, v.Quota.exceeded(unix.ENAMETOOLONG, "paths of %d bytes or %d folders", maxPath, maxDepth)
	}
	return v.locate(p), nil
}

// enter gives the kernel a reference to the node of an entry.
func (v *View) enter(p place, e entry, out *fuse.EntryOut) (*node, error) {
	n := v.byPath[p.path]
	if n == nil || n.version != e.version() {
		if err := v.Quota.takeMemory(bookkeeping + len(p.path)); err != nil {
			return nil, err
		}
		n = &node{id: v.newID(), path: p.path, version: e.version()}
		v.nodes[n.id], v.byPath[p.path] = n, n
	}
	n.lookups++
	out.NodeId, out.Attr = n.id, attributes(&e.stat)
	if v.Modules == "" && e.kind() == unix.S_IFDIR && p.isLasting() {
		out.SetEntryTimeout(cacheTime)
	} else if v.Modules == "" && e.kind() == unix.S_IFREG && p.isFinishedObject() {
		out.SetEntryTimeout(cacheTime)
		out.SetAttrTimeout(cacheTime)
	}
	return n, nil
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
	p, err := v.child(in.NodeId, name)
	if err == nil {
		err = v.lookup(p, out)
	}
	return status(err)
}

func (v *View) lookup(p place, out *fuse.EntryOut) error {
	e, err := v.find(p)
	if err == nil {
		_, err = v.enter(p, e, out)
	}
	return err
}

// Forget takes references back.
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
			if p != from && within(from, p) {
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
