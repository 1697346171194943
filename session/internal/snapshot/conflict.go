package snapshot

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/merge"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
	"github.com/nsbox/nsbox/session/internal/snapshot/whole"
	"github.com/nsbox/nsbox/session/internal/words"
)

// ErrConflict means that a merge changes nothing, because some paths changed on both sides.
var ErrConflict = errors.New("nothing was changed, because of a conflict")

// maxConflicts bounds the paths that the error names.
const maxConflicts = 100

// Conflicts is an [ErrConflict] with its paths.
type Conflicts []merge.Conflict

func (all Conflicts) Error() string {
	var names []string
	for _, c := range all {
		names = append(names, fmt.Sprintf("%q (%s)", c.Path, c.Reason))
	}
	return fmt.Sprint(ErrConflict, " in ", words.First(maxConflicts, names))
}

func (Conflicts) Unwrap() error { return ErrConflict }

// canStay reports whether a revert's conflicts are all in databases, in files that git ignores, or in files that
// a running program may have written. A server or a build rewrites those in every turn, so they stay as they are.
func (d *Diff) canStay(ctx context.Context, now *tree.Node, all []merge.Conflict) bool {
	if !d.merge.isRevert || len(d.query.Paths) > 0 {
		return false
	} else if d.store.opts.Chats { // a chat that has gone on since must not stand in the way either
		return true
	}
	var paths []string
	for _, c := range all {
		if by := d.known.Story[c.Path].Other; by != compare.BetweenCalls && by != compare.MayBeBackground {
			paths = append(paths, c.Path)
		}
	}
	ignored, _ := d.ignored(ctx, paths) // then each is a conflict
	groups := d.groups(now)
	return !slices.ContainsFunc(paths, func(path string) bool { return !ignored[path] && !groups.IsDatabase(groups.Of(path)) })
}

// target is the version that the project's databases must have after a plan, if it changes them.
func (d *Diff) target() *tree.Node {
	if d.Session.ID == 0 {
		return d.merge.Theirs.Root
	}
	return d.start
}

func (d *Diff) groups(now *tree.Node) *whole.Groups {
	return whole.In(d.root, d.store.project.Path, now, d.target())
}

// keepWholeAgain sees to what a program has opened, or has changed, while the user read the plan.
// It also keeps each database of which the store has lost a file.
func (p *Plan) keepWholeAgain(ctx context.Context, fresh *compare.Result) {
	groups, damaged := p.groups(fresh.After), map[whole.Group]bool{}
	groups.Keep(fresh, p.target())
	for _, ch := range fresh.Changes {
		group := groups.Of(ch.Path)
		needsContent := ch.Before.HasContent() && !ch.OnlyAttributes() && (group.Folder || len(groups.Members(group)) > 1)
		if needsContent && !damaged[group] && p.store.Verify(ctx, ch.Before.Sum) != nil {
			damaged[group] = true
			fresh.Kept = append(fresh.Kept, compare.Kept{Path: group.Path, Reason: "a database, of which the stored copy is damaged", Unfinished: true})
		}
	}
	if len(damaged) > 0 {
		fresh.Drop(func(ch *compare.Change) bool { return damaged[groups.Of(ch.Path)] })
	}
	for _, kept := range fresh.Kept {
		if kept.Unfinished && !slices.ContainsFunc(p.found.Kept, func(known compare.Kept) bool { return known.Path == kept.Path }) {
			p.found.Kept = append(p.found.Kept, kept)
		}
	}
}

// ErrKept means that a plan has left out a file that is in use, or a database that it cannot make sound.
var ErrKept = errors.New("kept as it is")

// Unfinished returns [ErrKept] for what the plan, or its carrying out, has left.
func (p *Plan) Unfinished() error {
	var names []string
	fix := ""
	for _, d := range p.Folders() {
		for _, kept := range d.Kept() {
			if kept.Unfinished {
				names = append(names, fmt.Sprintf("%q (%s)", d.Spell(kept.Path), kept.Reason))
			}
			if kept.InUse && p.query.purpose == toUndo { // without an ID, it would take back this undo
				fix = "end that program, and run the command again with --session " + p.Name()
			} else if kept.InUse {
				fix = "end that program, and run the same command again"
			}
		}
	}
	if len(names) == 0 {
		return nil
	}
	return hint.Errorf("%w: %s", ErrKept, words.Some(names)).Hint("%s", fix)
}
