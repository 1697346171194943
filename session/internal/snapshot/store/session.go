package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// Counts are numbers of files, links and empty folders.
type Counts struct {
	Changed int `json:"changed"`
	Added   int `json:"added"`
	Deleted int `json:"deleted"`
	Git     int `json:"git"` // inside .git folders, and not among the others
}

// A Session is a run of a box, or an undo, with a snapshot from its start.
type Session struct {
	ID      int       `json:"id"` // counts up from 1 in each project
	Label   string    `json:"label"`
	Undoes  int       `json:"undoes,omitempty"` // for an undo, the session whose start it went back to
	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"` // zero while it runs, and if it was cut short
	Running bool      `json:"running"`
	Counts            // as of Ended
}

// Idle reports whether the session is known to have changed nothing.
func (s Session) Idle() bool { return !s.Ended.IsZero() && s.Counts == Counts{} }

// A Record is a stored session. It is a file in sessions/ whose name holds all that undo needs, so no crash can tear that.
type Record struct {
	Session
	tree tree.Digest
}

// SameTree reports whether two sessions began with the same snapshot.
func (r Record) SameTree(other Record) bool { return r.tree == other.tree }

const (
	startLine = "start %d %d %q\n"
	endLine   = "end %d %d %d %d %d\n"
)

func (s *Store) recordPath(r Record) string {
	return s.path("sessions/" + strconv.Itoa(r.ID) + "-" + r.tree.String())
}

func parseRecordName(name string) (r Record, ok bool) {
	id, sum, _ := strings.Cut(name, "-")
	r.ID, _ = strconv.Atoi(id)
	r.tree, ok = parseDigest(sum)
	return r, ok && r.ID > 0 && strconv.Itoa(r.ID) == id && strings.ToLower(sum) == sum
}

// parse takes the details from whole lines, and ignores what a crash has torn.
func (r *Record) parse(text string) {
	for line := range strings.Lines(text) {
		var when int64
		var s Session
		if !strings.HasSuffix(line, "\n") {
			return
		}
		if _, err := fmt.Sscanf(line, startLine, &when, &s.Undoes, &s.Label); err == nil {
			r.Started, r.Undoes, r.Label = time.Unix(0, when), s.Undoes, s.Label
		} else if _, err := fmt.Sscanf(line, endLine, &when, &s.Changed, &s.Added, &s.Deleted, &s.Git); err == nil {
			r.Ended, r.Counts = time.Unix(0, when), s.Counts
		}
	}
}

// records lists the sessions without their details, oldest first.
func (s *Store) records() ([]Record, error) {
	names, err := readNames(s.path("sessions"))
	records := make([]Record, 0, len(names))
	for _, name := range names {
		if r, ok := parseRecordName(name); ok {
			records = append(records, r)
		}
	}
	slices.SortFunc(records, func(a, b Record) int { return cmp.Compare(a.ID, b.ID) })
	return records, err
}

func (s *Store) detailed(r Record) Record {
	text, _ := os.ReadFile(s.recordPath(r)) // without details, it counts as cut short
	r.parse(string(text))
	return r
}

// Records lists the sessions with their details, oldest first.
func (s *Store) Records() ([]Record, error) {
	if _, err := readFormat(s.dir); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	records, err := s.records()
	for i, r := range records {
		records[i] = s.detailed(r)
		records[i].Running = records[i].Ended.IsZero() && s.inUse(r)
	}
	return records, err
}

// A Hold keeps retention away from a session until Release. It is a shared lock on the record's file.
type Hold struct {
	Record
	fd int
}

// Hold marks a session as in use.
func (s *Store) Hold(r Record) (*Hold, error) { return hold(r, s.recordPath(r), 0) }

func hold(r Record, path string, flags int) (*Hold, error) {
	fd, err := open(path, unix.O_RDWR|unix.O_APPEND|flags)
	if err != nil {
		return nil, err
	}
	if err := boxes.Hold(fd); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return &Hold{r, fd}, nil
}

// Release lets retention have the session again. It can be called more than once.
func (h *Hold) Release() {
	safefs.Release(h.fd)
	h.fd = -1
}

// End notes that the session is over, and what it changed.
func (h *Hold) End(c Counts) error {
	return h.write(fmt.Appendf(nil, endLine, time.Now().UnixNano(), c.Changed, c.Added, c.Deleted, c.Git))
}

func (h *Hold) write(line []byte) error {
	n, err := unix.Write(h.fd, line)
	if err == nil && n < len(line) {
		return h.write(line[n:])
	}
	return err
}

func (s *Store) inUse(r Record) bool {
	fd, err := open(s.recordPath(r), unix.O_RDWR)
	if err != nil {
		return false
	}
	defer safefs.Release(fd)
	return boxes.Held(fd)
}

// publish adds a record. The caller holds the store's lock.
func (s *Store) publish(r Record, durable bool) (*Hold, error) {
	temp := s.path("sessions/new")
	_ = unix.Unlink(temp) // a crash may have left one
	h, err := hold(r, temp, unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return nil, err
	}
	err = h.write(fmt.Appendf(nil, startLine, r.Started.UnixNano(), r.Undoes, r.Label))
	if err == nil && r.Undoes != 0 {
		err = syncPaths(temp) // a repeat has to know what this undo was about
	}
	if err == nil {
		err = unix.Rename(temp, s.recordPath(r))
	}
	if err == nil && durable {
		err = syncPaths(s.path("sessions"))
	}
	if err != nil {
		h.Release()
		return nil, err
	}
	return h, nil
}
