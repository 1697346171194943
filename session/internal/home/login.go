package home

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// login is a login file on both sides.
//
// Times alone cannot say which side has changed, since a box can touch a stale
// copy. So a record beside the home, out of the box's reach, holds the hash of
// the content that both sides last had.
type login struct {
	host, box     safefs.File
	onHost, inBox bool
	record        string // empty if there is none; times then decide
}

func (l *login) changed(f safefs.File) bool { return loginRecord(f) != l.record }

// boxWins reports whether the box's copy should replace the host's.
func (l *login) boxWins(refuse []string) bool {
	switch {
	case !l.inBox || !l.changed(l.box):
		return false
	case !wellFormed(l.box.Data):
		return false // the agent may be halfway through a write
	case postdated(&l.box.Stat):
		return false // a date in the future would beat every later login on the host
	case refused(l.box.Data, l.host.Data, refuse):
		return false
	case !l.onHost:
		return true
	case !l.changed(l.host) && postdated(&l.host.Stat):
		return true // the host's date is wrong, and its content is the old one
	}
	return !modified(&l.box.Stat).Before(modified(&l.host.Stat))
}

// hostWins reports whether the host's file should replace the box's copy. A
// running box may be writing its copy, so it gets only a new, whole login.
func (l *login) hostWins(starting bool) bool {
	if !l.onHost {
		return false
	}
	return starting || l.changed(l.host) && wellFormed(l.host.Data)
}

// syncLogin gives the host and the sandbox home the newer of their login files.
func syncLogin(t *tree, c Copy, starting bool) error {
	host, hostErr := safefs.ReadFile(safefs.Cwd, c.Source, maxSmall)
	if hostErr != nil && !errors.Is(hostErr, unix.ENOENT) {
		return safefs.PathError("read", c.Source, hostErr)
	}
	box, boxErr := safefs.ReadFile(t.dirs["."], c.Path, maxSmall)
	if hostErr != nil && boxErr != nil {
		return nil
	}
	record := filepath.Join(filepath.Dir(t.path), "login-"+digest([]byte(c.Path))[:16])
	recorded, _ := safefs.ReadFile(safefs.Cwd, record, maxSmall)
	l := login{host: host, box: box, onHost: hostErr == nil, inBox: boxErr == nil, record: string(recorded.Data)}

	winner := host
	switch {
	case l.onHost && l.inBox && bytes.Equal(host.Data, box.Data):
	case l.boxWins(c.Refuse):
		if done, err := writeBack(t.ctx, c.Source, box, host); !done {
			return err
		}
		winner = box
	case l.hostWins(starting):
		if err := t.write(c.Path, host.Data, safefs.Attributes{Modified: host.Stat.Mtim}); err != nil {
			return err
		}
	default:
		return nil
	}
	if !l.changed(winner) {
		return nil
	}
	dir, err := safefs.Open(safefs.Cwd, filepath.Dir(record), safefs.AsFolder)
	if err == nil {
		defer unix.Close(dir)
		err = safefs.Replace(dir, filepath.Base(record), []byte(loginRecord(winner)), safefs.Attributes{Modified: winner.Stat.Mtim})
	}
	return safefs.PathError("write", record, err)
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

// wellFormed accepts a JSON object with something in it.
func wellFormed(data []byte) bool {
	var members object
	return json.Unmarshal(data, &members) == nil && len(members) > 0
}

// refused applies [Entry.Refuse]. It compares members in one spelling, so that
// an escape cannot disguise a text.
func refused(box, host []byte, texts []string) bool {
	if len(texts) == 0 {
		return false
	}
	var boxMembers, hostMembers map[string]any
	if json.Unmarshal(box, &boxMembers) != nil {
		return true
	}
	_ = json.Unmarshal(host, &hostMembers) // without members, each of the box's is new
	for name, value := range boxMembers {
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

func loginRecord(f safefs.File) string { return "nsbox-login 1 " + digest(f.Data) + "\n" }

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
