package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/snapshot"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/render"
	"github.com/nsbox/nsbox/session/internal/snapshot/restore"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/words"
)

// Plan is an undo or a revert that has not been carried out. Its Changes are those that it takes back, and Kept
// returns those that it leaves. Close it.
type Plan struct {
	*snapshot.Plan
	history *History
	in      stores
	kind    store.Kind
	id      int // of the session that a revert is about, also if there is no plan
}

// ErrKept is the result of an undo, a revert or an apply that has done all else, but left a file that a program is
// using, or a database that it cannot make sound. A plan's method Unfinished returns it too.
var ErrKept = snapshot.ErrKept

// Outcome is what a plan did. Its ID is that of the session which records it, and zero if nothing was done.
type Outcome = restore.Outcome

// PlanUndo plans to go back to the start of the session or the turn.
func (h *History) PlanUndo(ctx context.Context) (*Plan, error) {
	return h.plan(ctx, (*snapshot.Store).PlanUndo, store.Undo)
}

// PlanRevert plans to take back what the session or the turn alone changed, and to keep all later work.
// If that conflicts with it, the error names the files.
func (h *History) PlanRevert(ctx context.Context) (*Plan, error) {
	return h.plan(ctx, (*snapshot.Store).PlanRevert, store.Revert)
}

func (h *History) plan(ctx context.Context, find func(*snapshot.Store, context.Context, snapshot.Query) (*snapshot.Plan, error), kind store.Kind) (*Plan, error) {
	in, snapshots, paths, err := h.open()
	if err != nil {
		return nil, err
	}
	still := &standstill{}
	if err := still.keepBoxesOut(in.State, snapshots.Path()); err != nil {
		return nil, err
	}
	still.end() // not held while the user thinks
	p := &Plan{history: h, in: in, kind: kind}
	if p.id = h.Session; p.id == 0 {
		p.id = snapshots.LatestOfABox()
	}
	if p.Plan, err = find(snapshots, ctx, h.query(paths)); err != nil {
		return nil, p.explainConflict(err)
	}
	return p, nil
}

// Apply pauses the boxes, records the project as a new session, and writes what was planned. If some paths fail it
// does the rest, and the outcome is valid beside the error.
func (p *Plan) Apply(ctx context.Context) (Outcome, error) {
	write := writer(p.Plan.Apply)
	for _, folder := range p.ToWrite() {
		// A turn's snapshot has the box's files as they were before they were held.
		switch in := p.in.at(folder.Path); {
		case folder.Kind() == store.Chats || folder.Kind() == "" && p.in.Fork != nil:
		case p.history.Turn == 0:
			write = in.holdingAgain(p.history.Request, write)
		default:
			write = in.holding(p.history.Request, write)
		}
	}
	outcome, err := write(ctx)
	return outcome, p.explainConflict(err)
}

// Undo is PlanUndo and then, if approve returns nil, Apply. It lists the plan on Out, and says the rest in notices.
func (h *History) Undo(ctx context.Context, approve func() error) error {
	p, err := h.PlanUndo(ctx)
	if err != nil {
		return err
	}
	aim := "going back to " + p.Began().Local().Format(time.DateTime)
	return p.offer(ctx, approve, aim, unchanged(p.Diff), p.tellOfLaterWork)
}

// Revert is the same for PlanRevert.
func (h *History) Revert(ctx context.Context, approve func() error) error {
	p, err := h.PlanRevert(ctx)
	if err != nil {
		return err
	}
	nothing := withEarlier(hint.Errorf("nothing of %s is left to take back", p.Title()), p.Diff, "nsbox revert")
	return p.offer(ctx, approve, "taking back "+p.Title(), nothing, p.tellOfOpenEnd)
}

func (p *Plan) offer(ctx context.Context, approve func() error, aim string, nothing error, warn func()) error {
	defer p.Close()
	p.tellOfOthers()
	failure := errors.Join(problems(p.Diff)...)
	if p.Diff.Empty() && len(p.kept()) == 0 {
		if failure == nil {
			p.notify(nothing)
		}
		return failure
	}
	if p.in.Project.Path != p.in.Cwd {
		p.notify(hint.Errorf("%s in %q", aim, p.in.Project.Path))
	}
	outcome, err := p.history.carryOut(ctx, p.Apply, p.Plan, takingBack, func() { p.tellOfKept(); warn() }, approve)
	p.tellOf(outcome, err == nil)
	return errors.Join(failure, cmp.Or(err, p.Unfinished()))
}

var takingBack = render.Verbs{Change: "revert", Add: "restore"}

// carryOut lists a plan, lets remark add to that, asks, and then records the project and writes it.
// The outcome's ID is zero if nothing was done.
func (h *History) carryOut(ctx context.Context, write writer, plan *snapshot.Plan, verbs render.Verbs,
	remark func(), approve func() error) (restore.Outcome, error) {
	for _, folder := range plan.Folders() {
		if h.Out == nil || folder.Report.Empty() && len(folder.Kept()) == 0 {
			continue
		}
		writeHeading(h.Out, folder)
		if err := render.List(h.Out, folder.Report, render.Style{Color: h.Color}, verbs); err != nil {
			return restore.Outcome{}, err
		}
	}
	remark()
	if plan.Empty() {
		return restore.Outcome{}, nil
	}
	if err := approve(); err != nil {
		return restore.Outcome{}, err
	}
	return write(ctx)
}

// A writer carries out a plan.
type writer func(context.Context) (restore.Outcome, error)

func (p *Plan) notify(notices ...error) { p.history.Request.notify(notices...) }

