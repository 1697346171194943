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
	"github.com/nsbox/nsbox/session/internal/state"
	"github.com/nsbox/nsbox/session/internal/words"
)

// Counts are numbers of files, links and empty folders.
type Counts struct {
	Changed int
	Added   int
	Deleted int
	Git     int // inside .git folders, and not among the others
	User    int // changed outside the agent's turns and tool calls, and not among the others
}

// Plus returns the sum of two counts.
func (c Counts) Plus(d Counts) Counts {
	return Counts{c.Changed + d.Changed, c.Added + d.Added, c.Deleted + d.Deleted, c.Git + d.Git, c.User + d.User}
}

// InWords returns the counts for a person, to whom the number of files in .git means nothing.
func (c Counts) InWords() string {
	if c.Git > 0 && c == (Counts{Git: c.Git, User: c.User}) {
		return "the git repository changed"
	} else if c.User > 0 && c == (Counts{User: c.User}) {
		return "changed only outside the agent's tool calls"
	}
	return fmt.Sprintf("%s changed, %d added, %d deleted", words.Plural(c.Changed, "file"), c.Added, c.Deleted)
}

// A Part is a folder outside the project that a session covers too. It has a session in a store of its own,
// with the same turns.
type Part struct {
	ID   int // of that session
	Path string
	Kind PartKind
}

// A PartKind says what a part holds.
type PartKind string

// The kinds of part.
const (
	GitDir   PartKind = "git"      // a git directory, such as that of a linked worktree
	Checkout PartKind = "checkout" // another repository with its files
	Chats    PartKind = "chats"    // what an agent shares with the host
)

// A Kind says who wrote the project in a session.
type Kind string

// In all kinds but Box, nsbox itself wrote.
const (
	Box    Kind = "box"
	Undo   Kind = "undo"   // it went back to the start of a session or a turn
	Revert Kind = "revert" // it took back one session or turn, and kept later work
	Apply  Kind = "apply"  // it merged a fork's work
)

// A Session is a run of a box, or a change that nsbox made, with a snapshot from its start.
type Session struct {
	ID    int // counts up from 1 in each project
	Kind  Kind
	Label string // for people to read; it decides nothing

	Undoes     int    // the session that an undo or a revert was about
	UndoesTurn int    // its turn, or zero for all of it
	Fork       string // the one whose work an apply merged
	Profile    string // of a box
	Worktree   string // "worktrees/NAME" if a box ran in a linked worktree

	Started time.Time
	Ended   time.Time // zero while it runs, and if it was cut short
	Running bool
	Counts  // as of Ended
}

// Idle reports whether the session is known to have changed nothing.
func (s Session) Idle() bool { return !s.Ended.IsZero() && s.Counts == Counts{} }

// A Record is a stored session, which is a file in sessions/. The file's name holds the ID and the first tree. That is
// all that an undo needs, so a crash that tears the content loses only details.
type Record struct {
	Session
	Turns []Checkpoint
	Marks []Checkpoint // the turns, with the stops and the like between them
	Gaps  []Gap
	Parts []Part
	Box   string // the ID of its box, if that is known

	tree, final tree.Digest // its start, and its end if that is stored
	like        tree.Digest // the same for sessions in a row whose starts differ only in times and inodes
	unread      error       // why its file could not be read
}

// SameTree reports whether two sessions are known to have begun with the same files.
func (r Record) SameTree(other Record) bool { return r.tree == other.tree || r.like == other.like }

const (
	startLine = "start %d %d %q\n"
	kindLine  = "kind %s %d %q %q %q\n"
	partLine  = "part %d %q %s\n"
	boxLine   = "box %s\n"
	likeLine  = "like %s\n"
	finalLine = "final %s\n"
	endLine   = "end %d %d %d %d %d\n"
	userLine  = "user %d\n"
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
	if r.Kind == "" {
		r.migrateLabel()
	}
}

// migrateLabel fills in the fields of a session that a release without the kind line stored. Its label had them all.
func (s *Session) migrateLabel() {
	fork, isApply := strings.CutPrefix(s.Label, "apply of ")
	switch {
	case isApply:
		s.Kind, s.Fork = Apply, fork
	case s.Undoes == 0:
		s.Kind = Box
		s.Profile, s.Worktree, _ = strings.Cut(s.Label, " in ")
		if strings.HasPrefix(s.Profile, "run ") {
			s.Profile = ""
		}
	case strings.HasPrefix(s.Label, "revert of ") || strings.HasSuffix(s.Label, " --only"):
		s.Kind = Revert
	default:
		s.Kind = Undo
	}
	if _, turn, ok := strings.Cut(s.Label, "."); ok && s.Undoes != 0 {
		_, _ = fmt.Sscan(turn, &s.UndoesTurn)
	}
}

func (r *Record) parseLine(line string) {
	var when int64
	var s Session
	var name string
	var part Part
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
	case is(kindLine, &s.Kind, &s.UndoesTurn, &s.Profile, &s.Worktree, &s.Fork):
		r.Kind, r.UndoesTurn, r.Profile, r.Worktree, r.Fork = s.Kind, s.UndoesTurn, s.Profile, s.Worktree, s.Fork
	case is(endLine, &when, &s.Changed, &s.Added, &s.Deleted, &s.Git):
		r.Ended, r.Counts = time.Unix(0, when), s.Counts
	case is(userLine, &r.User):
	case is(finalLine, &name):
		r.final, _ = parseDigest(name) // a wrong hash is reported as damage when it is read
	case is(partLine, &part.ID, &part.Path, &part.Kind):
		r.Parts = append(r.Parts, part)
	case is(boxLine, &name):
		r.Box = name
	case is(likeLine, &name):
		r.like, _ = parseDigest(name)
	case line == thinLine:
		r.Turns, r.Marks, r.final = nil, nil, tree.Digest{}
	default:
		r.parseCourse(line)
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

// newest returns the session with the highest ID, or the zero record.
func (s *Store) newest() (Record, error) {
	records, err := s.records()
	if len(records) == 0 {
		return Record{}, err
	}
	return s.detailed(records[len(records)-1]), err
}

// detailed adds what a record's file says to what its name says.
func (s *Store) detailed(r Record) Record {
	text, err := os.ReadFile(s.recordPath(r)) // without details, it counts as cut short
	r.unread = err
	r.parse(string(text))
	for i, part := range r.Parts {
		r.Parts[i].Path = state.PathOf(s.state, part.Path)
	}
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
