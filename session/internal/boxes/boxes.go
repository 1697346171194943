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

	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// Each folder owns two bytes of the empty file "running", picked by hash. A box
// read-locks "here" of each folder that it can write, and "below" of their
// parents. An undo write-locks both bytes of its project, and "here" of each
// parent. Released versions lock the same bytes.
const (
	here  = 0
	below = 1

	// A box also locks the byte before "here" or after "below". A box of the first release, which cannot be paused,
	// shows by the lack of this margin.
	margin = 1
)

// ErrBusy means that a box is running in the project, in a folder of it, or in
// a folder that holds it.
var ErrBusy = errors.New("a box is running in this project")

// Claim is a hold on some folders, until Close.
type Claim struct {
	fd   int
	stop func() // ends the wait for bytes that another undo has, or is nil
}

// Register notes that a box can write the folders, given by their real paths.
// Any number of boxes can claim one folder. It fails, without waiting, while an
// undo is rewriting one of them.
func Register(state string, folders ...string) (*Claim, error) {
	return register(state, margin, folders)
}

// RegisterUnlisted is [Register] for a box that [List] lacks. Nobody can ask for its
// pause, so it leaves out the margin.
func RegisterUnlisted(state string, folders ...string) (*Claim, error) {
	return register(state, 0, folders)
}

func register(state string, margin int64, folders []string) (*Claim, error) {
	c, err := open(state)
	if err != nil {
		return nil, err
	}
	for _, folder := range folders {
		err := c.lockPath(filepath.Clean(folder), margin)
		if err == nil {
			err = c.checkFree(unix.F_WRLCK, undoBelow(filepath.Clean(folder)))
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
	if c.stop != nil {
		c.stop()
	}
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

func (c *Claim) lockPath(folder string, margin int64) error {
	err := c.lockBytes(unix.F_RDLCK, offsetOf(folder)+here-margin, 1+margin)
	for err == nil && folder != filepath.Dir(folder) {
		folder = filepath.Dir(folder)
		if err = c.lockBytes(unix.F_RDLCK, offsetOf(folder)+below, 1+margin); err == nil {
			err = c.checkFree(unix.F_RDLCK, undoBelow(folder)) // an undo among paused boxes write-locks it
		}
	}
	return err
}

func (c *Claim) lockByte(how int16, offset int64) error { return c.lockBytes(how, offset, 1) }

func (c *Claim) lockBytes(how int16, offset, length int64) error {
	return unix.FcntlFlock(uintptr(c.fd), unix.F_OFD_SETLK, &unix.Flock_t{Type: how, Start: offset, Len: length})
}

func offsetOf(folder string) int64 {
	sum := sha256.Sum256([]byte(folder))
	return int64(binary.BigEndian.Uint64(sum[:])>>2) &^ 1
}
