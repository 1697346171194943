// Package state makes nsbox's state folder, checks its format, and reads and writes small files in it.
// It also keeps a project's state with the project when that is renamed.
package state

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// format is the content of the file "format". It stands for the layout that docs/formats.md describes.
const format = "nsbox-state 1"

// Check refuses a folder that this version cannot read. A missing one is fine.
func Check(dir string) error {
	_, err := exists(dir)
	return err
}

func exists(dir string) (bool, error) {
	path := filepath.Join(dir, "format")
	content, err := ReadFile(path, 0, 4096)
	got := strings.TrimSpace(string(content))
	switch {
	case err != nil && !errors.Is(err, fs.ErrNotExist):
		return false, unusable(safefs.PathError("open", path, err))
	case got != format && got != "": // it can be empty after a power cut
		return false, hint.Errorf("the state in %q has the format %.40q, and this nsbox reads %q", dir, got, format).
			Hint("upgrade nsbox, or set XDG_STATE_HOME to another folder")
	}
	return got != "", nil
}

// Make is Check, and makes the folder if it is missing.
func Make(dir string) error {
	if ok, err := exists(dir); ok || err != nil {
		return err
	}
	err := os.MkdirAll(dir, 0o700)
	if err == nil {
		err = os.Chmod(dir, 0o700)
	}
	if err == nil {
		err = WriteFile(filepath.Join(dir, "format"), []byte(format+"\n"))
	}
	if err != nil {
		return unusable(err)
	}
	return nil
}

// ReadFile is [safefs.ReadFile] for a path with the user's own links in it.
// Flags may be O_NOFOLLOW, which refuses a link as its last part.
func ReadFile(path string, flags int, limit int64) ([]byte, error) {
	fd, err := safefs.OpenTrusted(path, safefs.ForReading|flags)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	file, err := safefs.Read(fd, limit)
	return file.Data, err
}

// WriteFile is [safefs.Replace] for such a path. It makes the missing folders.
func WriteFile(path string, data []byte) error { return writeFile(path, data, false) }

func writeFile(path string, data []byte, durable bool) error {
	dir, err := openFolder(filepath.Dir(path), safefs.AsFolder)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return safefs.PathError("write", path, safefs.Replace(dir, filepath.Base(path), data, safefs.Attributes{Durable: durable}))
}

// openFolder opens a folder, which it makes first if it is missing.
func openFolder(path string, flags int) (int, error) {
	dir, err := safefs.OpenTrusted(path, flags)
	if safefs.Missing(err) {
		if err := os.MkdirAll(path, 0o700); err != nil {
			return -1, err
		}
		dir, err = safefs.OpenTrusted(path, flags)
	}
	return dir, safefs.PathError("open", path, err)
}

func unusable(err error) error {
	return hint.Errorf("cannot use the state folder: %w", err).Hint("set XDG_STATE_HOME to a folder that you can write")
}

// LockFolder makes a folder if it is missing, and keeps other processes from locking it until unlock is called.
func LockFolder(ctx context.Context, path string) (unlock func(), err error) {
	dir, err := openFolder(path, safefs.ForListing)
	if err != nil {
		return nil, err
	}
	if err := safefs.Lock(ctx, dir); err != nil {
		safefs.Release(dir)
		return nil, err
	}
	return func() { safefs.Release(dir) }, nil
}
