package home

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

const (
	maxCopy  = 64 << 20 // a seed or fresh file
	maxSmall = 1 << 20  // a login or settings file
)

func isRegular(st *unix.Stat_t) bool { return st.Mode&unix.S_IFMT == unix.S_IFREG }

func modified(st *unix.Stat_t) time.Time { return time.Unix(st.Mtim.Unix()) }

// postdated reports whether a file claims a time after its last change. A box
// can set mtime at will, but not ctime.
func postdated(st *unix.Stat_t) bool {
	return modified(st).Sub(time.Unix(st.Ctim.Unix())) > time.Second
}

// writeRecord writes one of the files that lie beside the sandbox home.
func writeRecord(path string, data []byte) error {
	dir, err := safefs.Open(safefs.Cwd, filepath.Dir(path), safefs.AsFolder)
	if err == nil {
		defer unix.Close(dir)
		err = safefs.Replace(dir, filepath.Base(path), data, safefs.Attributes{})
	}
	return safefs.PathError("write", path, err)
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
