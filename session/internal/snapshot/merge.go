package snapshot

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/merge"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/record"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A Merge makes in the project the changes that lead from Base to Theirs. Those can be in any store or folder.
type Merge struct {
	Base, Theirs refs.View
	Fork         string                              // the one that Theirs comes from; a repeat for the same finishes a merge that was cut short
	Settled      time.Time                           // no merge from before this is left to finish
	Paths        []string                            // as in a [Query]
	Skip         func(path string, folder bool) bool // picks more paths to leave, besides every .git; may be nil
	Markers      bool                                // as in [merge.Input]; [Plan.Marked] lists the paths
	Touches      func(folder string) bool            // if set, it is false only where nothing in a folder is merged

	isRevert bool // Theirs is in this store, and package scope sees to git's part
}

// PlanMerge finds what a merge would do, and changes nothing. It can fail with [ErrConflict].
func (s *Store) PlanMerge(ctx context.Context, m Merge) (_ *Plan, err error) {
	records, err := s.Records()
	if err != nil {
		return nil, err
	}
	d := &Diff{store: s, query: Query{Paths: m.Paths}, merge: &m, records: records}
	if d.root, err = s.project.Open(); err != nil {
		return nil, err
	}
	if len(records) > 0 {
		latest := records[len(records)-1]
		if d.hold, err = s.Hold(latest); err == nil {
			d.Session.Started = latest.Started
			d.start, _ = s.ReadTree(latest) // without it, the walk is only slower
		}
	}
	if err := d.compare(ctx); err != nil {
		d.Close()
		return nil, err
	}
	return &Plan{Diff: d}, nil
}

// narrowed returns the store for a walk that need not see the folders which a merge leaves alone.
func (d *Diff) narrowed() *Store {
	s := *d.store
	if d.merge != nil {
		s.walk.Enters = d.merge.Touches
	}
	return &s
}

// Live returns a view of a tree that was just read from an open folder. A file that has changed since cannot be read.
func Live(folder int, root *tree.Node) refs.View {
	return refs.View{Root: root, Copy: func(to io.Writer, path string, n *tree.Node) error {
		file, err := project.OpenFile(folder, path)
		if err != nil {
			return err
		}
		defer file.Close()
		sum, _, err := tree.HashCopy(context.Background(), nil, io.TeeReader(io.LimitReader(file, n.Size), to))
		if wasHashed := n.Sum != (tree.Digest{}); err == nil && wasHashed && sum != n.Sum {
			return hint.Default(project.ErrChanged, "run the same command again")
		}
		return err
	}}
}

// decide keeps git directories out of the merge, since history is not files to merge.
func (m *Merge) decide(p *project.Project) func(string, *tree.Node, *tree.Node, *tree.Node) (*tree.Node, bool) {
	return func(path string, base, ours, theirs *tree.Node) (*tree.Node, bool) {
		isGit := filepath.Base(p.GitPath(path)) == ".git"
		switch {
		case isGit && !m.isRevert, m.Skip != nil && m.Skip(path, base.IsDir() || theirs.IsDir()):
			return ours, true
		case !isGit || !base.IsDir() || ours != nil && !ours.IsDir() || theirs != nil && !theirs.IsDir():
			return nil, false
		case merge.Equal(base, theirs):
			return ours, true
		}
		return theirs, true
	}
}

