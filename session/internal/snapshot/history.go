package snapshot

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/scope"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// InWorktree joins a session's label to its project's name, in the store of a git directory.
const InWorktree = " in "

// stored returns a view of a tree whose content is in the store.
func (s *Store) stored(root *tree.Node) refs.View {
	return refs.View{Root: root, Read: func(_ string, n *tree.Node) ([]byte, error) { return s.Read(n.Sum) }}
}

// endOf returns a session's end. Its Root is nil if there is none, or it is damaged.
func (s *Store) endOf(r store.Record) refs.View {
	var root *tree.Node
	if end, ok := r.Final(); ok {
		root, _ = s.ReadCheckpoint(r, end)
	}
	return s.stored(root)
}

// recall gathers what the store knows of the diff's session, and of the others in its time.
func (d *Diff) recall(records []store.Record, r store.Record, start *tree.Node) {
	s := d.store
	d.known = scope.Input{Project: s.project, Git: s.git, Alone: d.query.Alone, Ended: r.Ended, Deleted: r.Deleted,
		Span: scope.Span{Start: s.stored(start), End: s.endOf(r)}}
	d.known.Owner = s.worktreeOf(records, r, d.known.Start)
	last := records[len(records)-1]
	d.known.Resumed = last.Undoes == r.ID && last.Ended.IsZero() && !last.Running
	if !d.query.Alone {
		return
	}
	for _, other := range records {
		beganInTime := r.Ended.IsZero() || other.Started.Before(r.Ended)
		lastedInto := other.Ended.After(r.Started) || other.Running
		if other.ID == r.ID || other.Idle() || other.Undoes == r.ID || !beganInTime || !lastedInto {
			continue
		}
		otherStart, err := s.ReadTree(other)
		if err != nil || s.worktreeOf(records, other, s.stored(otherStart)) != d.known.Owner {
			continue
		}
		// A session that was cut short has no end, so all that ended later counts as within it.
		within := other.ID > r.ID && !other.Ended.IsZero() && (r.Ended.IsZero() || other.Ended.Before(r.Ended))
		if end := s.endOf(other); within && end.Root != nil {
			d.known.Nested = append(d.known.Nested, scope.Span{Start: s.stored(otherStart), End: end})
		} else {
			d.beside = append(d.beside, other.ID)
		}
	}
}

// worktreeOf returns, in the store of a git directory, the record of the worktree that a session ran in.
// It is "" for the main checkout. A label has the name of the worktree's folder, in every format.
func (s *Store) worktreeOf(records []store.Record, r store.Record, start refs.View) (record string) {
	if !s.project.GitDir {
		return ""
	}
	for _, earlier := range slices.Backward(records) {
		if earlier.ID == r.Undoes {
			r = earlier
		}
	}
	var latest time.Time
	for _, name := range start.Worktrees(".") {
		path := "worktrees/" + name
		folder := filepath.Dir(project.From(filepath.Join(s.project.Path, path), start.Text(path+"/gitdir")))
		label, matches := strings.CutSuffix(r.Label, InWorktree+filepath.Base(folder))
		if !matches {
			continue
		}
		if record == "" {
			record = name
		}
		// Of several folders with that name, it is the one whose own session began just before.
		sessions, _ := New(s.state, folder, Options{}).Records()
		for _, own := range sessions {
			if own.Label == label && own.Started.Before(r.Started) && own.Started.After(latest) {
				record, latest = name, own.Started
			}
		}
	}
	return record
}
