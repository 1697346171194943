package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A box chooses when a turn begins and what the project then holds, so what it can add to the store is bounded.
const (
	maxTurns  = 2000            // in a session
	maxLabel  = 200             // bytes
	maxAdded  = 1 << 30         // bytes that a session's turns may store together; its end may store as many
	diskSpare = 256 << 20       // bytes that they leave free, or a quarter of a smaller disk
	turnBurst = 20              // turns that may come at once
	turnEvery = 2 * time.Second // the steady rate
)

// ErrLimit means that a turn or an end was not stored, because it would pass a limit. Nothing else is affected.
var ErrLimit = errors.New("over the limit")

// A Checkpoint is the project at a session's start, at the start of one of its turns, or at its end.
type Checkpoint struct {
	Turn  int       `json:"turn"`  // counts up from 1; zero for a start or an end
	Label string    `json:"label"` // of a turn: one short line without control characters
	Time  time.Time `json:"time"`

	tree tree.Digest
}

// Start returns the session's first checkpoint.
func (r Record) Start() Checkpoint { return Checkpoint{Time: r.Started, tree: r.tree} }

// Final returns the session's end. There is none while it runs, if it was cut short or comes from format 1,
// or if a limit kept the end out.
func (r Record) Final() (Checkpoint, bool) {
	return Checkpoint{Time: r.Ended, tree: r.final}, r.final != tree.Digest{}
}

// Checkpoints returns all that the session has, in order. Turn n is at index n, and the next one shows its result.
func (r Record) Checkpoints() []Checkpoint {
	all := append([]Checkpoint{r.Start()}, r.Turns...)
	if final, ok := r.Final(); ok {
		all = append(all, final)
	}
	return all
}

// TurnWriter returns a writer for [Writer.CommitTurn]. An attempt counts against the rate, whatever comes of it.
func (s *Store) TurnWriter(ctx context.Context, h *Hold) (*Writer, error) {
	if len(h.Turns) >= maxTurns {
		return nil, fmt.Errorf("%w of %d turns in a session", ErrLimit, maxTurns)
	}
	if !h.admit(time.Now()) {
		return nil, fmt.Errorf("%w of one turn in %v", ErrLimit, turnEvery)
	}
	return s.boundedWriter(ctx, h, maxAdded-h.added)
}

// EndWriter returns a writer for [Writer.CommitEnd].
func (s *Store) EndWriter(ctx context.Context, h *Hold) (*Writer, error) {
	return s.boundedWriter(ctx, h, maxAdded)
}

// admit is a token bucket, kept as the time at which it will be full again.
func (h *Hold) admit(now time.Time) bool {
	if h.refilled.Before(now) {
		h.refilled = now
	}
	if h.refilled.Sub(now) > (turnBurst-1)*turnEvery {
		return false
	}
	h.refilled = h.refilled.Add(turnEvery)
	return true
}

func (s *Store) boundedWriter(ctx context.Context, h *Hold, room int64) (*Writer, error) {
	var disk unix.Statfs_t
	if err := unix.Statfs(s.dir, &disk); err != nil {
		return nil, err
	}
	w, err := s.newWriter(ctx, patience)
	if err != nil {
		return nil, err
	}
	w.Last, w.session = h.Record, h
	w.lastTurn = sync.OnceValue(func() *tree.Node {
		t, _ := s.readTree(h.Turns[len(h.Turns)-1].tree) // without it, the walk is only slower
		return t.root
	})
	w.room, w.noRoom = room, fmt.Errorf("%w of %d MiB of new content", ErrLimit, maxAdded>>20)
	size, free := int64(disk.Blocks)*disk.Bsize, int64(disk.Bavail)*disk.Bsize
	if usable := free - min(diskSpare, size/4); size > 0 && usable < room { // some file systems report no size
		w.room, w.noRoom = usable, fmt.Errorf("%w that keeps the disk from filling up", ErrLimit)
	}
	return w, nil
}

// InLastTurn returns the large file that the session's last turn has at path, if its status is still the same.
// So a build's output is not read again at every prompt. Small files cost less to read than the turn's tree does.
func (w *Writer) InLastTurn(path string, status tree.Meta) *tree.Node {
	if len(w.Last.Turns) == 0 || status.Size <= maxPacked {
		return nil
	}
	if n := w.lastTurn().Find(path); n.HasContent() && n.Ctime != 0 && n.Meta == status {
		return n
	}
	return nil
}

// CommitTurn adds a turn that begins at root, and returns once its content is on disk.
func (w *Writer) CommitTurn(ctx context.Context, label string, root *tree.Node) (c Checkpoint, err error) {
	h := w.session
	c = Checkpoint{Turn: len(h.Turns) + 1, Label: cleanLabel(label), Time: time.Now()}
	saved, err := w.save(ctx, root)
	c.tree = saved.sum
	h.added += w.kept
	if err == nil {
		err = h.addTurn(c)
	}
	if err != nil {
		return Checkpoint{}, err
	}
	return c, nil
}

// EnsureTurn makes the session's start that of its first turn, if it has none.
func (h *Hold) EnsureTurn(label string) error {
	if len(h.Turns) > 0 {
		return nil
	}
	return h.addTurn(Checkpoint{1, cleanLabel(label), h.Started, h.tree})
}

func (h *Hold) addTurn(c Checkpoint) error {
	err := h.write(fmt.Appendf(nil, turnLine, c.Turn, c.Time.UnixNano(), c.tree, c.Label))
	if err == nil {
		h.Turns = append(h.Turns, c)
	}
	return err
}

// CommitEnd stores root as the session's end. Call [Hold.End] afterwards, whether or not this succeeds.
func (w *Writer) CommitEnd(ctx context.Context, root *tree.Node) error {
	saved, err := w.save(ctx, root)
	if err == nil {
		err = w.session.write(fmt.Appendf(nil, finalLine, saved.sum))
	}
	if err == nil {
		w.session.final = saved.sum
	}
	return err
}

// cleanLabel keeps the first words of a text, and nothing that a terminal would obey.
func cleanLabel(text string) string {
	text = text[:min(len(text), 16*maxLabel)]
	words := strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || !unicode.IsPrint(r) })
	text = strings.Join(words, " ")
	return strings.ToValidUTF8(text[:min(len(text), maxLabel)], "")
}
