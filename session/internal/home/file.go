package home

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

const (
	maxCopy  = 64 << 20 // a seed or fresh file
	maxSmall = 1 << 20  // a login file or a git config
)

var errNotRegular = errors.New("not a regular file")

// file is the content of a regular file, with its status before the read.
type file struct {
	data []byte
	stat unix.Stat_t
}

// readFile reads a regular file of at most limit bytes. It follows no link and
// does not wait for a FIFO's writer.
func readFile(dir int, path string, limit int64) (f file, err error) {
	fd, err := openAt(dir, path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return f, err
	}
	defer unix.Close(fd)
	switch err := unix.Fstat(fd, &f.stat); {
	case err != nil:
		return f, err
	case !isRegular(&f.stat):
		return f, errNotRegular
	case f.stat.Size > limit:
		return f, unix.EFBIG
	}
	data := make([]byte, f.stat.Size)
	size := 0
	for n := 1; n > 0 && size < len(data); size += n {
		if n, err = unix.Read(fd, data[size:]); err != nil {
			return f, err
		}
	}
	f.data = data[:size]
	return f, nil
}

// writeFile replaces name in one step, so that no reader sees a part of it.
func writeFile(dir int, name string, data []byte, mode uint32, mtime unix.Timespec, durable bool) error {
	temp := scratchName()
	fd, err := unix.Openat(dir, temp, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, mode)
	if err != nil {
		return err
	}
	f := os.NewFile(uintptr(fd), name)
	if _, err = f.Write(data); err == nil {
		err = unix.UtimesNanoAt(dir, temp, []unix.Timespec{mtime, mtime}, unix.AT_SYMLINK_NOFOLLOW)
	}
	if err == nil && durable {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = unix.Renameat(dir, temp, dir, name)
	}
	if err != nil {
		_ = unix.Unlinkat(dir, temp, 0) // the first error is the one to report
	}
	return err
}

func scratchName() string { return ".nsbox-" + strconv.FormatUint(rand.Uint64(), 36) }

func isRegular(st *unix.Stat_t) bool { return st.Mode&unix.S_IFMT == unix.S_IFREG }

func modified(st *unix.Stat_t) time.Time { return time.Unix(st.Mtim.Unix()) }

// postdated reports whether a file claims a time after its last change. A box
// can set mtime at will, but not ctime.
func postdated(st *unix.Stat_t) bool {
	return modified(st).Sub(time.Unix(st.Ctim.Unix())) > time.Second
}

// lock takes an exclusive lock on an open folder. It gives up after ten
// seconds, since the holder may be a stopped process.
func lock(ctx context.Context, dir int) error {
	ctx, cancel := context.WithTimeoutCause(ctx, 10*time.Second, unix.EWOULDBLOCK)
	defer cancel()
	err := safefs.Lock(ctx, dir)
	if errors.Is(err, unix.EBADF) || errors.Is(err, unix.ENOLCK) {
		return nil // NFS cannot lock a folder; each step is still atomic
	}
	return err
}
