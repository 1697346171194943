package private

import (
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// The names in the folder of a private repository. docs/formats.md describes them.
const (
	gitName        = "git"        // the repository itself; of this folder, a box sees only that and the next
	submodulesName = "submodules" // stands in for the folders of submodules that are not initialised
	sessionName    = "session"    // exists while something may have to come home
	baseName       = "base"       // the image of the repository when it last agreed with the host
	madeName       = "made"       // the signatures of the host's side and of this one at that time
	writingName    = "writing"    // says which locks a git of nsbox's may hold on the host

	format = "nsbox-private 1"
)

var errFormat = errors.New("it has another format")

// pack joins fields, each after its length.
func pack(fields ...string) (data []byte) {
	for _, field := range fields {
		data = append(binary.AppendUvarint(data, uint64(len(field))), field...)
	}
	return data
}

func unpack(data []byte) (fields []string, err error) {
	for len(data) > 0 {
		size, n := binary.Uvarint(data)
		if n <= 0 || size > uint64(len(data)-n) {
			return nil, errFormat
		}
		fields, data = append(fields, string(data[n:][:size])), data[n:][size:]
	}
	return fields, nil
}

func (r *Repository) path(names ...string) string {
	return filepath.Join(r.dir, filepath.Join(names...))
}

func (r *Repository) save(name string, fields ...string) error {
	err := safefs.Replace(r.fd, name, pack(append([]string{format}, fields...)...), safefs.Attributes{})
	return safefs.PathError("write", r.path(name), err)
}

// restore returns the fields of a file in rows of a width.
func (r *Repository) restore(name string, width int) ([][]string, error) {
	data, err := os.ReadFile(r.path(name))
	if err != nil {
		return nil, err
	}
	fields, err := unpack(data)
	if err != nil || len(fields) == 0 || fields[0] != format || (len(fields)-1)%width != 0 {
		return nil, safefs.PathError("read", r.path(name), errFormat)
	}
	return slices.Collect(slices.Chunk(fields[1:], width)), nil
}

func (r *Repository) saveBase(base image) error {
	var fields []string
	for dir, all := range base {
		for name, f := range all {
			fields = append(fields, dir, name, f.stamp, f.data)
		}
	}
	return r.save(baseName, fields...)
}

func (r *Repository) base() (image, error) {
	rows, err := r.restore(baseName, 4)
	base := image{}
	for _, row := range rows {
		if base[row[0]] == nil {
			base[row[0]] = files{}
		}
		base[row[0]][row[1]] = file{stamp: row[2], data: row[3]}
	}
	return base, err
}

// made returns the signatures of both sides from when they last agreed. They are empty if that is not known.
func (r *Repository) made() (host, box string) {
	if rows, _ := r.restore(madeName, 2); len(rows) == 1 {
		return rows[0][0], rows[0][1]
	}
	return "", ""
}

func (r *Repository) saveSession() error {
	s := r.Session
	fields := []string{"box", s.Box, r.identity, "project", s.Project, s.Files, "git", s.GitDir, s.Target}
	for _, path := range s.Writable {
		fields = append(fields, "writable", path, "")
	}
	for gitDir, tree := range s.Trees {
		fields = append(fields, "tree", gitDir, tree)
	}
	for _, path := range r.unfilled {
		fields = append(fields, "unfilled", path, "")
	}
	return r.save(sessionName, fields...)
}

func (r *Repository) restoreSession() error {
	rows, err := r.restore(sessionName, 3)
	s := Session{Trees: map[string]string{}}
	r.unfilled = nil
	for _, row := range rows {
		switch row[0] {
		case "box":
			s.Box, r.identity = row[1], row[2]
		case "project":
			s.Project, s.Files = row[1], row[2]
		case "git":
			s.GitDir, s.Target = row[1], row[2]
		case "writable":
			s.Writable = append(s.Writable, row[1])
		case "tree":
			s.Trees[row[1]] = row[2]
		case "unfilled":
			r.unfilled = append(r.unfilled, row[1])
		}
	}
	r.Session = s
	return err
}

func (r *Repository) hasSession() bool { return unix.Faccessat(r.fd, sessionName, unix.F_OK, 0) == nil }
