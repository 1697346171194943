package store

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// How long to wait for another writer. That may have been stopped with Ctrl-Z.
const (
	noWait   = 0
	patience = 10 * time.Second
	forever  = 1<<63 - 1
)

// ErrLocked means that another process kept the store to itself for too long.
var ErrLocked = errors.New("another nsbox is writing this project's snapshots, and may be stopped")

// lock makes the caller the store's only writer, and returns its format, or 0 if it is not laid out yet.
func (s *Store) lock(ctx context.Context, wait time.Duration) (unlock func(), version int, err error) {
	if err := os.MkdirAll(s.dir, 0o700); err != nil {
		return nil, 0, err
	}
	fd, err := open(s.path("lock"), unix.O_RDWR|unix.O_CREAT)
	if err != nil {
		return nil, 0, err
	}
	began := time.Now()
	err = safefs.Retry(ctx, func() error {
		err := unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB)
		if errors.Is(err, unix.EAGAIN) && time.Since(began) >= wait {
			return ErrLocked
		}
		return err
	})
	if err == nil {
		_, version, err = readFormat(s.dir)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		safefs.Release(fd)
		return nil, 0, err
	}
	return func() { safefs.Release(fd) }, version, nil
}
