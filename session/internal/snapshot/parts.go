package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/restore"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/words"
)

// Cover records a folder outside the project as a part of the session. Call it before the box can write there, and
// have the result [Run.Follow] each later checkpoint. It is nil if the folder is a part already.
func (r *Run) Cover(ctx context.Context, part store.Part) (*Run, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.over || slices.ContainsFunc(r.hold.Parts, func(had store.Part) bool { return had.Path == part.Path }) {
		return nil, nil
	}
	run, err := r.store.openPart(part).Begin(ctx, r.hold.Label+" in "+filepath.Base(r.store.project.Path))
	if err != nil {
		return nil, err
	}
	r.parts, part.ID = append(r.parts, run), run.ID
	for _, mark := range r.hold.Marks { // a folder that is granted later has not changed in the turns so far
		same := run.hold.Start()
		same.Mark, same.Label, same.Time = mark.Mark, mark.Label, mark.Time
		err = cmp.Or(err, run.hold.AddMark(same))
	}
	return run, cmp.Or(err, r.store.AddPart(r.hold, part))
}

// partOf returns the store of one of a session's parts. It leaves the session's other folders that lie in it to those.
func (s *Store) partOf(r store.Record, part store.Part) *Store {
	opened := s.openPart(part)
	opened.inner = innerFolders(s.project.Path, r.Parts, part.Path)
	return opened
}

func innerFolders(project string, parts []store.Part, outer string) (inner []string) {
	for _, part := range append([]store.Part{{Path: project}}, parts...) {
		if part.Path != outer && hostpath.Within(outer, part.Path) {
			inner = append(inner, part.Path[len(outer)+1:])
		}
	}
	return inner
}

// compareAll compares the project and each part of the session. A named path belongs to the innermost that holds it.
func (d *Diff) compareAll(ctx context.Context) error {
	d.Path = d.store.project.Path
	stores, named := []*Store{d.store}, map[*Store][]string{}
	for _, part := range d.record.Parts {
		stores = append(stores, d.store.partOf(d.record, part))
	}
	for _, path := range d.query.Paths {
		owner := d.store
		for _, s := range stores {
			hasOwner := !filepath.IsAbs(path) || hostpath.Within(owner.project.Path, path)
			if hostpath.Within(s.project.Path, path) && (!hasOwner || hostpath.Within(owner.project.Path, s.project.Path)) {
				owner = s
			}
		}
		named[owner] = append(named[owner], path)
	}
	q := d.query
	if d.query.Paths = named[d.store]; len(named) > 0 && named[d.store] == nil {
		d.found = compare.Trees(compare.Seen{Project: d.store.project, Risky: d.store.walk.Risky}, d.start, d.start, nil)
		d.Report = d.found.Report(refs.View{}, refs.View{})
	} else if err := d.compare(ctx); err != nil {
		return err
	}
	for i, s := range stores[1:] {
		part := d.record.Parts[i]
		if q.ID, q.Turn, q.Paths = part.ID, d.Turn, named[s]; len(named) > 0 && q.Paths == nil {
			continue
		}
		if err := s.checkPart(d.record, q); err != nil {
			d.missed = append(d.missed, hint.Errorf("%s also covered %q, which is left out: %w", d.Title(), part.Path, err))
			continue
		}
		found, err := s.Diff(ctx, q)
		if conflicts, ok := errors.AsType[Conflicts](err); ok {
			for i := range conflicts {
				conflicts[i].Path = filepath.Join(s.project.Path, conflicts[i].Path)
			}
		}
		if err != nil {
			return err
		}
		found.kind = part.Kind
		d.Parts = append(d.Parts, found)
	}
	return nil
}

// checkPart fails unless the folder is there, and its store has the session or turn that began with another.
// A store that was deleted gives out the same IDs again.
func (s *Store) checkPart(with store.Record, q Query) error {
	if _, err := os.Lstat(s.project.Path); err != nil {
		return errors.New("it is gone, and can be restored into an empty folder there")
	}
	records, err := s.Records()
	if err == nil && !slices.ContainsFunc(records, func(r store.Record) bool {
		return r.ID == q.ID && r.Box == with.Box && r.Kind == with.Kind && q.Turn <= len(r.Turns)
	}) {
		return errors.New("its snapshot is no longer kept")
	}
	return err
}

