package view

import (
	"hash/maphash"
	"io/fs"
	"path"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// An overlay is the real folder with the box's private files and drafts laid over it.
type overlay struct {
	*policy
	refs   refWatcher
	lastID uint64 // of the nodes, handles and drafts

	own          layer
	ownUsed      int64        // an upper bound of the private files' size; negative until they are measured
	unlinkedSize func() int64 // of the private files that are removed, but still open

	drafts  map[string]*draft
	opened  map[string][]byte // the text of each config file that the box last opened
	flipped string            // the config file whose executable bit the box sees reversed
}

func newOverlay(options Options) (*overlay, error) {
	root, err := safefs.Open(safefs.Cwd, options.Own.GitDir, safefs.ForListing)
	if err != nil {
		return nil, safefs.PathError("open", options.Own.GitDir, err)
	}
	rules := &policy{Options: options, real: layer{fd: root}, made: map[string]bool{}}
	if !rules.isWorkTree() {
		rules.clearStaleLocks()
	}
	return &overlay{
		policy: rules, refs: refWatcher{real: &rules.real}, own: layer{fd: -1, path: options.Own.Dir}, ownUsed: -1,
		drafts: map[string]*draft{}, opened: map[string][]byte{},
	}, nil
}

func (o *overlay) newID() uint64 {
	o.lastID++
	return o.lastID
}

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

// stamp changes whenever the content of a file does.
type stamp struct {
	inode   uint64
	size    int64
	changed unix.Timespec
}

func stampOf(st *unix.Stat_t) stamp { return stamp{st.Ino, st.Size, st.Ctim} }

// find returns what the box has at a place.
func (o *overlay) find(p place) (e entry, err error) {
	if d := o.drafts[p.path]; d != nil {
		return d.entry(), nil
	}
	if p.isConfig() {
		return o.findConfig(p)
	}
	if text, ok := o.excludes(p); ok {
		return (&draft{place: p, data: []byte(text), mode: 0o444, id: maphash.String(textSeed, text), sealed: true}).entry(), nil
	}
	if p.file == repo.Private || p.folder == repo.Private || p.keepsOwnVersion() {
		if e.stat, err = o.own.stat(p.path); err == nil && (p.ruleFor(e.stat.Mode) == repo.Private || o.ownVersionHolds(p)) {
			e.layer = &o.own
			return e, nil
		}
	}
	e.stat, err = o.real.stat(p.path)
	if kind := e.kind(); err == nil && kind != unix.S_IFREG && kind != unix.S_IFDIR && kind != unix.S_IFLNK {
		err = unix.ENOENT // a socket or a FIFO would not lead to the host's
	}
	e.layer = &o.real
	return e, err
}

var textSeed = maphash.MakeSeed()

// findConfig returns the text that the box reads. The host's config.lock is not shown, since it has the credentials.
func (o *overlay) findConfig(p place) (entry, error) {
	if p.isLock {
		return entry{}, unix.ENOENT
	}
	text, err := o.configText(p.path)
	if err != nil {
		return entry{}, err
	}
	d := &draft{place: p, data: text, mode: 0o644, id: maphash.Bytes(textSeed, text), sealed: true}
	if st, err := o.real.stat(p.path); err == nil {
		d.mode, d.modified = st.Mode&0o777, st.Mtim
	}
	if o.flipped == p.path {
		d.mode ^= unix.S_IXUSR
	}
	return d.entry(), nil
}

// configText stays the same while the box holds the lock, so that its change is known exactly.
func (o *overlay) configText(p string) ([]byte, error) {
	if lock := o.drafts[p+".lock"]; lock != nil && lock.base != nil {
		return lock.base, nil
	}
	return o.ownAt(p).Config()
}

// list returns the names in a folder. It leaves out those of the host that find does not show.
func (o *overlay) list(p place) ([]fuse.DirEntry, error) {
	own, err := o.privateNames(p)
	if err != nil {
		return nil, err
	}
	real, err := o.real.list(p.path)
	if err != nil {
		return nil, err
	}
	listing := []fuse.DirEntry{{Name: ".", Mode: unix.S_IFDIR}, {Name: "..", Mode: unix.S_IFDIR}}
	kinds := map[fs.FileMode]uint32{0: unix.S_IFREG, fs.ModeDir: unix.S_IFDIR, fs.ModeSymlink: unix.S_IFLNK}
	for _, e := range real {
		isConfigLock := p.name == "" && !o.isWorkTree() && (e.Name() == "config.lock" || e.Name() == "config.worktree.lock")
		if kind := kinds[e.Type()]; kind != 0 && own[e.Name()] == 0 && !isConfigLock {
			listing = append(listing, fuse.DirEntry{Name: e.Name(), Mode: kind})
		}
	}
	for name, kind := range own {
		listing = append(listing, fuse.DirEntry{Name: name, Mode: kind})
	}
	return listing, nil
}

// privateNames returns the private files and the drafts in a folder, each with its kind.
func (o *overlay) privateNames(p place) (map[string]uint32, error) {
	var names []string
	if !o.isWorkTree() {
		entries, err := o.own.list(p.path)
		if err != nil {
			return nil, err
		}
		for _, e := range entries {
			names = append(names, e.Name())
		}
	}
	for draft := range o.drafts {
		if folder, name := path.Split(draft); path.Clean(folder) == path.Clean(p.path) {
			names = append(names, name)
		}
	}
	kinds := map[string]uint32{}
	for _, name := range names {
		if e, err := o.find(o.locate(path.Join(p.path, name))); err == nil && e.layer != &o.real {
			kinds[name] = e.kind()
		}
	}
	return kinds, nil
}
