package repo

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// lockPatience is how long nsbox waits for a lock that git holds.
const lockPatience = time.Second

// ReplaceLocked changes a file as git does, by renaming NAME.lock over it. The new content is ready
// before the lock is taken, so the lock lasts for three system calls, and a kill hardly ever leaves it.
// Change gets nil for a missing file, and returns nil for no change. It is called again if the file has
// changed meanwhile. If another process keeps the lock, the error is EEXIST. A zero time means now.
func ReplaceLocked(path string, modified unix.Timespec, change func(old []byte) ([]byte, error)) error {
	dir, err := safefs.Open(safefs.Cwd, filepath.Dir(path), safefs.AsFolder)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	name := filepath.Base(path)
	ctx, cancel := context.WithTimeoutCause(context.Background(), lockPatience, unix.EEXIST)
	defer cancel()
	return safefs.Retry(ctx, func() error {
		old, err := safefs.ReadFile(dir, name, maxIndex)
		if err != nil && !safefs.Missing(err) {
			return err
		}
		data, err := change(old.Data)
		if err != nil || data == nil || old.Data != nil && bytes.Equal(data, old.Data) {
			return err
		}
		if err := createWhole(dir, name+".lock", data, safefs.Attributes{Mode: old.Stat.Mode & 0o777, Modified: modified}); errors.Is(err, unix.EEXIST) {
			return unix.EAGAIN
		} else if err != nil {
			return err
		}
		var now unix.Stat_t
		_ = unix.Fstatat(dir, name, &now, unix.AT_SYMLINK_NOFOLLOW) // a missing file has the zero status, as it has in old
		if err = unix.EAGAIN; now.Ino == old.Stat.Ino && now.Ctim == old.Stat.Ctim {
			err = unix.Renameat(dir, name+".lock", dir, name)
		}
		if err != nil {
			_ = unix.Unlinkat(dir, name+".lock", 0) // if the lock stays, git tells the user
		}
		return err
	})
}

// createWhole makes a new file that already has its content when it gets its name, if the file system
// has O_TMPFILE. Without a mode, the umask decides.
func createWhole(dir int, name string, data []byte, a safefs.Attributes) error {
	fd, err := unix.Openat(dir, ".", unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o666)
	named := err != nil
	if named {
		if fd, err = unix.Openat(dir, name, unix.O_CREAT|unix.O_EXCL|unix.O_WRONLY|unix.O_CLOEXEC, 0o666); err != nil {
			return err
		}
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	if _, err = file.Write(data); err == nil && a.Mode != 0 {
		err = unix.Fchmod(fd, a.Mode)
	}
	if err == nil && a.Modified != (unix.Timespec{}) {
		err = unix.UtimesNano(safefs.ProcPath(fd), []unix.Timespec{a.Modified, a.Modified})
	}
	switch {
	case err == nil && !named:
		err = unix.Linkat(unix.AT_FDCWD, safefs.ProcPath(fd), dir, name, unix.AT_SYMLINK_FOLLOW)
	case err != nil && named:
		_ = unix.Unlinkat(dir, name, 0) // the first error is the one to report
	}
	return err
}
