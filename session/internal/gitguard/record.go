package gitguard

import (
	"encoding/binary"
	"errors"
	"path/filepath"
	"strconv"
	"strings"
)

// record is what a session knew before its box ran. It is on disk for as long
// as the session lasts, for other sessions and for the start after a crash.
type record struct {
	scope
	started  int64             // by the clock of file times
	baseline map[string]entry  // by absolute path; a git directory is a folder entry
	held     map[string]string // the identities of its anchors, by path; older releases have none
	findings []Finding         // in a decoded record, those logged since

	names map[string][]string // the baseline's names, by folder
}

// recordedIn returns the names that the baseline has in a folder.
func (s *sweep) recordedIn(folder string) []string {
	if s.purpose == recording {
		return nil
	}
	if s.names == nil {
		s.names = map[string][]string{}
		for path := range s.baseline {
			s.names[filepath.Dir(path)] = append(s.names[filepath.Dir(path)], filepath.Base(path))
		}
	}
	return s.names[folder]
}

// A record's file is this line, then rows of four fields, each after its length.
// A later row wins, and one with an unknown tag is passed over.
const recordHeader = "nsbox git guard 1\n"

func appendRow(data []byte, tag, a, b, c string) []byte {
	for _, field := range [...]string{tag, a, b, c} {
		data = append(binary.AppendUvarint(data, uint64(len(field))), field...)
	}
	return data
}

func appendEntry(data []byte, path string, e entry) []byte {
	return appendRow(data, "entry", path, strconv.Itoa(int(e.kind)<<16|int(e.mode)), e.data)
}

func (r *record) encode() []byte {
	data := append(make([]byte, 0, 2048), recordHeader...)
	data = appendRow(data, "git", r.gitDir, r.common, "")
	for _, path := range r.writable {
		data = appendRow(data, "writable", path, "", "")
	}
	for _, path := range r.readOnly {
		data = appendRow(data, "sealed", path, "", "")
	}
	for path, e := range r.baseline {
		data = appendEntry(data, path, e)
	}
	for path, id := range r.held {
		data = appendRow(data, "held", path, id, "")
	}
	// Last, so that a record that was cut short has no project.
	return appendRow(data, "project", r.project, r.above, strconv.FormatInt(r.started, 10))
}

func encodeFinding(f Finding) []byte {
	tag := "found"
	if f.Reverted {
		tag = "reverted"
	}
	return appendRow(nil, tag, f.Path, f.What, f.Kept)
}

var errRecord = errors.New("incomplete record")

func decodeRecord(data []byte) (*record, error) {
	if !strings.HasPrefix(string(data[:min(len(data), len(recordHeader))]), recordHeader) {
		return nil, errRecord
	}
	r := &record{baseline: map[string]entry{}, held: map[string]string{}}
	var row []string
	for data = data[len(recordHeader):]; ; {
		length, size := binary.Uvarint(data)
		if size <= 0 || length > uint64(len(data)-size) {
			break
		}
		row, data = append(row, string(data[size:size+int(length)])), data[size+int(length):]
		if len(row) < 4 {
			continue
		}
		switch tag, a, b, c := row[0], row[1], row[2], row[3]; tag {
		case "git":
			r.gitDir, r.common = a, b
		case "writable":
			r.writable = append(r.writable, a)
		case "sealed":
			r.readOnly = append(r.readOnly, a)
		case "unsealed":
			r.readOnly = nil
		case "held":
			r.held[a] = b
		case "entry":
			n, _ := strconv.Atoi(b)
			r.baseline[a] = entry{kind(n >> 16), uint32(n & 0o777), c}
		case "project":
			r.project, r.above = a, b
			r.started, _ = strconv.ParseInt(c, 10, 64)
		case "found", "reverted":
			r.findings = append(r.findings, Finding{Path: a, What: b, Reverted: tag == "reverted", Kept: c})
		}
		row = row[:0]
	}
	if r.project == "" {
		return nil, errRecord
	}
	return r, nil
}