// merged returns what the project should become, given what it is now.
func (d *Diff) merged(ctx context.Context, now *tree.Node, only compare.Selection) (*merge.Result, error) {
	live := Live(d.root, now)
	in := merge.Input{Base: d.merge.Base, Ours: live, Theirs: d.merge.Theirs, Only: only, Git: d.store.git,
		Markers: d.merge.Markers, Decide: d.merge.decide(d.store.project)}
	before, resumed := d.interrupted()
	if resumed {
		in.Ours = before
	}
	tangled := d.leaveTangled(&in)
	result, err := merge.Trees(ctx, in)
	result.Conflicts = append(result.Conflicts, tangled...)
	if err == nil && resumed {
		// Now the project lies somewhere between what it was before the first try, and that result.
		first := result
		in.Base, in.Ours, in.Theirs, in.Torn = before, live, result.View, true
		result, err = merge.Trees(ctx, in)
		maps.Copy(result.Made, first.Made)
		result.Conflicts = append(first.Conflicts, result.Conflicts...)
		result.Marked = append(first.Marked, result.Marked...)
	}
	if err != nil {
		return nil, err
	}
	if len(result.Conflicts) > 0 && !d.canStay(ctx, now, result.Conflicts) {
		return nil, Conflicts(result.Conflicts)
	}
	d.marked = result.Marked
	return result, nil
}

// Marked returns the conflicts that a merge with [Merge.Markers] writes into the project.
func (p *Plan) Marked() []merge.Conflict { return p.marked }

// interrupted returns the project from before the same merge, if that was cut short and has not been finished since.
func (d *Diff) interrupted() (before refs.View, ok bool) {
	same := d.session()
	for _, r := range slices.Backward(d.records) {
		if r.Kind != same.Kind || r.Fork != same.Fork || r.Undoes != same.Undoes || r.UndoesTurn != same.UndoesTurn {
			continue
		}
		// An apply has its end before its files are on disk, so only Settled says that it is over.
		if !r.Ended.IsZero() && d.merge.isRevert || r.Running || r.Started.Before(d.merge.Settled) {
			break
		}
		if root, err := d.store.ReadTree(r); err == nil {
			before, ok = d.store.Stored(root), true
		}
	}
	return before, ok
}

// mergeAgain keeps what changed while the user read the plan. It stores the content that is about to be written,
// so that it is restored like any other.
func (p *Plan) mergeAgain(ctx context.Context, w *record.Walker, now *tree.Node) (*compare.Result, error) {
	result, err := p.merged(ctx, now, p.found.Only)
	if err != nil {
		return nil, err
	}
	fresh := p.store.differences(w, p.Session, result.Root, now, p.found.Only)
	for _, ch := range fresh.Changes {
		if !ch.Before.HasContent() {
			continue
		}
		if _, made := result.Made[ch.Before.Sum]; p.merge.isRevert && !made && p.made[ch.Before.Sum] == nil {
			continue
		}
		if err := p.store.addFrom(ctx, w.Store, result.View, ch.Path, ch.Before); err != nil {
			return nil, fmt.Errorf("%q: %w", ch.Path, err)
		}
	}
	return fresh, nil
}

// addFrom stores a file of a view. A large one goes through a file without a name, and not through memory.
func (s *Store) addFrom(ctx context.Context, w *store.Writer, from refs.View, path string, n *tree.Node) (err error) {
	var content io.ReaderAt
	if n.Size <= compare.MaxTextSize {
		var data []byte
		data, err = from.Read(path, n)
		content = bytes.NewReader(data)
	} else {
		var file *os.File
		if file, err = os.CreateTemp(s.state, safefs.TempPrefix); err != nil {
			return err
		}
		defer file.Close()
		content, err = file, cmp.Or(os.Remove(file.Name()), from.Copy(file, path, n))
	}
	if err == nil {
		_, _, err = w.Add(ctx, io.NewSectionReader(content, 0, n.Size), -1)
	}
	return err
}

// session returns how carrying out the plan is recorded.
func (d *Diff) session() store.Session {
	if d.Session.ID == 0 {
		return store.Session{Kind: store.Apply, Label: "apply of " + d.merge.Fork, Fork: d.merge.Fork}
	}
	s := store.Session{Kind: store.Undo, Label: "undo", Undoes: d.Session.ID, UndoesTurn: d.Turn}
	if d.query.Alone {
		s.Kind = store.Revert
	}
	if d.query.Alone || d.Turn != 0 {
		s.Label = fmt.Sprint(s.Kind, " of ", d.Name())
	}
	return s
}
