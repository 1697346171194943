package store

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A Mark says why a checkpoint was taken in the course of a session. It is the first word of its line in the record.
type Mark string

// The marks. The agent works after Prompt, Resume and Edge, and rests after the others.
const (
	Prompt  Mark = "turn"    // a turn begins
	Stop    Mark = "stop"    // the agent has stopped
	Linger  Mark = "linger"  // it has stopped, but a process that it started runs on
	Suspend Mark = "suspend" // the user has suspended the box
	Resume  Mark = "resume"  // the agent goes on without a prompt
	Edge    Mark = "edge"    // its tool calls are about to begin, or have ended
)

// Rests reports whether the agent does no work from this mark to the next.
func (m Mark) Rests() bool { return m == Stop || m == Linger || m == Suspend }

// A Checkpoint is the project at a session's start, at one of its marks, or at its end.
type Checkpoint struct {
	Turn  int    // counts up from 1; zero before the first, and for an end
	Label string // of a turn: one short line without control characters
	Time  time.Time
	Mark  Mark // empty for a start or an end

	tree tree.Digest
}

// SameTree reports whether nothing at all has changed between two checkpoints.
func (c Checkpoint) SameTree(other Checkpoint) bool { return c.tree == other.tree }

// A Gap is a time in which the agent said that none of its tool calls ran, in Unix nanoseconds.
type Gap struct{ From, To int64 }

// Open is the end of a gap that still lasts.
const Open = math.MaxInt64

// Start returns the session's first checkpoint.
func (r Record) Start() Checkpoint { return Checkpoint{Time: r.Started, tree: r.tree} }

// Final returns the session's end. There is none while it runs, if it was cut short or comes from format 1,
// or if a limit kept the end out.
func (r Record) Final() (Checkpoint, bool) {
	return Checkpoint{Time: r.Ended, tree: r.final}, r.final != tree.Digest{}
}

// Beginning returns the checkpoint at which a turn begins. Turn 0 is the whole session.
func (r Record) Beginning(turn int) Checkpoint {
	if turn == 0 {
		return r.Start()
	}
	return r.Turns[turn-1]
}

// Latest returns the session's last checkpoint before its end.
func (r Record) Latest() Checkpoint {
	if len(r.Marks) == 0 {
		return r.Start()
	}
	return r.Marks[len(r.Marks)-1]
}

// Checkpoints returns all that the session has, in order.
func (r Record) Checkpoints() []Checkpoint {
	all := append([]Checkpoint{r.Start()}, r.Marks...)
	if final, ok := r.Final(); ok {
		all = append(all, final)
	}
	return all
}

// IsQuiet reports whether the last that the agent said is that none of its tool calls runs.
func (r Record) IsQuiet() bool { return len(r.Gaps) > 0 && r.Gaps[len(r.Gaps)-1].To == Open }

// These lines of a record are added while the session runs.
const (
	turnLine  = "turn %d %d %s %q\n"
	markLine  = "%s %d %d %s\n"
	quietWord = "quiet"
	callWord  = "call"
)

// parseCourse reads a line of a record if it is a checkpoint, or the start or end of a gap.
func (r *Record) parseCourse(line string) {
	word, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
	when, err := strconv.ParseInt(rest, 10, 64)
	c, turn, name := Checkpoint{Mark: Mark(word)}, len(r.Turns), ""
	switch {
	case word == quietWord && err == nil && len(r.Gaps) > 0 && r.Gaps[len(r.Gaps)-1].To >= when:
		r.Gaps[len(r.Gaps)-1].To = Open // no call came between
	case word == quietWord && err == nil:
		r.Gaps = append(r.Gaps, Gap{when, Open})
	case word == callWord && err == nil && r.IsQuiet():
		r.Gaps[len(r.Gaps)-1].To = when
	case c.Mark == Prompt:
		_, err = fmt.Sscanf(line, turnLine, &c.Turn, &when, &name, &c.Label)
		turn++
	case c.Mark == Resume || c.Mark == Edge || c.Mark.Rests():
		_, err = fmt.Sscanf(line, markLine, &word, &c.Turn, &when, &name)
	}
	if sum, ok := parseDigest(name); ok && err == nil && c.Turn == turn {
		c.Label, c.Time, c.tree = cleanLabel(c.Label), time.Unix(0, when), sum
		if r.Marks = append(r.Marks, c); c.Mark == Prompt {
			r.Turns = append(r.Turns, c)
		}
	}
}

// cleanLabel keeps the first words of a text, and nothing that a terminal would obey.
func cleanLabel(text string) string {
	text = text[:min(len(text), 16*maxLabel)]
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	text = strings.Join(words, " ")
	return strings.ToValidUTF8(text[:min(len(text), maxLabel)], "")
}
