package home

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// login is a login file on both sides.
type login struct {
	Copy
	host, box     safefs.File
	onHost, inBox bool
	record        loginRecord
}

// outcome is what both sides should have. A nil content leaves that side alone.
type outcome struct {
	toHost, toBox []byte
	dropped       []byte // the content of a side that loses a change
}

func (l *login) changed(f safefs.File) bool { return !l.record.isOf(f.Data) }

// boxHasNews reports whether the box's copy has a change that deserves a look.
func (l *login) boxHasNews() bool {
	switch {
	case !l.inBox || !l.changed(l.box):
		return false
	case len(parseMembers(l.box.Data)) == 0:
		return false // the agent may be halfway through a write
	case postdated(&l.box.Stat):
		return false // a date in the future would beat every later login on the host
	}
	return !refused(l.box.Data, l.host.Data, l.Refuse)
}

func (l *login) boxIsNewer() bool {
	wrongDate := !l.changed(l.host) && postdated(&l.host.Stat) // the host's content is the old one
	return !l.onHost || wrongDate || !modified(&l.box.Stat).Before(modified(&l.host.Stat))
}

// hostAlone gives the box the host's file. A running box may be writing its
// copy, so it gets only a new, whole login.
func (l *login) hostAlone(starting bool) outcome {
	if l.onHost && (starting || l.changed(l.host) && len(parseMembers(l.host.Data)) > 0) {
		return outcome{toBox: l.host.Data}
	}
	return outcome{}
}

// decide keeps the changes of both sides where it can.
func (l *login) decide(starting bool) outcome {
	if !l.boxHasNews() {
		return l.hostAlone(starting)
	}
	host, box := parseMembers(l.host.Data), parseMembers(l.box.Data)
	m := merge{Entry: l.Entry, boxIsNewer: l.boxIsNewer()}
	base, bothChanged := host, false
	if l.onHost && l.changed(l.host) {
		base, bothChanged = parseMembers(l.record.content()), true
	}
	if bothChanged && (base == nil || host == nil) {
		// Nothing tells which side changed which member, so the newer file wins.
		if !m.boxIsNewer {
			o := l.hostAlone(starting)
			if o.toBox != nil {
				o.dropped = l.box.Data
			}
			return o
		}
		base, m.conflict = host, true
	}
	toHost, toBox := m.object(nil, base, host, box)

	var o outcome
	if len(toHost) > 0 && !reflect.DeepEqual(toHost, host) {
		if !bothChanged && !m.boxIsNewer {
			return l.hostAlone(starting) // the box has brought back an old copy
		}
		// With rules, no byte of the box's goes back: two parsers could read it in two ways.
		if o.toHost = encodeLike(l.host.Data, toHost); len(l.Return) == 0 && reflect.DeepEqual(toHost, box) {
			o.toHost = l.box.Data
		}
	}
	if !reflect.DeepEqual(toBox, box) {
		o.toBox = encodeLike(l.host.Data, toBox)
	}
	if m.conflict && m.boxIsNewer && len(m.held) == 0 {
		o.dropped = l.host.Data
	} else if m.conflict {
		o.dropped = l.box.Data
	}
	if o.toBox == nil && o.toHost == nil && bothChanged {
		o.toBox = l.box.Data // so that the record moves on
	}
	return o
}

// syncLogin brings the login files of the host and the sandbox home in step.
func syncLogin(t *tree, c Copy, starting bool) error {
	host, hostErr := safefs.ReadFile(safefs.Cwd, c.Source, maxSmall)
	if hostErr != nil && !errors.Is(hostErr, unix.ENOENT) {
		return safefs.PathError("read", c.Source, hostErr)
	}
	box, boxErr := safefs.ReadFile(t.dirs["."], c.Path, maxSmall)
	if hostErr != nil && boxErr != nil {
		return nil
	}
	l := login{Copy: c, host: host, box: box, onHost: hostErr == nil, inBox: boxErr == nil, record: readRecord(t.path, c.Path)}
	if l.onHost && l.inBox && bytes.Equal(host.Data, box.Data) {
		return l.record.set(host.Data)
	}
	o := l.decide(starting)
	if o.dropped != nil {
		if err := l.record.write(untoldSuffix, o.dropped); err != nil {
			return err
		}
	}
	if o.toHost != nil {
		if done, err := writeBack(t.ctx, c.Source, safefs.File{Data: o.toHost, Stat: box.Stat}, host); !done {
			return err
		}
		host.Data, host.Stat = o.toHost, box.Stat
	}
	if o.toBox != nil {
		// The agent may have renewed its token meanwhile. The next look then merges that.
		if now, _ := safefs.ReadFile(t.dirs["."], c.Path, maxSmall); !bytes.Equal(now.Data, box.Data) {
			return nil
		}
		if err := t.write(c.Path, o.toBox, safefs.Attributes{Modified: host.Stat.Mtim}); err != nil {
			return err
		}
	}
	if o.toHost == nil && o.toBox == nil {
		return nil
	}
	return l.record.set(host.Data)
}

// writeBack replaces the host's file, unless another box has just done so.
func writeBack(ctx context.Context, path string, box, old safefs.File) (done bool, err error) {
	dir, err := safefs.MkdirAll(filepath.Dir(path), safefs.ForListing)
	if err != nil {
		return false, safefs.PathError("open", filepath.Dir(path), err)
	}
	defer safefs.Release(dir)
	if err = lock(ctx, dir); err == nil {
		if current, _ := safefs.ReadFile(dir, filepath.Base(path), maxSmall); !bytes.Equal(current.Data, old.Data) {
			return false, nil
		}
		err = safefs.Replace(dir, filepath.Base(path), box.Data, safefs.Attributes{Modified: box.Stat.Mtim, Durable: true})
	}
	if err != nil {
		return false, fmt.Errorf("save the login to %s: %w", path, err)
	}
	return true, nil
}

// refused applies [Entry.Refuse]. It compares members in one spelling, so that
// an escape cannot disguise a text.
func refused(box, host []byte, texts []string) bool {
	if len(texts) == 0 {
		return false
	}
	hostMembers := parseMembers(host) // without members, each of the box's is new
	for name, value := range parseMembers(box) {
		member, _ := json.Marshal(value) // what was decoded can be encoded
		old, _ := json.Marshal(hostMembers[name])
		for _, text := range texts {
			if quoted, _ := json.Marshal(text); bytes.Contains(member, quoted) && !bytes.Equal(member, old) {
				return true
			}
		}
	}
	return false
}
