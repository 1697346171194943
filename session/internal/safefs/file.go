package safefs

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// ErrNotRegular reports a folder, a FIFO or a device where a file should be.
var ErrNotRegular = errors.New("not a regular file")

// File is the content of a regular file, with its status from before the read.
type File struct {
	Data []byte
	Stat unix.Stat_t
}

// ReadFile reads a regular file. One of more than limit bytes gives EFBIG.
func ReadFile(dir int, path string, limit int64) (File, error) {
	fd, err := Open(dir, path, ForReading)
	if err != nil {
		return File{}, err
	}
	defer unix.Close(fd)
	return Read(fd, limit)
}

// Read is [ReadFile] for an open file.
func Read(fd int, limit int64) (f File, err error) {
	switch err := unix.Fstat(fd, &f.Stat); {
	case err != nil:
		return f, err
	case f.Stat.Mode&unix.S_IFMT != unix.S_IFREG:
		return f, ErrNotRegular
	case f.Stat.Size > limit:
		return f, unix.EFBIG
	}
	data, size := make([]byte, f.Stat.Size), 0
	for size < len(data) {
		n, err := unix.Pread(fd, data[size:], int64(size))
		if err != nil {
			return f, err
		}
		if n == 0 { // the file has shrunk
			break
		}
		size += n
	}
	f.Data = data[:size]
	return f, nil
}

// Readlink returns the content of the link name in dir.
func Readlink(dir int, name string) (string, error) {
	var buffer [unix.PathMax]byte
	n, err := unix.Readlinkat(dir, name, buffer[:])
	return string(buffer[:max(n, 0)]), err
}

// Attributes are those of a file that [Replace] makes.
type Attributes struct {
	Mode     uint32        // zero means 0600
	Modified unix.Timespec // zero means now
	Durable  bool          // the content is on disk before it gets its name
}

// Replace puts a new file at name in one step, so that no reader sees a part of
// it. After an error, name is as it was.
func Replace(dir int, name string, data []byte, a Attributes) error {
	temp := TempName()
	fd, err := Open(dir, temp, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return err
	}
	file := os.NewFile(uintptr(fd), name)
	_, err = file.Write(data)
	if err == nil && a.Mode != 0 {
		err = file.Chmod(fs.FileMode(a.Mode))
	}
	if err == nil && a.Modified != (unix.Timespec{}) {
		err = unix.UtimesNanoAt(dir, temp, []unix.Timespec{a.Modified, a.Modified}, unix.AT_SYMLINK_NOFOLLOW)
	}
	if err == nil && a.Durable {
		err = file.Sync()
	}
	return rename(dir, temp, name, errors.Join(err, file.Close()))
}

// ReplaceLink is [Replace] with a link that holds target.
func ReplaceLink(dir int, name, target string) error {
	temp := TempName()
	return rename(dir, temp, name, unix.Symlinkat(target, dir, temp))
}

// rename gives a temporary file its name, or removes it if making it failed.
func rename(dir int, temp, name string, err error) error {
	if err == nil {
		err = unix.Renameat(dir, temp, dir, name)
	}
	if err != nil {
		_ = unix.Unlinkat(dir, temp, 0) // the first error is the one to report
	}
	return err
}

// TempPrefix starts each [TempName].
const TempPrefix = ".nsbox-"

// TempName returns a name that a box cannot guess.
func TempName() string { return TempPrefix + RandomName() }

// RandomName returns up to 13 random letters and digits.
func RandomName() string { return strconv.FormatUint(rand.Uint64(), 36) }
