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
	Turns []Checkpoint `json:"turns,omitempty"`
	Box   string       `json:"-"` // the ID of its box, if that is known

	tree, final tree.Digest // its start, and its end if that is stored
	like        tree.Digest // the same for sessions in a row whose starts differ only in times and inodes
	unread      error       // why its file could not be read
}

// SameTree reports whether two sessions are known to have begun with the same files.
func (r Record) SameTree(other Record) bool { return r.tree == other.tree || r.like == other.like }

const (
	startLine = "start %d %d %q\n"
	boxLine   = "box %s\n"
	likeLine  = "like %s\n"
	turnLine  = "turn %d %d %s %q\n"
	finalLine = "final %s\n"
	endLine   = "end %d %d %d %d %d\n"
	thinLine  = "thinned\n" // retention has dropped the turns and the end
)

func (s *Store) recordPath(r Record) string {
	return s.path("sessions/" + strconv.Itoa(r.ID) + "-" + r.tree.String())
}

func parseRecordName(name string) (r Record, ok bool) {
	id, sum, _ := strings.Cut(name, "-")
	r.ID, _ = strconv.Atoi(id)
	r.tree, ok = parseDigest(sum)
	r.like = r.tree
	return r, ok && r.ID > 0 && strconv.Itoa(r.ID) == id && strings.ToLower(sum) == sum
}

// parse takes the details from whole lines, and ignores what a crash has torn.
func (r *Record) parse(text string) {
	for line := range strings.Lines(text) {
		if strings.HasSuffix(line, "\n") {
			r.parseLine(line)
		}
	}
}

func (r *Record) parseLine(line string) {
	var when int64
	var s Session
	var turn int
	var name string
	is := func(format string, fields ...any) bool {
		if line[0] != format[0] { // scanning is slow
			return false
		}
		_, err := fmt.Sscanf(line, format, fields...)
		return err == nil
	}
	switch {
	case is(startLine, &when, &s.Undoes, &s.Label):
		r.Started, r.Undoes, r.Label = time.Unix(0, when), s.Undoes, s.Label
	case is(endLine, &when, &s.Changed, &s.Added, &s.Deleted, &s.Git):
		r.Ended, r.Counts = time.Unix(0, when), s.Counts
	case is(turnLine, &turn, &when, &name, &s.Label):
		if sum, ok := parseDigest(name); ok && turn == len(r.Turns)+1 {
			r.Turns = append(r.Turns, Checkpoint{turn, cleanLabel(s.Label), time.Unix(0, when), sum})
		}
	case is(finalLine, &name):
		r.final, _ = parseDigest(name) // a wrong hash is reported as damage when it is read
	case is(boxLine, &name):
		r.Box = name
	case is(likeLine, &name):
		r.like, _ = parseDigest(name)
	case line == thinLine:
		r.Turns, r.final = nil, tree.Digest{}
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
	text, err := os.ReadFile(s.recordPath(r)) // without details, it counts as cut short
	r.unread = err
	r.parse(string(text))
	return r
}

// Records lists the sessions with their details, oldest first.
func (s *Store) Records() ([]Record, error) {
	if _, _, err := readFormat(s.dir); errors.Is(err, fs.ErrNotExist) {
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
