package safefs

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sys/unix"
)

// Lock takes an exclusive lock on an open file or folder. It tries once even if
// ctx is done.
func Lock(ctx context.Context, fd int) error {
	return Retry(ctx, func() error { return unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) })
}

// Retry calls try for as long as it gives EAGAIN. A blocking system call could
// not be cancelled.
func Retry(ctx context.Context, try func() error) error {
	for {
		if err := try(); !errors.Is(err, unix.EAGAIN) {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(time.Millisecond):
		}
	}
}

// Release unlocks and closes. Closing alone is not enough, because a child
// between fork and exec shares the lock.
func Release(fd int) {
	_ = unix.Flock(fd, unix.LOCK_UN) // it fails only for a bad descriptor
	unix.Close(fd)
}
