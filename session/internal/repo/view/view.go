// Package view serves a git directory to a box over FUSE, so that git works there and the box
// still cannot write what the host's git runs. Each name has one of three rules, from [repo.UseOf]:
//
//   - A shared name is the real file. Objects and reflogs are shared.
//   - A checked name is written as a draft in memory. The host gets a copy once that has passed
//     its check, so the box never holds the real file open for writing. Refs, the index and the
//     config are checked.
//   - Any other name is private. The box reads the real file until it writes one of its own,
//     which lies in its [repo.Own]. Hooks are private.
//
// There are three levels. A [View] speaks FUSE, its overlay reads and writes the files, and the overlay's
// policy decides what is allowed. The view follows no link. It answers one request at a time, and the
// host's git works beside it under git's own locks. This process must never touch the mount.
package view

import (
	"sync"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// Options say what a view shows. The functions are called while a process of the box waits, so
// they must not pause the box.
type Options struct {
	// Own names the real folder, and the folder that has the private files.
	Own repo.Own
	// Target is where the box has the view.
	Target string
	// Modules, if set, makes this the view of a submodule's folder that has no repository yet.
	// All names are then shared but .git, which can only point into this folder of the box.
	Modules string

	// Covered lists the paths in the view that other mounts cover. The kernel drops such a mount
	// when a lookup fails, which a box can bring about, so the view refuses them too.
	Covered []string
	Quota   *Quota

	// Excludes returns what a box must read in the info/exclude at one of its paths, if that is not the real text.
	// Git stops without that file, so the view has it too, for when the mount that shows it has been dropped.
	Excludes func(path string) (text string, ok bool)
	// Plan returns the working trees and gitlinks that are protected. A grant can add more.
	Plan func() *repo.Plan
	// Writable reports whether the box can write the host's folder at a path in the box.
	Writable func(path string) bool
	// AllowGitlink reports whether the user accepts a new gitlink in a repository.
	AllowGitlink func(repository, path string) bool
	// RefMoved is told of each ref that the box changes. A value is empty where there is no ref.
	RefMoved func(gitDir, name, from, to string)
	// Reflog, if set, is told before the box changes the reflog of a remote-tracking ref, which tells a fetch from a push.
	Reflog func(name string)
}

// View is one mount. Call [View.Serve] with its device, and [View.Close] when the box has ended.
// It turns the kernel's requests, which name nodes and handles, into calls of its overlay, which takes paths.
type View struct {
	fuse.RawFileSystem // answers ENOSYS to all that is not implemented here
	*overlay
	server func() *fuse.ProtocolServer

	mu     sync.Mutex // held during a request
	closed bool

	nodes   map[uint64]*node
	byPath  map[string]*node
	handles map[uint64]*handle
}

// New opens the real folder.
func New(options Options) (*View, error) {
	o, err := newOverlay(options)
	if err != nil {
		return nil, err
	}
	root := &node{id: fuse.FUSE_ROOT_ID, version: version{kind: unix.S_IFDIR}, lookups: 1}
	v := &View{
		RawFileSystem: fuse.NewDefaultRawFileSystem(), overlay: o,
		nodes: map[uint64]*node{root.id: root}, byPath: map[string]*node{}, handles: map[uint64]*handle{},
	}
	o.lastID, o.unlinkedSize, v.server = root.id, v.sizeOfUnlinked, sync.OnceValue(v.newServer)
	go v.server() // the box's start waits for the first answer, so this is made while the box is being built
	return v, nil
}

// Close removes the locks that the box has left. Later requests fail.
func (v *View) Close() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.closed {
		return
	}
	v.closed = true
	for id := range v.handles {
		v.closeHandle(id)
	}
	for _, d := range v.drafts {
		v.discard(d)
	}
	safefs.Release(v.real.fd)
	if v.own.fd >= 0 {
		unix.Close(v.own.fd)
	}
}