// Folders returns the diff of the project, and then that of each part.
func (d *Diff) Folders() []*Diff { return append([]*Diff{d}, d.Parts...) }

// Kind returns the kind of a part, or "" for the project.
func (d *Diff) Kind() store.PartKind { return d.kind }

// Missed names the parts that could not be compared.
func (d *Diff) Missed() []error { return d.missed }

// Empty reports whether there is nothing to show, in the project or in a part.
func (d *Diff) Empty() bool {
	return !slices.ContainsFunc(d.Folders(), func(d *Diff) bool { return !d.Report.Empty() })
}

// Empty reports whether there is nothing to write, in the project or in a part.
func (p *Plan) Empty() bool { return len(p.ToWrite()) == 0 }

// ToWrite returns those of [Diff.Folders] that the plan changes.
func (p *Plan) ToWrite() []*Diff { return slices.DeleteFunc(p.Folders(), (*Diff).writesNothing) }

// pause stops the boxes that can write the project or the repositories that the plan changes.
func (p *Plan) pause(ctx context.Context) (resume func(news string) error, err error) {
	if p.store.opts.Pause == nil {
		return func(string) error { return nil }, nil
	}
	folders := []string{p.store.project.Path}
	for _, d := range p.ToWrite() {
		if d != p.Diff && d.Kind() != store.Chats {
			folders = append(folders, d.Path)
		}
	}
	return p.store.opts.Pause(ctx, folders)
}

// applyParts carries out the parts' plans as parts of the session that is held, and adds what they did to the outcome.
func (p *Plan) applyParts(ctx context.Context, hold *store.Hold, outcome *restore.Outcome) (failure error) {
	for _, d := range p.Parts {
		part := &Plan{Diff: d, begun: func(id int) error {
			return p.store.AddPart(hold, store.Part{ID: id, Path: d.Path, Kind: d.kind})
		}}
		did, err := part.Apply(ctx)
		if err != nil && failure == nil {
			failure = fmt.Errorf("in %q: %w", d.Path, err)
		}
		p.did = p.did.Plus(part.did)
		outcome.Restored, outcome.Removed, outcome.Refs = outcome.Restored+did.Restored, outcome.Removed+did.Removed, outcome.Refs+did.Refs
		outcome.Refused, outcome.LeftAlone = append(outcome.Refused, did.Refused...), append(outcome.LeftAlone, did.LeftAlone...)
		for _, name := range did.MovedAside {
			outcome.MovedAside = append(outcome.MovedAside, filepath.Join(d.Path, name))
		}
	}
	return failure
}

// news says what the user did, to an agent that knows its prompts but not their numbers.
func (p *Plan) news() string {
	what := p.Title()
	if p.Turn != 0 {
		what += fmt.Sprintf(" (%q)", p.record.Turns[p.Turn-1].Label)
	}
	deed := map[store.Kind]string{
		store.Apply:  "merged other work into the project",
		store.Revert: "took back the changes of " + what,
		store.Undo:   "went back to the start of " + what,
	}[p.session().Kind]
	var names []string
	movedRefs := false
	for _, d := range p.ToWrite() {
		movedRefs = movedRefs || len(d.found.Refs) > 0
		for _, ch := range d.found.Changes {
			if !ch.InGit() && !ch.Implied && !ch.StaysPut() {
				names = append(names, strconv.Quote(d.Spell(ch.Path)))
			}
		}
	}
	if movedRefs || len(names) == 0 {
		names = append([]string{"the git repository"}, names...)
	}
	return fmt.Sprintf("the user %s, which changed %s. That was meant: read those again before you rely on them", deed, words.Some(names))
}

// Spell returns a path of the diff as the user knows it: relative in the project, and absolute in a part.
func (d *Diff) Spell(path string) string {
	if d.Kind() == "" {
		return path
	}
	return filepath.Join(d.Path, path)
}
