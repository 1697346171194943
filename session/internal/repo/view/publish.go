package view

import (
	"bytes"
	"path"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
)

// publish checks a draft, and gives the host what passes. Base is the config that the box started
// from. Lock is set if the draft was written as the file's lock.
func (o *overlay) publish(p place, d *draft, base []byte, lock *draft) error {
	if len(d.data) > p.maxSize() {
		return unix.EFBIG
	}
	if p.isConfig() {
		delete(o.opened, p.path)
		if err := o.reservePrivate(int64(nameCost + len(d.data))); err != nil {
			return err
		}
		return o.ownAt(p.path).Publish(base, d.data)
	}
	data, err := o.check(p, d.data)
	if err != nil {
		return err
	}
	if p.keepsOwnVersion() {
		if err := o.keepOwnVersion(p, d, data); err != nil {
			return err
		}
	}
	return o.changeReal(p, func() error {
		if lock != nil {
			return o.renameLock(lock, data)
		}
		return o.inReal(p.path, func(dir int, name string) error { return safefs.Replace(dir, name, data, d.attributes()) })
	})
}

// changeReal calls change, which replaces or removes the real file at a place, and reports the refs that this moves.
func (o *overlay) changeReal(p place, change func() error) error {
	before := o.refs.read(p)
	if err := change(); err != nil {
		return err
	}
	after := o.refs.read(p)
	for _, name := range namesThatMayDiffer(before, after) {
		from, to := valueIn(before, name), valueIn(after, name)
		// A loose ref hides the packed one of its name.
		if from != to && refs.IsListed(name) && (p.name != "packed-refs" || !o.real.has(path.Join(p.gitDir, name), unix.S_IFREG)) {
			o.RefMoved(o.onHost(p.gitDir), name, from, to)
		}
	}
	return nil
}

// keepsOwnVersion reports whether the box goes on reading what it wrote, while the host gets a disarmed text.
func (p place) keepsOwnVersion() bool { return p.use.Disarm != nil && !p.isLock }

// keepOwnVersion stores the box's text as a private file, if it differs from what the host got.
func (o *overlay) keepOwnVersion(p place, d *draft, published []byte) error {
	if bytes.Equal(d.data, published) {
		_ = o.own.remove(p.path, 0) // the box seldom has a version of its own
		return nil
	}
	p.file = repo.Private
	return o.put(p, d)
}

// ownVersionHolds reports whether the real file is still what the host got for the box's own
// version. Otherwise the user has gone on with that rebase, or has begun another.
func (o *overlay) ownVersionHolds(p place) bool {
	if !p.keepsOwnVersion() {
		return false
	}
	own, errOwn := o.own.read(p.path, maxText)
	real, errReal := o.real.read(p.path, 2*maxText)
	return errOwn == nil && errReal == nil && p.use.Disarm(string(own)) == string(real)
}
