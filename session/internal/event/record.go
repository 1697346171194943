package event

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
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

	keepRecords = 1000
	// One start in this many removes the oldest records. Listing them takes too long for every start.
	pruneEvery = 32
)

// Path returns the record of a box.
func Path(stateDir, box string) string { return filepath.Join(stateDir, folder, box+suffix) }

// WrittenSince returns the boxes whose records have grown since about a time.
func WrittenSince(stateDir string, since time.Time) (boxes []string) {
	entries, _ := os.ReadDir(filepath.Join(stateDir, folder)) // there may be none
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.ModTime().After(since.Add(-2*time.Second)) { // some file systems count pairs of seconds
			boxes = append(boxes, strings.TrimSuffix(entry.Name(), suffix))
		}
	}
	return boxes
}

// create keeps the record locked, which tells [prune] that its session is alive.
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
		path := filepath.Join(dir, old.Name())
		if fd, err := safefs.OpenTrusted(path, safefs.ForReading); err == nil {
			if !errors.Is(unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB), unix.EAGAIN) {
				_ = os.Remove(path)
			}
			safefs.Release(fd)
		}
	}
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

// Next returns the events since the last call. It passes over a line that a crash
// has torn, and leaves one that is still being written for the next call.
func (r *Reader) Next() (events []Event, err error) {
	record, err := os.Open(r.Path)
	if err != nil {
		return nil, err
	}
	defer record.Close()
	lines := bufio.NewReader(io.NewSectionReader(record, r.offset, math.MaxInt64-r.offset))
	for {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return events, nil
		} else if err != nil {
			return events, err
		}
		r.offset += int64(len(line))
		var e Event
		line, kind := wholeEvent(line[:len(line)-1])
		if (r.Kinds == nil || slices.Contains(r.Kinds, Kind(kind))) && json.Unmarshal(line, &e) == nil {
			events = append(events, e)
		}
	}
}
