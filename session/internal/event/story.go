package event

import (
	"cmp"
	"encoding/json"
	"os"
	"slices"
	"time"
)

// maxTold is how many of the latest events of each kind a story has.
const maxTold = 100

// Story is a record as a person reads it.
type Story struct {
	Events  []Event      // in order
	LeftOut map[Kind]int // how many earlier ones of a kind Events lacks
	Running bool
	End     *End   // nil while the session runs, and if its nsbox was killed
	Resume  string // the shell command that continues the chat, if there is one
}

// Latest returns the box whose record was written last, among those for whose start wanted returns true.
func Latest(stateDir string, wanted func(Start) bool) (box string, found bool) {
	for _, box := range WrittenSince(stateDir, time.Time{}) {
		var first Event
		_ = (&Reader{Path: Path(stateDir, box)}).scan(func(line, _ []byte) bool { return json.Unmarshal(line, &first) != nil }) // it may just have been pruned
		if first.Start != nil && wanted(*first.Start) {
			return box, true
		}
	}
	return "", false
}

// ReadStory reads the record of a box. It decodes only the events that it keeps, so a flood costs little.
// If each is not nil, it gets every event as JSON that is safe on a terminal.
func ReadStory(stateDir, box string, each func(encoded []byte)) (*Story, error) {
	story := &Story{LeftOut: map[Kind]int{}, Running: isRunning(Path(stateDir, box))}
	latest, number := map[string]*ring{}, 0
	err := (&Reader{Path: Path(stateDir, box)}).scan(func(line, kind []byte) bool {
		if each != nil {
			each(line)
		}
		kept := latest[string(kind)]
		if kept == nil {
			kept = new(ring)
			latest[string(kind)] = kept
		}
		number++
		kept.add(number, line)
		return true
	})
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
	return story, err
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
func EndOf(stateDir, box string) *End {
	const tail = 16 << 10
	record := Reader{Path: Path(stateDir, box), Kinds: []Kind{Ended}}
	if info, err := os.Stat(record.Path); err == nil {
		record.offset = max(0, info.Size()-tail)
	}
	if events, _ := record.Next(); len(events) > 0 {
		return events[0].End
	}
	return nil
}
