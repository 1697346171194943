package chats

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

const (
	extension = ".jsonl"
	maxHead   = 16 << 20 // of a chat, before it names its folder
)

// A folder is one that a box may have written. One that is missing counts as empty.
type folder struct {
	path string
	fd   int
}

func openFolder(path string) *folder {
	fd, err := safefs.Open(safefs.Cwd, path, safefs.ForListing)
	if err != nil {
		fd = -1
	}
	return &folder{path, fd}
}

func (s *Store) open(root, name string) *folder {
	return openFolder(filepath.Join(root, name, s.Files))
}

func (f *folder) close() {
	if f.fd >= 0 {
		unix.Close(f.fd)
	}
}

// list returns the sorted names. Only the first call for an open folder finds any.
func (f *folder) list() []string {
	names, _ := safefs.List(f.fd)
	return names
}

// chats returns the IDs of the folder's chats. Each is safe as an argument and as a file's name.
func (f *folder) chats() (ids []string) {
	const plain = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ-_"
	for _, name := range f.list() {
		if id, ok := strings.CutSuffix(name, extension); ok && id != "" && id[0] != '-' && strings.Trim(id, plain) == "" {
			ids = append(ids, id)
		}
	}
	return ids
}

// stat returns zeros for what is missing.
func (f *folder) stat(name string) (st unix.Stat_t) {
	_ = unix.Fstatat(f.fd, name, &st, unix.AT_SYMLINK_NOFOLLOW)
	return st
}

// cwd returns the folder in which a chat began, or "".
func (f *folder) cwd(id string) (path string) {
	fd, err := safefs.Open(f.fd, id+extension, safefs.ForReading)
	if err != nil {
		return ""
	}
	file := os.NewFile(uintptr(fd), id)
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	lines := bufio.NewScanner(io.LimitReader(file, maxHead))
	for lines.Buffer(nil, maxHead); lines.Scan(); {
		if _, rest, found := bytes.Cut(lines.Bytes(), []byte(`"cwd":`)); found && json.NewDecoder(bytes.NewReader(rest)).Decode(&path) == nil {
			return filepath.Clean(path)
		}
	}
	return ""
}

// write makes the folder if it is missing.
func (f *folder) write(name string, file safefs.File) (err error) {
	if f.fd < 0 {
		if f.fd, err = safefs.MkdirAll(f.path, safefs.ForListing); err != nil {
			f.fd = -1
			return err
		}
	}
	return safefs.Replace(f.fd, name, file.Data, safefs.Attributes{Mode: 0o600 | file.Stat.Mode&0o155, Modified: file.Stat.Mtim})
}
