package event

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/escape"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// A record is a file of events in JSON, one on each line. The user's other commands
// append to it too, which reaches even a supervisor that is suspended.
const (
	folder = "events"
	suffix = ".jsonl"

	// maxLine bounds a line of a record. The longest is a start, whose command the kernel limits.
	maxLine = 16 << 20

	keepRecords = 1000
	// One start in this many removes the oldest records. Listing them takes too long for every start.
	pruneEvery = 32
)

// Path returns the record of a box.
func Path(stateDir, box string) string { return filepath.Join(stateDir, folder, box+suffix) }

// newestFirst lists the records by the time of their last event.
func newestFirst(entries []fs.DirEntry) (records []fs.FileInfo) {
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			records = append(records, info)
		}
	}
	slices.SortFunc(records, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	return records
}

// WrittenSince returns the boxes whose records have grown since about a time, the latest first.
func WrittenSince(stateDir string, since time.Time) (boxes []string) {
	entries, _ := os.ReadDir(filepath.Join(stateDir, folder)) // there may be none
	for _, info := range newestFirst(entries) {
		if info.ModTime().After(since.Add(-2 * time.Second)) { // some file systems count pairs of seconds
			boxes = append(boxes, strings.TrimSuffix(info.Name(), suffix))
		}
	}
	return boxes
}

// create keeps the record locked, which tells [isRunning] that its session is alive.
func create(stateDir, box string) (*os.File, error) {
	if rand.N(pruneEvery) == 0 {
		prune(filepath.Join(stateDir, folder), keepRecords)
	}
	dir, err := safefs.MkdirAll(filepath.Join(stateDir, folder), safefs.AsFolder)
	if err != nil {
		return nil, err
	}
	defer unix.Close(dir)
	fd, err := safefs.Open(dir, box+suffix, unix.O_WRONLY|unix.O_APPEND|unix.O_CREAT|unix.O_TRUNC)
	if err != nil {
		return nil, err
	}
	_ = unix.Flock(fd, unix.LOCK_SH|unix.LOCK_NB) // without locks, age alone decides
	return os.NewFile(uintptr(fd), Path(stateDir, box)), nil
}

// prune removes all but the latest records. What it cannot remove waits for the next time.
func prune(dir string, keep int) {
	entries, _ := os.ReadDir(dir)
	if len(entries) <= keep+keep/10 { // the slack spares most calls a look at every file
		return
	}
	records := newestFirst(entries)
	for _, old := range records[min(keep, len(records)):] {
		if path := filepath.Join(dir, old.Name()); !isRunning(path) {
			_ = os.Remove(path)
		}
	}
}

// isRunning reports whether a supervisor has a record locked.
func isRunning(record string) bool {
	fd, err := safefs.OpenTrusted(record, safefs.ForReading)
	if err != nil {
		return false
	}
	defer safefs.Release(fd)
	return errors.Is(unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB), unix.EAGAIN)
}

func encode(e Event) []byte {
	e.Text = e.Text[:min(len(e.Text), MaxText)]
	line, _ := json.Marshal(e) // no field can fail
	return []byte(escape.Encoded(string(line)) + "\n")
}

// Append adds an event to the record of a box that another process supervises.
func Append(stateDir, box string, e Event) error {
	record, err := os.OpenFile(Path(stateDir, box), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	e.Time = time.Now()
	_, err = record.Write(encode(e))
	return errors.Join(err, record.Close())
}

// Reader follows a record as it grows.
type Reader struct {
	Path   string
	Kinds  []Kind // if there are any, events of other kinds are not even decoded
	offset int64
}

// Next returns the events since the last call.
func (r *Reader) Next() (events []Event, err error) {
	err = r.scan(func(line, kind []byte) bool {
		var e Event
		if (r.Kinds == nil || slices.Contains(r.Kinds, Kind(kind))) && json.Unmarshal(line, &e) == nil {
			events = append(events, e)
		}
		return true
	})
	return events, err
}

// scan passes each new event to visit as JSON, until that returns false. It passes over a line that
// a crash has torn, and leaves one that is still being written for the next call.
func (r *Reader) scan(visit func(line, kind []byte) (goOn bool)) error {
	record, err := os.Open(r.Path)
	if err != nil {
		return err
	}
	defer record.Close()
	lines := bufio.NewScanner(io.NewSectionReader(record, r.offset, math.MaxInt64-r.offset))
	lines.Buffer(make([]byte, 32<<10), maxLine)
	lines.Split(func(data []byte, _ bool) (int, []byte, error) {
		size, line, err := bufio.ScanLines(data, false)
		r.offset += int64(size)
		return size, line, err
	})
	for lines.Scan() {
		if line, kind := wholeEvent(lines.Bytes()); line != nil && !visit(line, kind) {
			break
		}
	}
	return lines.Err()
}

// wholeEvent returns the event that a line ends with, and its kind, or nil. A crash can leave half
// an event or a run of zeros, to which the next event is then appended. Within a JSON string every quote
// is escaped, so the start of an event is found nowhere else.
func wholeEvent(line []byte) (event, kind []byte) {
	const opening, beforeKind = `{"time":"`, `","kind":"`
	for at := 1; at < len(line); at++ {
		next := bytes.IndexByte(line[at:], '{')
		if next < 0 {
			break
		}
		if at += next; bytes.HasPrefix(line[at:], []byte(opening)) {
			line, at = line[at:], 0
		}
	}
	rest, ok := bytes.CutPrefix(line, []byte(opening))
	if !ok || line[len(line)-1] != '}' || bytes.IndexByte(line, 0) >= 0 {
		return nil, nil
	}
	rest, ok = bytes.CutPrefix(rest[max(0, bytes.IndexByte(rest, '"')):], []byte(beforeKind))
	if end := bytes.IndexByte(rest, '"'); ok && end > 0 {
		return line, rest[:end]
	}
	return nil, nil
}
