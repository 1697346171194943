package event

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// maxTold is how many of the latest events of each kind a story has.
	maxTold = 100
	// maxLine bounds a line of a record. The longest is a start, whose command the kernel limits.
	maxLine = 16 << 20
)

// Story is a record as a person reads it.
type Story struct {
	Box     string
	Events  []Event      // in order
	LeftOut map[Kind]int // how many earlier ones of a kind Events lacks
	Running bool
	End     *End   // nil while the session runs, and if its nsbox was killed
	Resume  string // the shell command that continues the chat, if there is one
}

// Latest returns the box whose record was written last, among those for whose start wanted returns true.
func Latest(stateDir string, wanted func(Start) bool) (box string, found bool) {
	entries, _ := os.ReadDir(filepath.Join(stateDir, folder)) // there may be none
	for _, info := range newestFirst(entries) {
		box = strings.TrimSuffix(info.Name(), suffix)
		if record, err := os.Open(Path(stateDir, box)); err == nil {
			var first Event
			err = json.NewDecoder(record).Decode(&first)
			if record.Close(); err == nil && first.Start != nil && wanted(*first.Start) {
				return box, true
			}
		}
	}
	return "", false
}

func newestFirst(entries []fs.DirEntry) (records []fs.FileInfo) {
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			records = append(records, info)
		}
	}
	slices.SortFunc(records, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	return records
}

// ReadStory reads the record of a box. It decodes only the events that it keeps, so a flood costs little.
// If each is not nil, it gets every event as JSON that is safe on a terminal.
func ReadStory(stateDir, box string, each func(encoded []byte)) (*Story, error) {
	record, err := os.Open(Path(stateDir, box))
	if err != nil {
		return nil, err
	}
	defer record.Close()
	story := &Story{Box: box, LeftOut: map[Kind]int{}}
	story.Running = errors.Is(unix.Flock(int(record.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EAGAIN)
	if !story.Running {
		_ = unix.Flock(int(record.Fd()), unix.LOCK_UN) // another reader must not take this one for the session
	}

	latest := map[string]*ring{}
	lines := bufio.NewScanner(record)
	lines.Buffer(make([]byte, 256<<10), maxLine)
	lines.Split(func(data []byte, _ bool) (int, []byte, error) {
		return bufio.ScanLines(data, false) // a last line without its end is torn, or still being written
	})
	for number := 0; lines.Scan(); number++ {
		line, kind := wholeEvent(lines.Bytes())
		if line == nil {
			continue
		}
		if each != nil {
			each(line)
		}
		kept := latest[string(kind)]
		if kept == nil {
			kept = new(ring)
			latest[string(kind)] = kept
		}
		kept.add(number, line)
	}
	var told []numbered
	for kind, kept := range latest {
		told = append(told, kept.lines[:min(kept.count, maxTold)]...)
		if kept.count > maxTold {
			story.LeftOut[Kind(kind)] = kept.count - maxTold
		}
	}
	slices.SortFunc(told, func(a, b numbered) int { return a.number - b.number })
	for _, line := range told {
		story.add(line.text)
	}
	return story, lines.Err()
}

func (s *Story) add(line []byte) {
	var e Event
	switch {
	case json.Unmarshal(line, &e) != nil:
	case e.Kind == Resumable:
		s.Resume = e.Text
	default:
		s.Events, s.End = append(s.Events, e), cmp.Or(e.End, s.End)
	}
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

// ring keeps the latest lines of one kind.
type ring struct {
	lines [maxTold]numbered
	count int
}

type numbered struct {
	number int
	text   []byte
}

func (r *ring) add(number int, text []byte) {
	slot := &r.lines[r.count%maxTold]
	slot.number, slot.text = number, append(slot.text[:0], text...)
	r.count++
}

// EndOf returns how a session ended, or nil. It reads only the last part of the record.
func EndOf(stateDir, box string) (end *End) {
	const tail = 16 << 10
	record, err := os.Open(Path(stateDir, box))
	if err != nil {
		return nil
	}
	defer record.Close()
	_, _ = record.Seek(-tail, io.SeekEnd) // a shorter one is read from its start
	data, _ := io.ReadAll(record)
	var story Story
	for line := range bytes.SplitSeq(data, []byte("\n")) {
		if line, kind := wholeEvent(line); Kind(kind) == Ended {
			story.add(line)
		}
	}
	return story.End
}
