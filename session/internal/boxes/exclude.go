package boxes

import (
	"context"
	"errors"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// undoBelow is a third byte of each folder, which every undo beneath it read-locks. Undos in two projects share
// parents, and only one of them can have a parent's "here". The other does not wait, as the first may be stopped.
func undoBelow(folder string) int64 { return 1<<62 + 1 + offsetOf(folder)/2 }

var errUndoing = errors.New("another nsbox undo is restoring this project")

// Exclude keeps boxes out of the project. It fails with [ErrBusy] if one is there, and never waits.
func Exclude(ctx context.Context, state, project string) (*Claim, error) {
	c, err := open(state)
	if err != nil {
		return nil, err
	}
	shared, err := c.exclude(project)
	if err != nil {
		c.Close()
		if errors.Is(err, ErrBusy) || errors.Is(err, errUndoing) {
			err = hint.Default(err, "end it, then run nsbox undo again")
		}
		return nil, err
	}
	if len(shared) > 0 {
		c.takeOver(context.WithoutCancel(ctx), shared)
	}
	return c, nil
}

// exclude returns the bytes that it needs and that an undo in another project has.
func (c *Claim) exclude(project string) (shared []int64, err error) {
	for _, offset := range []int64{offsetOf(project) + here, offsetOf(project) + below} {
		if err := c.take(unix.F_WRLCK, offset); err != nil {
			return nil, err
		}
	}
	for folder := project; folder != filepath.Dir(folder); {
		folder = filepath.Dir(folder)
		for _, offset := range []int64{offsetOf(folder) + below, undoBelow(folder)} {
			if err := c.take(unix.F_RDLCK, offset); err != nil {
				return nil, err
			}
		}
		if err := c.take(unix.F_WRLCK, offsetOf(folder)+here); errors.Is(err, errUndoing) {
			shared = append(shared, offsetOf(folder)+here)
		} else if err != nil {
			return nil, err
		}
	}
	return shared, nil
}

// take locks a byte, or says who has it.
func (c *Claim) take(how int16, offset int64) error {
	for {
		if err := c.lockByte(how, offset); !errors.Is(err, unix.EAGAIN) {
			return err
		}
		switch held, err := c.conflict(how, offset); {
		case err != nil:
			return err
		case held == unix.F_RDLCK:
			return ErrBusy
		case held == unix.F_WRLCK:
			return errUndoing
		}
	}
}

// conflict returns the type of a lock that stands in the way, or F_UNLCK.
func (c *Claim) conflict(how int16, offset int64) (int16, error) {
	lock := unix.Flock_t{Type: how, Start: offset, Len: 1}
	err := unix.FcntlFlock(uintptr(c.fd), unix.F_OFD_GETLK, &lock)
	return lock.Type, err
}

// checkFree gives EAGAIN if a byte could not be locked that way. Each side locks its own byte before it looks
// at the other's, so one of the two always gives way.
func (c *Claim) checkFree(how int16, offset int64) error {
	held, err := c.conflict(how, offset)
	if err == nil && held != unix.F_UNLCK {
		return unix.EAGAIN
	}
	return err
}

// takeOver locks the bytes as soon as the other undo lets go, because a box of the first release looks at no others.
func (c *Claim) takeOver(ctx context.Context, offsets []int64) {
	ctx, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	c.stop = func() { cancel(); <-done }
	go func() {
		defer close(done)
		_ = safefs.Retry(ctx, func() error { // it ends with success or with Close
			offsets = slices.DeleteFunc(offsets, func(offset int64) bool { return c.lockByte(unix.F_WRLCK, offset) == nil })
			if len(offsets) > 0 {
				return unix.EAGAIN
			}
			return nil
		})
	}()
}
