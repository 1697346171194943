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

	base []byte // of a config: the text that the box started from
	lock stamp  // of the real lock that stands for this one

	users   int  // its handles, and its name in View.drafts
	changed bool // since it was last published
	written bool // likewise, and not only made or emptied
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

// now is the clock that stamps files. The precise one runs ahead of it.
func now() (t unix.Timespec) {
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &t) // every kernel has it
	return t
}

func isRecent(t unix.Timespec) bool {
	const slack = 20 * time.Millisecond
	if t.Nsec == 0 { // the file system may count whole seconds
		t.Sec += 2
	}
	return time.Since(time.Unix(t.Unix())) < slack
}

// use counts a user of a draft, and the draft's memory while it has one.
func (v *View) use(d *draft) error {
	if d.users == 0 {
		if err := v.Quota.takeMemory(d.cost()); err != nil {
			return err
		}
	}
	d.users++
	return nil
}

func (v *View) unuse(d *draft) {
	if d.users--; d.users == 0 {
		v.Quota.freeMemory(d.cost())
	}
}

func (v *View) hold(h *handle, d *draft) error {
	err := v.use(d)
	if err == nil {
		h.draft = d
	}
	return err
}

// release ends a handle's use of a draft. One that is no lock lasts only while it is open.
func (v *View) release(d *draft) {
	if v.unuse(d); d.users == 1 && v.drafts[d.place.path] == d && !d.place.isLock {
		if d.changed {
			_ = v.publish(d.place, d, d.base, nil) // the box has closed the file, so nobody can be told
		}
		v.discard(d)
	}
}

// newDraft gives the box an empty file at a checked name. For a lock it takes the real lock too.
func (v *View) newDraft(p place, mode uint32) (*draft, error) {
	d := &draft{mode: mode, modified: now(), changed: true}
	return d, v.addDraft(p, d)
}

func (v *View) addDraft(p place, d *draft) error {
	if v.drafts[p.path] != nil {
		return unix.EEXIST
	}
	if err := v.mayChange(p); err != nil {
		return err
	}
	d.place, d.id = p, v.newID()
	if p.content == configText && p.isLock {
		d.base, _ = v.configText(strings.TrimSuffix(p.path, ".lock")) // a new config starts from nothing
	}
	if err := v.use(d); err != nil {
		return err
	}
	// The real config is locked only while it changes, so that the box cannot hold up the user.
	if p.isLock && p.content != configText {
		if err := v.takeLock(d); err != nil {
			v.unuse(d)
			return err
		}
	}
	v.drafts[p.path] = d
	return nil
}

// discard takes a draft's name away, and gives up its lock.
func (v *View) discard(d *draft) {
	if v.holdsLock(d) {
		_ = v.real.remove(d.place.path, 0) // git names a lock that stays
	}
	delete(v.drafts, d.place.path)
	d.sealed = true
	v.unuse(d)
}

// openDraft opens a checked file that exists for writing.
func (v *View) openDraft(h *handle, p place, e entry, truncate bool) (err error) {
	d := v.drafts[p.path]
	if d == nil {
		if p.isLock {
			return unix.EPERM // it is the host's
		}
		if d, err = v.copyOf(p, e); err != nil {
			return err
		}
		if p.content == configText {
			// A program that empties the file writes what it has made of the text that it read.
			if d.base = e.draft.data; truncate && v.opened[p.path] != nil {
				d.base = v.opened[p.path]
			}
		}
		if err := v.addDraft(p, d); err != nil {
			return err
		}
	}
	if err = v.hold(h, d); err == nil && truncate {
		err = v.resize(d, 0)
	}
	return err
}

func (v *View) resize(d *draft, size uint64) error {
	switch limit := d.place.maxSize(); {
	case d.sealed:
		return unix.EPERM
	case size > uint64(limit):
		return v.Quota.exceeded(unix.EFBIG, "%d MiB for a file such as %s", limit>>20, path.Base(d.place.path))
	}
	if n := int(size); n > cap(d.data) {
		room := max(n, min(8*len(d.data), len(d.data)+8<<20)) // an index comes in many pieces
		if err := v.Quota.takeMemory(room - cap(d.data)); err != nil {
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

func (v *View) writeDraft(d *draft, data []byte, offset uint64) error {
	err := v.resize(d, max(uint64(len(d.data)), offset+uint64(len(data))))
	if err == nil {
		copy(d.data[offset:], data)
		d.written = true
	}
	return err
}

// flush publishes what has been written. A shell closes a file once before it writes, so an
// empty draft waits for its release.
func (v *View) flush(d *draft) error {
	if d.place.isLock || d.sealed || !d.written {
		return nil
	}
	d.changed, d.written = false, false
	if err := v.publish(d.place, d, d.base, nil); err != nil || d.place.content != configText {
		return err
	}
	v.Quota.freeMemory(len(d.base) - len(d.data))
	d.base = slices.Clone(d.data)
	return nil
}
