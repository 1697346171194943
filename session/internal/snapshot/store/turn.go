package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A box chooses when a turn begins and what the project then holds, so what it can add to the store is bounded.
const (
	maxTurns  = 2000            // in a session
	maxMarks  = 3 * maxTurns    // turns, stops and resumptions together
	maxEdges  = maxMarks        // marks after which no edge is stored
	edgesAdd  = 256 << 20       // bytes of new content after which no edge is stored
	maxGaps   = 50_000          // in a session
	maxLabel  = 200             // bytes
	maxAdded  = 16 << 30        // bytes that a session's turns may store together; its end may store as many
	diskSpare = 256 << 20       // bytes that they leave free, or a quarter of a smaller disk
	turnBurst = 20              // turns that may come at once
	turnEvery = 2 * time.Second // the steady rate
)

// ErrLimit means that a turn or an end was not stored, because it would pass a limit. Nothing else is affected.
var ErrLimit = errors.New("over the limit")

// TurnWriter returns a writer for [Writer.CommitMark]. Each attempt counts against the rate, even if it fails. A mark
// at which the agent rests does not, since it can only follow one that did. Edges have limits of their own, so they
// cannot use up those of turns.
func (s *Store) TurnWriter(ctx context.Context, p *Pin, mark Mark) (*Writer, error) {
	if mark == Edge {
		if len(p.Marks) >= maxEdges || p.added >= edgesAdd {
			return nil, ErrLimit
		}
		return s.boundedWriter(ctx, p, edgesAdd-p.added)
	}
	if len(p.Turns) >= maxTurns && mark == Prompt || len(p.Marks) >= maxMarks+maxEdges {
		return nil, fmt.Errorf("%w of %d turns in a session", ErrLimit, maxTurns)
	}
	if !mark.Rests() && !p.admit(time.Now()) {
		return nil, fmt.Errorf("%w of one turn in %v", ErrLimit, turnEvery)
	}
	return s.boundedWriter(ctx, p, maxAdded-p.added)
}

// EndWriter returns a writer for [Writer.CommitEnd].
func (s *Store) EndWriter(ctx context.Context, p *Pin) (*Writer, error) {
	return s.boundedWriter(ctx, p, maxAdded)
}

// admit takes a token from the bucket that limits the rate of turns. It returns false if the bucket is empty.
func (p *Pin) admit(now time.Time) bool {
	if p.refilled.Before(now) {
		p.refilled = now
	}
	if p.refilled.Sub(now) > (turnBurst-1)*turnEvery {
		return false
	}
	p.refilled = p.refilled.Add(turnEvery)
	return true
}

func (s *Store) boundedWriter(ctx context.Context, p *Pin, room int64) (*Writer, error) {
	w, err := s.newWriter(ctx, patience)
	if err != nil {
		return nil, err
	}
	w.Last, w.session = p.Record, p
	w.room, w.noRoom = room, fmt.Errorf("%w of %d MiB of new content", ErrLimit, maxAdded>>20)
	if usable := w.disk.room(diskSpare, 4); usable < room {
		w.room, w.noRoom = usable, fmt.Errorf("%w that keeps the disk from filling up", ErrLimit)
	}
	return w, nil
}

// CommitMark adds a checkpoint with root as its tree, and returns once its content is on disk.
func (w *Writer) CommitMark(ctx context.Context, c Checkpoint, root *tree.Node) (err error) {
	c.tree, err = w.save(ctx, root)
	w.session.added += w.kept
	if err != nil {
		return err
	}
	return w.session.AddMark(c)
}

// CommitEnd stores root as the session's end. Call [Pin.End] afterwards, whether or not this succeeds.
func (w *Writer) CommitEnd(ctx context.Context, root *tree.Node) error {
	saved, err := w.save(ctx, root)
	if err == nil {
		err = w.session.write(fmt.Appendf(nil, finalLine, saved))
	}
	if err == nil {
		w.session.final = saved
	}
	return err
}

// AddMark adds a checkpoint whose tree the session has already, and gives it its turn's number.
func (p *Pin) AddMark(c Checkpoint) error {
	c.Turn, c.Label = len(p.Turns), cleanLabel(c.Label)
	line := fmt.Sprintf(markLine, c.Mark, c.Turn, c.Time.UnixNano(), c.tree)
	if c.Mark == Prompt {
		line = fmt.Sprintf(turnLine, c.Turn+1, c.Time.UnixNano(), c.tree, c.Label)
	}
	return p.addLine(line)
}

// SetQuiet notes the time from which none of the agent's tool calls runs or, if quiet is false, from which one may.
func (p *Pin) SetQuiet(quiet bool, at time.Time) error {
	switch {
	case quiet == p.IsQuiet() || quiet && len(p.Gaps) >= maxGaps:
		return nil
	case quiet:
		return p.addLine(fmt.Sprintln(quietWord, at.UnixNano()))
	}
	return p.addLine(fmt.Sprintln(callWord, at.UnixNano()))
}

// addLine appends a line to the record, both on disk and in memory.
func (p *Pin) addLine(line string) error {
	err := p.write([]byte(line))
	if err == nil {
		p.parseCourse(line)
	}
	return err
}
