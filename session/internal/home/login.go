package home

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// A login is the host's and the box's version of a login file.
type login struct {
	Copy
	host, box     safefs.File
	onHost, inBox bool
	record        loginRecord
}

func readLogin(t *tree, c Copy) (login, error) {
	host, hostErr := safefs.ReadFile(safefs.Cwd, c.Source, maxSmall)
	if hostErr != nil && !errors.Is(hostErr, unix.ENOENT) {
		return login{}, safefs.PathError("read", c.Source, hostErr)
	}
	box, boxErr := t.read(c.Path, maxSmall)
	return login{Copy: c, host: host, box: box, onHost: hostErr == nil, inBox: boxErr == nil, record: readRecord(t.path, c.Path)}, nil
}

// base returns what the host had when the two were last synchronised, or nil.
func (l *login) base() members {
	if l.record.isOf(l.host.Data) {
		return parseMembers(l.host.Data)
	}
	return parseMembers(l.record.content())
}

// renewed returns the host's file with the box's renewals, or nil if there are none.
func (l *login) renewed() []byte {
	host := parseMembers(l.host.Data)
	rules := l.Entry
	if len(rules.Return) == 0 && isUnknownFormat(host) {
		rules.Return = [][]string{{"*"}}
	}
	// A file of the box's that is dated in the future would beat every later login. One that is older than
	// the host's is a stale copy that the box has put back.
	isOlder := l.record.isOf(l.host.Data) && !postdated(&l.host.Stat) && modified(&l.box.Stat).Before(modified(&l.host.Stat))
	if !l.inBox || postdated(&l.box.Stat) || isOlder || !rules.renew(nil, l.shown(l.base()), host, parseMembers(l.box.Data)) || l.otherAccount() {
		return nil
	}
	// The file is written anew from its values, since the agent's parser might read the box's bytes in another way.
	return encodeLike(l.host.Data, host)
}

// forBox returns the host's file as the box may have it, with the logins that only the box has.
func (l *login) forBox() []byte {
	host := parseMembers(l.host.Data)
	if host == nil {
		return l.host.Data
	}
	shown := l.shown(host)
	addOwnLogins(shown, l.base(), host, parseMembers(l.box.Data))
	if reflect.DeepEqual(shown, host) {
		return l.host.Data
	}
	return encodeLike(l.host.Data, shown)
}

// syncLogin takes a renewal to the host. It gives the box the host's login at the start,
// and later whenever the host's has changed.
func syncLogin(t *tree, c Copy, starting bool) error {
	l, err := readLogin(t, c)
	if err != nil || !l.onHost {
		return err // a login that the host lacks is the box's own
	}
	hostChanged := !l.record.isOf(l.host.Data)
	if !starting && hostChanged && len(parseMembers(l.host.Data)) == 0 {
		return nil // the agent outside may be halfway through a write
	}
	unchanged := reflect.DeepEqual(parseMembers(l.box.Data), l.shown(l.base()))
	if renewed := l.renewed(); renewed != nil {
		if err := l.record.keepEarlier(l.host.Data); err != nil {
			return err
		}
		if done, err := writeBack(t.ctx, c.Source, safefs.File{Data: renewed, Stat: l.box.Stat}, l.host); !done {
			return err
		}
		l.host = safefs.File{Data: renewed, Stat: l.box.Stat}
	}
	if data := l.forBox(); (starting || hostChanged) && !bytes.Equal(data, l.box.Data) {
		// The agent may have renewed its token meanwhile. The next poll then takes that.
		if now, _ := t.read(c.Path, maxSmall); !bytes.Equal(now.Data, l.box.Data) {
			return nil
		}
		if !unchanged && len(l.box.Data) > 0 {
			if err := writeRecord(l.record.path+asideSuffix, l.box.Data); err != nil {
				return err
			}
		}
		if err := t.write(c.Path, data, safefs.Attributes{Modified: l.host.Stat.Mtim}); err != nil {
			return err
		}
	}
	return l.record.set(l.host.Data)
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
