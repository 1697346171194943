package view

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// A layer is one of the two folders behind a view: the real one, or the one that has the private files.
// None of its methods follows a link.
type layer struct {
	fd   int
	path string // set for the private folder, which is opened once it exists
}

func (l *layer) open(p string, flags int) (int, error) {
	if l.fd < 0 {
		fd, err := safefs.Open(safefs.Cwd, l.path, safefs.AsFolder)
		if err != nil {
			return -1, err
		}
		l.fd = fd
	}
	return safefs.Open(l.fd, cmp.Or(p, "."), flags)
}

// in calls work with the folder that holds p, and the name in it.
func (l *layer) in(p string, work func(dir int, name string) error) error {
	parent, name := path.Split(p)
	if parent == "" && l.fd >= 0 {
		return work(l.fd, cmp.Or(name, "."))
	}
	dir, err := l.open(parent, safefs.AsFolder)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return work(dir, cmp.Or(name, "."))
}

func (l *layer) stat(p string) (st unix.Stat_t, err error) {
	err = l.in(p, func(dir int, name string) error { return unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW) })
	return st, err
}

// has reports whether a file of this kind, such as S_IFDIR, is at p.
func (l *layer) has(p string, kind uint32) bool {
	st, err := l.stat(p)
	return err == nil && st.Mode&unix.S_IFMT == kind
}

func (l *layer) read(p string, limit int64) ([]byte, error) {
	fd, err := l.open(p, safefs.ForReading)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	file, err := safefs.Read(fd, limit)
	return file.Data, err
}

func (l *layer) list(p string) ([]fs.DirEntry, error) {
	fd, err := l.open(p, safefs.ForListing)
	if safefs.Missing(err) { // most folders are in only one of the layers
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	folder := os.NewFile(uintptr(fd), safefs.ProcPath(fd))
	defer folder.Close()
	const most = maxMemory / bookkeeping
	entries, err := folder.ReadDir(most)
	if len(entries) == most {
		return nil, unix.ENOMEM
	} else if errors.Is(err, io.EOF) || safefs.Missing(err) {
		err = nil
	}
	return entries, err
}

func (l *layer) remove(p string, flags int) error {
	return l.in(p, func(dir int, name string) error { return unix.Unlinkat(dir, name, flags) })
}

func (l *layer) rename(from, to string, flags uint32) error {
	return l.in(from, func(fromDir int, fromName string) error {
		return l.in(to, func(toDir int, toName string) error {
			return unix.Renameat2(fromDir, fromName, toDir, toName, uint(flags))
		})
	})
}
