package repo

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

type kind uint8

const (
	absent kind = iota
	file
	link
	folder
	opaque // a FIFO, a socket, or a file that is unreadable or too large
)

// entry is what a name in a folder holds.
type entry struct {
	kind kind
	mode uint32 // a file's permissions
	data string // a file's content, or a link's target
}

func readEntry(path, name string) entry {
	fd, err := safefs.Open(safefs.Cwd, path, safefs.AsFolder) // git too needs no right to list it
	if err != nil {
		return entry{}
	}
	d := dir{fd, path}
	defer d.close()
	e, _ := d.read(name)
	return e
}

// read never follows a link, blocks, or reads more than maxFile bytes.
func (d dir) read(name string) (entry, error) {
	st, err := d.stat(name)
	if safefs.Missing(err) {
		return entry{}, nil
	}
	if err != nil {
		return entry{}, pathError("stat", d.join(name), err)
	}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		return entry{kind: folder}, nil
	case unix.S_IFLNK:
		target, err := safefs.Readlink(d.fd, name)
		if err != nil {
			return entry{}, pathError("read", d.join(name), err)
		}
		return entry{kind: link, data: target}, nil
	case unix.S_IFREG:
		f, err := safefs.ReadFile(d.fd, name, maxFile)
		if err == nil {
			return entry{file, st.Mode & 0o777, string(f.Data)}, nil
		}
		if !unreadable(err) {
			return entry{}, pathError("read", d.join(name), err)
		}
	}
	return entry{kind: opaque}, nil
}

// unreadable tells a fault of the file, which a box can arrange, from one of
// this process, such as a lack of descriptors.
func unreadable(err error) bool {
	return errors.Is(err, unix.EACCES) || errors.Is(err, unix.EFBIG) || errors.Is(err, safefs.ErrNotRegular) || errors.Is(err, unix.ELOOP)
}
