package private

import (
	"context"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/state"
)

// The names in the folder of a private repository. docs/formats.md describes them.
const (
	gitName        = "git"        // the repository itself; of this folder, a box sees only that and the next
	submodulesName = "submodules" // stands in for the folders of submodules that are not initialised
	oldName        = "old"        // an earlier repository, while it is being removed
	sessionName    = "session"    // exists while something may have to come home
	baseName       = "base"       // the image of the repository when it last agreed with the host
	madeName       = "made"       // the signatures of the host's side and of this one at that time
	writingName    = "writing"    // says which locks a git of nsbox's may hold on the host

	format = "nsbox-private 1"
)

// A slot is the folder that holds one private repository. Each box that runs at the same time has its own.
type slot struct {
	dir  string
	fd   int  // the open folder, which is locked for as long as its box may live
	free bool // this process has that lock
}

func openSlot(dir string) (*slot, error) {
	fd, err := safefs.MkdirAll(dir, safefs.ForListing)
	if err != nil {
		return nil, safefs.PathError("open", dir, err)
	}
	locked := unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) == nil
	now, _ := os.Readlink(safefs.ProcPath(fd)) // another process may have moved or removed the folder since it was opened
	return &slot{dir, fd, locked && now == dir}, nil
}

func (s *slot) release() { safefs.Release(s.fd) }

func (s *slot) path(names ...string) string {
	return filepath.Join(s.dir, filepath.Join(names...))
}

// lockPatience bounds the wait for a process that was stopped in the middle of an arrival.
const lockPatience = 30 * time.Second

// locked keeps other processes from bringing the same repository home while work runs.
func (s *slot) locked(ctx context.Context, work func() error) error {
	fd, err := safefs.Open(s.fd, "lock", unix.O_RDWR|unix.O_CREAT)
	if err != nil {
		return safefs.PathError("open", s.path("lock"), err)
	}
	defer safefs.Release(fd)
	waiting, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	if err := safefs.Lock(waiting, fd); err != nil || !s.hasSession() {
		return err
	}
	return work()
}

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

func (s *slot) save(name string, fields ...string) error {
	err := safefs.Replace(s.fd, name, pack(append([]string{format}, fields...)...), safefs.Attributes{})
	return safefs.PathError("write", s.path(name), err)
}

// restore returns the fields of a file in rows of a width.
func (s *slot) restore(name string, width int) ([][]string, error) {
	file, err := safefs.ReadFile(safefs.Cwd, s.path(name), 2*maxContent)
	if err != nil {
		return nil, safefs.PathError("read", s.path(name), err)
	}
	fields, err := unpack(file.Data)
	if err != nil || len(fields) == 0 || fields[0] != format || (len(fields)-1)%width != 0 {
		return nil, safefs.PathError("read", s.path(name), errFormat)
	}
	return slices.Collect(slices.Chunk(fields[1:], width)), nil
}

func (s *slot) saveBase(base image) error {
	var fields []string
	for dir, all := range base {
		for name, f := range all {
			fields = append(fields, dir, name, f.stamp, f.data)
		}
	}
	return s.save(baseName, fields...)
}

func (s *slot) base() (image, error) {
	rows, err := s.restore(baseName, 4)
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
func (s *slot) made() (host, box string) {
	if rows, _ := s.restore(madeName, 2); len(rows) == 1 {
		return rows[0][0], rows[0][1]
	}
	return "", ""
}

// agree records the copy as the base: it holds nothing that has yet to arrive. Host is the signature of the host's side, or "".
func (s *slot) agree(host string) error {
	base, err := list(s.path(gitName), mayHoldWork)
	if err == nil {
		err = base.load(s.path(gitName))
	}
	if err == nil {
		err = s.saveBase(base)
	}
	if err == nil {
		err = s.save(madeName, host, base.signature())
	}
	return err
}

// listCopy lists the copy, and reports whether it is still as it was when it last agreed with the host.
func (s *slot) listCopy() (im image, unchanged bool, err error) {
	im, err = list(s.path(gitName), mayHoldWork)
	_, agreed := s.made()
	return im, err == nil && im.signature() == agreed, err
}

func (s *slot) hasSession() bool { return unix.Faccessat(s.fd, sessionName, unix.F_OK, 0) == nil }

func (r *Repository) saveSession() error {
	s := r.Session
	fields := []string{"box", s.Box, r.identity, "project", s.Project, s.Files, "git", s.GitDir, s.Target, "key", r.key, ""}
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

// restoreSession reads what saveSession wrote, and follows the project if that has moved since.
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
		case "key":
			r.key = row[1]
		case "writable":
			s.Writable = append(s.Writable, row[1])
		case "tree":
			s.Trees[row[1]] = row[2]
		case "unfilled":
			r.unfilled = append(r.unfilled, row[1])
		}
	}
	r.Session = s
	r.follow(s.Project, state.PathOf(r.State, r.key))
	return err
}

// lockLife is longer than nsbox's git takes to get its locks, and longer than any git holds the lock of a ref.
const lockLife = 2 * time.Second

// noting runs a git that takes the host's locks on the files of one class, in one git directory. That git dies
// if this process is killed, so noting first writes down which locks it may leave, for [Repository.clearLocks].
func (s *slot) noting(dir string, c repo.Class, git func() error) error {
	if err := s.save(writingName, dir, string(rune(c))); err != nil {
		return err
	}
	defer unix.Unlinkat(s.fd, writingName, 0) //nolint:errcheck // a note that stays is too old to match a later lock
	return git()
}

// clearLocks removes the locks that nsbox's git left when it was killed: those of the noted class that were made just after the note.
func (r *Repository) clearLocks() {
	rows, _ := r.restore(writingName, 2) // there is a note only after a kill
	note, err := os.Lstat(r.path(writingName))
	if err != nil || len(rows) != 1 {
		return
	}
	began := note.ModTime()
	time.Sleep(min(time.Until(began.Add(2*lockLife)), 2*lockLife)) // by then, the user's git has released any lock that it took at that time
	real, _ := list(r.GitDir, func(dir, path string) bool { return dir == rows[0][0] && repo.ClassOf(topOf(path)) != repo.Object })
	for name, f := range real[rows[0][0]] {
		locked, isLock := strings.CutSuffix(name, ".lock")
		age := time.Unix(f.modified.Unix()).Sub(began)
		if isLock && string(rune(repo.ClassOf(locked))) == rows[0][1] && age >= 0 && age < lockLife {
			_ = os.Remove(filepath.Join(r.GitDir, rows[0][0], name)) // if the lock stays, git tells the user
		}
	}
	_ = unix.Unlinkat(r.fd, writingName, 0) // the next note replaces it
}
