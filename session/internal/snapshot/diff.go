package snapshot

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hint"
)

// ErrNoSession means that the project has no session, or none with the given ID.
var ErrNoSession = errors.New("no such session")

var errAbsent = errors.New("neither in the project nor in the snapshot")

// A Diff is how the project differs from a session's start. It is fit for encoding/json.
type Diff struct {
	Session Session `json:"session"`
	// Earlier is set if the diff is empty and no ID was given: the newest session before it that changed something.
	Earlier *Session `json:"earlier,omitempty"`
	Summary
	Changes      []Change     `json:"changes"`      // outside .git folders, and the risky ones inside
	Repositories []Repository `json:"repositories"` // what changed inside .git folders
	LeftOut      []Omission   `json:"left_out"`     // what the session's snapshot does not hold

	store  *Store
	root   int
	pin    pin
	found  *comparison
	toUndo bool
}

// An Entry is one side of a Change.
type Entry struct {
	Type   string `json:"type"` // "file", "folder", "link", "fifo" or "special"
	Mode   string `json:"mode"` // the permissions, in octal
	Size   int64  `json:"size"`
	Target string `json:"target,omitempty"`
}

// Diff compares the project with the start of a session. An id of 0 means the latest one or, if that is an undo
// that was cut short or did not touch the paths, the one that it went back to. The paths, if any, limit the
// comparison; they are absolute or relative to the project. Close the result.
func (s *Store) Diff(ctx context.Context, id int, paths []string) (*Diff, error) {
	return s.diff(ctx, id, paths, false)
}

func (s *Store) diff(ctx context.Context, id int, paths []string, toUndo bool) (*Diff, error) {
	records, err := s.history()
	if err != nil {
		return nil, err
	}
	r, err := s.choose(records, id)
	if err == nil {
		err = s.noteKind()
	}
	if err != nil {
		return nil, err
	}
	d := &Diff{Session: r.Session, store: s, toUndo: toUndo, Changes: []Change{}, Repositories: []Repository{}, LeftOut: []Omission{}}
	if d.root, err = s.openProject(); err != nil {
		return nil, hint.Default(err, "if it is gone, make an empty folder in its place")
	}
	if d.pin, err = s.pin(s.recordPath(r), 0); err != nil {
		unix.Close(d.root)
		return nil, err
	}
	err = d.compare(ctx, r, paths)
	if untouched := err == nil && d.Empty() || errors.Is(err, errAbsent); untouched && id == 0 && r.Undoes != 0 && len(paths) > 0 {
		d.Close()
		return s.diff(ctx, r.Undoes, paths, toUndo)
	} else if err != nil {
		d.Close()
		return nil, err
	}
	if id == 0 && d.Empty() {
		for _, earlier := range records {
			if earlier.ID < r.ID && !earlier.idle() && earlier.tree != r.tree {
				d.Earlier = &earlier.Session
			}
		}
	}
	return d, nil
}

// Close lets retention have the session again.
func (d *Diff) Close() {
	if d.root >= 0 {
		d.pin.release()
		unix.Close(d.root)
		d.root = -1
	}
}

func (s *Store) choose(records []record, id int) (record, error) {
	if len(records) == 0 {
		return record{}, hint.Errorf("%w: %q has no snapshots", ErrNoSession, s.project).Hint("agents get one when they start, and nsbox run with --snapshot")
	}
	if last := records[len(records)-1]; id == 0 && last.Undoes != 0 && last.Ended.IsZero() {
		id = last.Undoes
	} else if id == 0 {
		id = last.ID
	}
	i := slices.IndexFunc(records, func(r record) bool { return r.ID == id })
	if i < 0 {
		return record{}, hint.Errorf("%w: %d", ErrNoSession, id).Hint("nsbox sessions lists the ones that are kept")
	}
	return records[i], nil
}

func (d *Diff) compare(ctx context.Context, r record, paths []string) error {
	var only selection
	for _, path := range paths {
		inside, ok := relative(d.store.project, path)
		if !ok {
			return hint.Errorf("%q is outside the project %q", path, d.store.project).Hint("name paths in the project, or another project with --project DIR")
		}
		only = append(only, inside)
	}
	old, err := d.store.readTree(r)
	if err != nil {
		return hint.Default(err, "pick another from nsbox sessions with --session ID")
	}
	if d.found, err = d.store.look(ctx, d.root, old, only); err != nil {
		return fmt.Errorf("cannot compare the project: %w", err)
	}
	for _, path := range only {
		if n := old.find(path); n.omitted() {
			return hint.Errorf("%q was left out of the snapshot of session %d: %s", path, r.ID, n.omit).Hint("nsbox diff --json lists all that is, under left_out")
		} else if n == nil && d.found.now.find(path) == nil {
			return hint.Errorf("%q is %w of session %d", path, errAbsent, r.ID).Hint("nsbox diff --stat lists what changed")
		}
	}
	if d.toUndo {
		d.found.spareShared()
	}
	d.Summary = d.found.summary()
	d.listLeftOut(".", old)
	for _, ch := range d.found.changes {
		// A path that the user named inside .git is shown as a file.
		named := slices.ContainsFunc(only, func(p string) bool { return p == ch.Path && !ch.old.isDir() && !ch.now.isDir() })
		if !ch.implied && (!inGit(ch.gitPath) || ch.Risky || named) {
			ch.Old, ch.New = entryOf(ch.old), entryOf(ch.now)
			d.Changes = append(d.Changes, ch)
		}
	}
	return d.summarizeGit(ctx)
}

// Empty reports whether there is nothing to show.
func (d *Diff) Empty() bool { return d.Summary.Empty() && len(d.Changes) == 0 }

func (d *Diff) listLeftOut(path string, n *node) {
	if n.omitted() && d.found.only.covers(path) {
		d.LeftOut = append(d.LeftOut, Omission{Path: path, Reason: n.omit})
	}
	for _, kid := range n.kids {
		if kid.omitted() || kid.isDir() {
			d.listLeftOut(join(path, kid.name), kid)
		}
	}
}

func entryOf(n *node) *Entry {
	if n == nil {
		return nil
	}
	e := &Entry{Type: "special", Mode: fmt.Sprintf("%04o", n.perm()), Size: n.size, Target: n.target}
	switch n.kind() {
	case unix.S_IFREG:
		e.Type = "file"
	case unix.S_IFDIR:
		e.Type = "folder"
	case unix.S_IFLNK:
		e.Type = "link"
	case unix.S_IFIFO:
		e.Type = "fifo"
	}
	return e
}

// oldContent returns what the snapshot holds for a node: nothing unless it is a file or a link.
func (d *Diff) oldContent(n *node) ([]byte, error) {
	if n.is(unix.S_IFLNK) {
		return []byte(n.target), nil
	} else if !n.hasObject() {
		return nil, nil
	}
	return d.store.readObject(n.sum)
}

// newContent is like oldContent for the project. It reads no more than the walk saw.
func (d *Diff) newContent(path string, n *node) ([]byte, error) {
	if !n.hasObject() {
		return d.oldContent(n)
	}
	f, err := openBeneath(d.root, path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, n.size))
}
