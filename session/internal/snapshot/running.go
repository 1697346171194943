package snapshot

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hint"
)

// One empty file in the state folder, where no box can open it, tells where boxes run. A folder owns two of its
// bytes, picked by hash. A box read-locks "here" of its project and "below" of each parent. An undo write-locks
// both bytes of its project and "here" of each parent. The locks go with the process, however it ends.
const (
	here  = 0
	below = 1

	undoTurn = 1 << 62 // undos take turns, as siblings would collide on their parents' bytes
)

// ErrBusy means that a box is running in the project, in a folder of it or in a folder that holds it.
var ErrBusy = errors.New("a box is running in this project")

// Running is a mark that keeps undo away until Close.
type Running struct{ fd int }

// MarkRunning notes that a box can write the folders, given by their real paths. Any number of boxes can mark
// one folder. It fails, without waiting, while an undo is rewriting one of them.
func MarkRunning(state string, folders ...string) (*Running, error) {
	r, err := openRunning(state)
	if err != nil {
		return nil, err
	}
	for _, folder := range folders {
		if err := r.lockPath(unix.F_RDLCK, filepath.Clean(folder), below); err != nil {
			r.Close()
			if errors.Is(err, unix.EAGAIN) {
				return nil, fmt.Errorf("nsbox undo is restoring %q\nhint: start again when it has finished", folder)
			}
			return nil, fmt.Errorf("cannot lock a file in %q: %w", state, err)
		}
	}
	return r, nil
}

// Close removes the mark.
func (r *Running) Close() {
	if r.fd >= 0 {
		_ = unix.FcntlFlock(uintptr(r.fd), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK})
		unix.Close(r.fd)
		r.fd = -1
	}
}

// excludeBoxes keeps boxes out of the project until Close.
func (s *Store) excludeBoxes(ctx context.Context) (*Running, error) {
	r, err := openRunning(s.state)
	if err != nil {
		return nil, err
	}
	err = waitFor(ctx, func() error { return r.lockByte(unix.F_WRLCK, undoTurn) })
	if err == nil {
		err = r.lockByte(unix.F_WRLCK, offsetOf(s.project)+below)
	}
	if err == nil {
		err = r.lockPath(unix.F_WRLCK, s.project, here)
	}
	if err == nil {
		return r, nil
	}
	r.Close()
	if errors.Is(err, unix.EAGAIN) {
		err = hint.Default(ErrBusy, "end it, then run nsbox undo again")
	}
	return nil, err
}

func openRunning(state string) (*Running, error) {
	fd, err := openCreating(state + "/running")
	if err != nil {
		return nil, hint.Default(err, "set XDG_STATE_HOME to a folder that you can write")
	}
	return &Running{fd}, nil
}

func (r *Running) lockPath(how int16, folder string, ofParents int64) error {
	err := r.lockByte(how, offsetOf(folder)+here)
	for err == nil && folder != filepath.Dir(folder) {
		folder = filepath.Dir(folder)
		err = r.lockByte(how, offsetOf(folder)+ofParents)
	}
	return err
}

func (r *Running) lockByte(how int16, offset int64) error {
	return unix.FcntlFlock(uintptr(r.fd), unix.F_OFD_SETLK, &unix.Flock_t{Type: how, Start: offset, Len: 1})
}

func offsetOf(folder string) int64 {
	sum := sha256.Sum256([]byte(folder))
	return int64(binary.BigEndian.Uint64(sum[:])>>2) &^ 1
}
