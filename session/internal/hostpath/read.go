package hostpath

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// Why [ReadFile] refuses a file.
var (
	ErrNotRegular = errors.New("not a regular file")
	ErrTooLarge   = errors.New("file too large")
)

// ReadFile reads the regular file name, which is relative to dir, if it holds
// at most limit bytes. It follows only relative links that stay in dir, and
// never waits on a FIFO. A missing file gives an error that matches
// fs.ErrNotExist.
func ReadFile(dir, name string, limit int64) ([]byte, error) {
	data, err := readFile(dir, name, limit)
	if err != nil {
		var cause *os.PathError
		if errors.As(err, &cause) {
			err = cause.Err
		}
		return nil, fmt.Errorf("read %q: %w", filepath.Join(dir, name), err)
	}
	return data, nil
}

func readFile(dir, name string, limit int64) ([]byte, error) {
	// The slash makes the kernel refuse a dir that is a FIFO before opening it.
	root, err := os.OpenRoot(filepath.Clean(dir) + "/")
	if err != nil {
		return nil, err
	}
	defer root.Close()
	f, err := root.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, ErrNotRegular
	}
	data, err := io.ReadAll(io.LimitReader(f, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, limit)
	}
	return data, err
}