// kept returns what stays in place, in all the folders.
func (p *Plan) kept() (all []compare.Kept) {
	for _, folder := range p.Folders() {
		for _, kept := range folder.Kept() {
			kept.Path = folder.Spell(kept.Path)
			all = append(all, kept)
		}
	}
	return all
}

func (p *Plan) explainConflict(err error) error {
	conflicts, ok := errors.AsType[snapshot.Conflicts](err)
	if !ok {
		return err
	}
	undo := p.command(snapshot.Name(p.id, p.history.Turn))
	return hint.Of(err).Hint("name the other paths to revert those; or, to give up the later work in a file: %s %s", undo, p.argument(conflicts[0].Path))
}

// tellOfOpenEnd warns where the user's edits may count as the agent's.
func (p *Plan) tellOfOpenEnd() {
	if p.Open() && !p.Empty() {
		p.notify(hint.Errorf("%s has not ended, so this includes your own edits since %s", p.Title(), p.Began().Local().Format(time.TimeOnly)))
	} else if p.Untold() && !p.Empty() {
		p.notify(hint.Errorf("nsbox cannot tell the agent's changes in %s from any of yours, since no hook said when it stopped", p.Title()))
	}
}

// command returns the start of an undo of a session, in a form that can be pasted.
func (p *Plan) command(id string) string {
	return fmt.Sprint("nsbox undo", p.in.OptionsToFind(p.in.Project.Path), " --session ", id)
}

// naming is command for a path of the planned session.
func (p *Plan) naming(path string) string { return p.command(p.Name()) + " " + p.argument(path) }

// argument spells a path of the project for the user's shell.
func (p *Plan) argument(path string) string {
	if p.in.Project.Path != p.in.Cwd && !filepath.IsAbs(path) {
		path = filepath.Join(p.in.Project.Path, path)
	} else if path[0] == '-' || path[0] == '~' {
		path = "./" + path
	}
	return hostpath.Quote(path)
}

func (p *Plan) tellOfOthers() {
	var spared []string
	for _, folder := range p.Folders() {
		for _, path := range folder.Spared() {
			spared = append(spared, folder.Spell(path))
		}
	}
	if len(spared) > 0 {
		p.notify(hint.Errorf("other worktrees keep their work: %s", words.Some(quoteAll(spared))).Hint("name one to take it back: %s", p.naming(spared[0])))
	}
	p.history.tellOfOverlap(p.Diff)
}

func (p *Plan) tellOfKept() {
	kept := slices.DeleteFunc(p.kept(), func(k compare.Kept) bool { return k.InUse })
	if len(kept) == 0 {
		return
	}
	notice := hint.Errorf("keeping %s", words.Plural(len(kept), "path"))
	if slices.ContainsFunc(kept, func(k compare.Kept) bool { return k.Reason == compare.MayHoldLost }) {
		notice = hint.Errorf("no new file is removed while something that the snapshot left out is missing")
	}
	p.notify(notice.Hint("name a path to take it back too: %s", p.naming(kept[0].Path)))
}

func (p *Plan) tellOfLaterWork() {
	later, users := false, false
	for _, folder := range p.Folders() {
		later = later || slices.ContainsFunc(folder.Changes, func(ch compare.Change) bool { return ch.Since })
		users = users || slices.ContainsFunc(folder.Changes, func(ch compare.Change) bool { return ch.User })
		for _, repository := range folder.Repositories {
			later = later || slices.ContainsFunc(repository.Refs, func(ref compare.Ref) bool { return ref.Since })
			users = users || slices.ContainsFunc(repository.Refs, func(ref compare.Ref) bool { return ref.User })
		}
	}
	what := "what you changed meanwhile"
	if later {
		what = fmt.Sprintf("what changed since session %d ended", p.Session.ID)
	}
	if (later || users) && !p.Empty() && len(p.history.Paths) == 0 {
		p.notify(hint.Errorf("this also takes back %s", what).
			Hint("to keep that, use nsbox revert%s %s", p.in.OptionsToFind(p.in.Project.Path), p.Name()))
	}
}

// wayBack says how to take back the undo with that ID.
func (p *Plan) wayBack(id int) string {
	if p.kind == store.Revert {
		return fmt.Sprint("nsbox revert", p.in.OptionsToFind(p.in.Project.Path), " ", id, " takes this back")
	}
	fix := p.command(strconv.Itoa(id)) + " takes this back"
	if len(p.history.Paths) > 0 {
		fix += "; for the rest, name more paths or add --session " + p.Name()
	}
	return fix
}

func (p *Plan) tellOf(outcome restore.Outcome, complete bool) {
	notify := p.history.Request.notify
	if len(outcome.LeftAlone) > 0 {
		notify(hint.Errorf("left in place, since they could not be saved first: %s", omissions(outcome.LeftAlone)))
	}
	for _, name := range outcome.MovedAside {
		notify(hint.Errorf("what was in the way is now %q", name))
	}
	for _, name := range outcome.Refused {
		notify(hint.Errorf("%q did not go back, because git no longer has all its objects", name))
	}
	if complete && outcome.ID != 0 {
		notice := hint.Errorf("restored %s and removed %d", words.Plural(outcome.Restored, "path"), outcome.Removed)
		if outcome.Refs > 0 {
			notice = hint.Errorf("%w, and moved %s", notice, words.Plural(outcome.Refs, "ref"))
		}
		notify(notice.Hint("%s", p.wayBack(outcome.ID)))
	}
	if _, err := os.Stat(p.in.Cwd); err == nil && p.history.Request.host().Dir == "" {
		notify(hint.Errorf("your shell is still in the folder that was deleted").Hint("cd %s", hostpath.Quote(p.in.Cwd)))
	}
}
