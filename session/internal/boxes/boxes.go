// Package boxes is the registry of running boxes. It is the one place that
// answers whether a box is alive, and where it can write.
//
// All of it rests on locks in the state folder, which no box can open. A lock
// goes with its process, however that ends, so nothing here can be stale.
package boxes

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// A role says who claims a folder. A claim is a set of byte-range locks on the empty file "running".
// A hash of the role and a folder's path picks two bytes there. The first, "here", is locked by a claim
// of that folder, and the second, "below", by a claim of any folder beneath it. So a few calls to fcntl
// find out whether two claims overlap, however many boxes run.
type role string

const (
	boxRole      role = ""
	unlistedRole role = "unlisted"
	undoRole     role = "undo"
)

const (
	here  = 0
	below = 1
)

// Claim says that a box or an undo may write some folders, until Close.
type Claim struct{ fd int }

// Register notes that a box can write the folders, given by their real paths.
// Any number of boxes can claim one folder. It fails, without waiting, while an
// undo is rewriting one of them.
func Register(state string, folders ...string) (*Claim, error) {
	return register(state, boxRole, folders)
}

// RegisterUnlisted is [Register] for a box that [List] lacks. Nobody can ask for its
// pause, so no undo runs beside it.
func RegisterUnlisted(state string, folders ...string) (*Claim, error) {
	return register(state, unlistedRole, folders)
}

func register(state string, as role, folders []string) (*Claim, error) {
	c, err := open(state)
	if err != nil {
		return nil, err
	}
	for _, folder := range folders {
		err := c.lock(as, unix.F_RDLCK, filepath.Clean(folder))
		if err == nil {
			err = c.checkFree(undoRole, filepath.Clean(folder))
		}
		if err != nil {
			c.Close()
			if errors.Is(err, unix.EAGAIN) {
				return nil, hint.Errorf("nsbox undo is restoring %q", folder).Hint("start again when it has finished")
			}
			return nil, fmt.Errorf("cannot lock a file in %q: %w", state, err)
		}
	}
	return c, nil
}

// Close gives the folders up. It can be called more than once.
func (c *Claim) Close() {
	if c.fd >= 0 {
		_ = unix.FcntlFlock(uintptr(c.fd), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK})
		unix.Close(c.fd)
		c.fd = -1
	}
}

func open(state string) (*Claim, error) {
	dir, err := safefs.MkdirAll(state, safefs.AsFolder)
	fd := -1
	if err == nil {
		fd, err = safefs.Open(dir, "running", unix.O_RDWR|unix.O_CREAT)
		unix.Close(dir)
	}
	if err != nil {
		return nil, hint.Default(safefs.PathError("open", state+"/running", err), "set XDG_STATE_HOME to a folder that you can write")
	}
	return &Claim{fd: fd}, nil
}

// lock claims a folder. It gives EAGAIN only if a write lock is involved.
func (c *Claim) lock(as role, how int16, folder string) error {
	err := unix.FcntlFlock(uintptr(c.fd), unix.F_OFD_SETLK, &unix.Flock_t{Type: how, Start: as.offset(folder) + here, Len: 1})
	for err == nil && folder != filepath.Dir(folder) {
		folder = filepath.Dir(folder)
		err = unix.FcntlFlock(uintptr(c.fd), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_RDLCK, Start: as.offset(folder) + below, Len: 1})
	}
	return err
}

// checkFree gives EAGAIN if another has claimed the folder in that role, or one above or beneath it.
// Each side locks its own bytes before it looks at the other's, so two never both go on.
func (c *Claim) checkFree(of role, folder string) error {
	for length := int64(2); ; length, folder = 1, filepath.Dir(folder) { // both bytes, and then "here" of each parent
		lock := unix.Flock_t{Type: unix.F_WRLCK, Start: of.offset(folder), Len: length}
		switch err := unix.FcntlFlock(uintptr(c.fd), unix.F_OFD_GETLK, &lock); {
		case err == nil && lock.Type != unix.F_UNLCK:
			return unix.EAGAIN
		case err != nil || folder == filepath.Dir(folder):
			return err
		}
	}
}

func (r role) offset(folder string) int64 {
	sum := sha256.Sum256([]byte(string(r) + folder))
	return int64(binary.BigEndian.Uint64(sum[:])>>2) &^ 1
}
