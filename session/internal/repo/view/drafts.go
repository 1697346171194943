package view

import (
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// A draft is a checked file in memory. Git writes NAME.lock and renames it, and that draft is
// published at the rename. One that is written under its own name is published at each close.
type draft struct {
	place    place
	id       uint64
	data     []byte
	mode     uint32
	modified unix.Timespec
	durable  bool // the box has asked for fsync

	base []byte // for a config, the text that the box started from
	lock stamp  // for a lock, the stamp of the real lock

	users   int  // its references: each handle, and its name in overlay.drafts
	changed bool // it was made, emptied or written since it was last published
	written bool // it was written since it was last published
	sealed  bool // it takes no more writes
}

func (d *draft) entry() entry {
	return entry{draft: d, stat: unix.Stat_t{
		Ino: d.id | 1<<63, Mode: unix.S_IFREG | d.mode, Nlink: 1, Size: int64(len(d.data)),
		Atim: d.modified, Mtim: d.modified, Ctim: d.modified,
	}}
}

// attributes keep the time of the last write, by which git tells whether an index is racy.
func (d *draft) attributes() safefs.Attributes {
	return safefs.Attributes{Mode: d.mode | 0o400, Modified: d.modified, Durable: d.durable}
}

func (d *draft) cost() int { return bookkeeping + len(d.place.path) + cap(d.data) + len(d.base) }

// now reads the coarse clock, which the kernel uses for the times of files. The precise clock runs ahead of it.
func now() (t unix.Timespec) {
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &t) // every kernel has it
	return t
}

// isRecent reports whether a file with this time could change again within the same tick of the clock.
func isRecent(t unix.Timespec) bool {
	const slack = 20 * time.Millisecond
	if t.Nsec == 0 { // the file system may count whole seconds
		t.Sec += 2
	}
	return time.Since(time.Unix(t.Unix())) < slack
}

// use adds a reference to a draft. The draft counts against the quota for as long as it has one.
func (o *overlay) use(d *draft) error {
	if d.users == 0 {
		if err := o.Quota.takeMemory(d.cost()); err != nil {
			return err
		}
	}
	d.users++
	return nil
}

func (o *overlay) unuse(d *draft) {
	if d.users--; d.users == 0 {
		o.Quota.freeMemory(d.cost())
	}
}

// hold makes a handle refer to a draft.
func (o *overlay) hold(h *handle, d *draft) error {
	err := o.use(d)
	if err == nil {
		h.draft = d
	}
	return err
}

// release drops a handle's reference to a draft. A draft that is not a lock is published and discarded at its last close.
func (o *overlay) release(d *draft) {
	if o.unuse(d); d.users == 1 && o.drafts[d.place.path] == d && !d.place.isLock {
		if d.changed {
			_ = o.publish(d.place, d, d.base, nil) // the box has closed the file, so nobody can be told
		}
		o.discard(d)
	}
}

// newDraft gives the box an empty file at a checked name. For a lock it takes the real lock too.
func (o *overlay) newDraft(p place, mode uint32) (*draft, error) {
	d := &draft{mode: mode, modified: now(), changed: true}
	return d, o.addDraft(p, d)
}

func (o *overlay) addDraft(p place, d *draft) error {
	if o.drafts[p.path] != nil {
		return unix.EEXIST
	}
	if err := o.mayChange(p); err != nil {
		return err
	}
	d.place, d.id = p, o.newID()
	if p.isConfig() && p.isLock {
		d.base, _ = o.configText(strings.TrimSuffix(p.path, ".lock")) // a new config starts from nothing
	}
	if err := o.use(d); err != nil {
		return err
	}
	// The real config is locked only while it changes, so that the box cannot hold up the user.
	if p.isLock && !p.isConfig() {
		if err := o.takeLock(d); err != nil {
			o.unuse(d)
			return err
		}
	}
	o.drafts[p.path] = d
	return nil
}

// discard takes a draft's name away, and gives up its lock.
func (o *overlay) discard(d *draft) {
	if o.holdsLock(d) {
		_ = o.real.remove(d.place.path, 0) // if the lock stays, git tells the user
	}
	delete(o.drafts, d.place.path)
	d.sealed = true
	o.unuse(d)
}

// openDraft opens a checked file that exists for writing.
func (o *overlay) openDraft(h *handle, p place, e entry, truncate bool) (err error) {
	d := o.drafts[p.path]
	if d == nil {
		if p.isLock {
			return unix.EPERM // this lock is the host's
		}
		if d, err = o.copyOf(p, e); err != nil {
			return err
		}
		if p.isConfig() {
			// A program such as jj reads the config, then empties it and writes it again. Its change is relative to what it read.
			if d.base = e.draft.data; truncate && o.opened[p.path] != nil {
				d.base = o.opened[p.path]
			}
		}
		if err := o.addDraft(p, d); err != nil {
			return err
		}
	}
	if err = o.hold(h, d); err == nil && truncate {
		err = o.resize(d, 0)
	}
	return err
}

func (o *overlay) resize(d *draft, size uint64) error {
	switch limit := d.place.maxSize(); {
	case d.sealed:
		return unix.EPERM
	case size > uint64(limit):
		return o.Quota.exceeded(unix.EFBIG, "%d MiB for a file such as %s", limit>>20, path.Base(d.place.path))
	}
	if n := int(size); n > cap(d.data) {
		room := max(n, min(8*len(d.data), len(d.data)+8<<20)) // an index comes in many pieces
		if err := o.Quota.takeMemory(room - cap(d.data)); err != nil {
			return err
		}
		d.data = append(make([]byte, 0, room), d.data...)
	} else if n < len(d.data) {
		clear(d.data[n:])
	}
	d.data = d.data[:size]
	d.changed, d.modified = true, now()
	return nil
}

func (o *overlay) writeDraft(d *draft, data []byte, offset uint64) error {
	err := o.resize(d, max(uint64(len(d.data)), offset+uint64(len(data))))
	if err == nil {
		copy(d.data[offset:], data)
		d.written = true
	}
	return err
}

// flush publishes what has been written. A shell closes a file once before it writes, so an
// empty draft waits for its release.
func (o *overlay) flush(d *draft) error {
	if d.place.isLock || d.sealed || !d.written {
		return nil
	}
	d.changed, d.written = false, false
	if err := o.publish(d.place, d, d.base, nil); err != nil || !d.place.isConfig() {
		return err
	}
	o.Quota.freeMemory(len(d.base) - len(d.data))
	d.base = slices.Clone(d.data)
	return nil
}
