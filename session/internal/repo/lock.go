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
// before the lock is taken, so the lock lasts for three system calls, and a kill hardly ever leaves
// it. If the file changed meanwhile, change is called again. It gets nil for a missing file, and
// returns nil for no change. A lock that stays gives EEXIST. A zero time means now.
func ReplaceLocked(path string, modified unix.Timespec, change func(old []byte) ([]byte, error)) error {
	d, err := openDir(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer d.close()
	name := filepath.Base(path)
	ctx, cancel := context.WithTimeoutCause(context.Background(), lockPatience, unix.EEXIST)
	defer cancel()
	return safefs.Retry(ctx, func() error {
		old, err := safefs.ReadFile(d.fd, name, maxIndex)
		if err != nil && !safefs.Missing(err) {
			return err
		}
		data, err := change(old.Data)
		if err != nil || data == nil || old.Data != nil && bytes.Equal(data, old.Data) {
			return err
		}
		if err := d.createWhole(name+".lock", data, old.Stat.Mode&0o777, modified); errors.Is(err, unix.EEXIST) {
			return unix.EAGAIN
		} else if err != nil {
			return err
		}
		err = unix.EAGAIN
		if now, _ := d.stat(name); now.Ino == old.Stat.Ino && now.Ctim == old.Stat.Ctim {
			err = unix.Renameat(d.fd, name+".lock", d.fd, name)
		}
		if err != nil {
			_ = unix.Unlinkat(d.fd, name+".lock", 0) // git names a lock that stays
		}
		return err
	})
}

// createWhole makes a file that has its content from the moment when it has its name, where the
// file system can. Without a mode, the umask decides.
func (d dir) createWhole(name string, data []byte, mode uint32, modified unix.Timespec) error {
	fd, err := unix.Openat(d.fd, ".", unix.O_TMPFILE|unix.O_WRONLY|unix.O_CLOEXEC, 0o666)
	named := err != nil
	if named {
		if fd, err = unix.Openat(d.fd, name, unix.O_CREAT|unix.O_EXCL|unix.O_WRONLY|unix.O_CLOEXEC, 0o666); err != nil {
			return err
		}
	}
	file := os.NewFile(uintptr(fd), name)
	defer file.Close()
	if _, err = file.Write(data); err == nil && mode != 0 {
		err = unix.Fchmod(fd, mode)
	}
	if err == nil && modified != (unix.Timespec{}) {
		err = unix.UtimesNano(safefs.ProcPath(fd), []unix.Timespec{modified, modified})
	}
	switch {
	case err == nil && !named:
		err = unix.Linkat(unix.AT_FDCWD, safefs.ProcPath(fd), d.fd, name, unix.AT_SYMLINK_FOLLOW)
	case err != nil && named:
		_ = unix.Unlinkat(d.fd, name, 0) // the first error is the one to report
	}
	return err
}
