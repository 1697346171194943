package snapshot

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
)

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

// idle reports whether the session is known to have changed nothing.
func (s Session) idle() bool { return !s.Ended.IsZero() && s.Counts == Counts{} }

// A record is a file in sessions/. Its name holds all that undo needs, so no crash can tear that.
// Whoever uses a session holds a shared lock on its record, which keeps retention away.
type record struct {
	Session
	tree digest
}

const (
	startLine = "start %d %d %q\n"
	endLine   = "end %d %d %d %d %d\n"
)

func (s *Store) recordPath(r record) string {
	return s.path("sessions/" + strconv.Itoa(r.ID) + "-" + r.tree.String())
}

func parseRecordName(name string) (r record, ok bool) {
	id, sum, _ := strings.Cut(name, "-")
	r.ID, _ = strconv.Atoi(id)
	r.tree, ok = parseDigest(sum)
	return r, ok && r.ID > 0 && strconv.Itoa(r.ID) == id && strings.ToLower(sum) == sum
}

// parse takes the details from whole lines, and ignores what a crash has torn.
func (r *record) parse(text string) {
	for line := range strings.Lines(text) {
		var when int64
		var s Session
		if !strings.HasSuffix(line, "\n") {
			return
		} else if _, err := fmt.Sscanf(line, startLine, &when, &s.Undoes, &s.Label); err == nil {
			r.Started, r.Undoes, r.Label = time.Unix(0, when), s.Undoes, s.Label
		} else if _, err := fmt.Sscanf(line, endLine, &when, &s.Changed, &s.Added, &s.Deleted, &s.Git); err == nil {
			r.Ended, r.Counts = time.Unix(0, when), s.Counts
		}
	}
}

// records lists the sessions without their details, oldest first.
func (s *Store) records() ([]record, error) {
	names, err := readNames(s.path("sessions"))
	records := make([]record, 0, len(names))
	for _, name := range names {
		if r, ok := parseRecordName(name); ok {
			records = append(records, r)
		}
	}
	slices.SortFunc(records, func(a, b record) int { return cmp.Compare(a.ID, b.ID) })
	return records, err
}

func (s *Store) detailed(r record) record {
	text, _ := readFile(s.recordPath(r)) // without details, it counts as cut short
	r.parse(string(text))
	return r
}

// history lists the sessions with their details, oldest first.
func (s *Store) history() ([]record, error) {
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

// Sessions lists the project's sessions, newest first.
func (s *Store) Sessions() ([]Session, error) {
	records, err := s.history()
	sessions := make([]Session, 0, len(records))
	for _, r := range slices.Backward(records) {
		sessions = append(sessions, r.Session)
	}
	return sessions, err
}

// A pin is a record that is open and locked.
type pin struct{ *os.File }

func (s *Store) pin(path string, flags int) (pin, error) {
	f, err := openFile(path, unix.O_RDWR|unix.O_APPEND|flags)
	if err != nil {
		return pin{}, err
	}
	if err := unix.Flock(int(f.Fd()), unix.LOCK_SH); err != nil {
		f.Close()
		return pin{}, err
	}
	return pin{f}, nil
}

func (p pin) release() {
	_ = unix.Flock(int(p.Fd()), unix.LOCK_UN)
	p.Close()
}

func (p pin) end(c Counts) error {
	_, err := fmt.Fprintf(p, endLine, time.Now().UnixNano(), c.Changed, c.Added, c.Deleted, c.Git)
	return err
}

func (s *Store) inUse(r record) bool {
	fd, err := open(s.recordPath(r), unix.O_RDWR)
	if err != nil {
		return false
	}
	defer release(fd)
	return unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) != nil
}

// publish adds a record. The caller holds the store's lock.
func (s *Store) publish(r record, durable bool) (pin, error) {
	p, err := s.pin(s.path("sessions/new"), unix.O_CREAT|unix.O_EXCL)
	if errors.Is(err, fs.ErrExist) && os.Remove(s.path("sessions/new")) == nil {
		return s.publish(r, durable)
	} else if err != nil {
		return p, err
	}
	_, err = fmt.Fprintf(p, startLine, r.Started.UnixNano(), r.Undoes, r.Label)
	if err == nil && r.Undoes != 0 {
		err = p.Sync() // a repeat has to know what this undo was about
	}
	if err == nil {
		err = unix.Rename(s.path("sessions/new"), s.recordPath(r))
	}
	if err == nil && durable {
		err = syncPaths(s.path("sessions"))
	}
	if err != nil {
		p.release()
	}
	return p, err
}
