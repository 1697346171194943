package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/nsbox/nsbox/cmd/nsbox/internal/render"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session"
	"github.com/nsbox/nsbox/session/command"
)

// A takeBack is an undo or a revert as the user is told of it.
type takeBack struct {
	*session.Plan
	aim      string // such as "taking back turn 3.1"
	question string
	ifEmpty  error  // the notice for a plan that has nothing to list
	warning  error  // is printed after the list, unless it is nil
	wayBack  string // the command that takes this one back, up to the ID of the new session
	more     string // ends the hint about that command
}

func undo(call *invocation) error {
	history := call.history()
	plan, err := history.PlanUndo(context.Background())
	if err != nil {
		return err
	}
	t := takeBack{
		Plan: plan, aim: "going back to " + plan.Began.Local().Format(time.DateTime), question: "Undo this?",
		ifEmpty: unchanged(plan.Diff), wayBack: "nsbox undo" + plan.Options + " --session",
	}
	if len(history.Paths) == 0 {
		t.warning = otherWorkLost(plan)
	} else {
		t.more = "; for the rest, name more paths or add --session " + idOf(plan.Session.ID, plan.Turn)
	}
	return t.run(call)
}

func revert(call *invocation) error {
	history, err := call.historyOfID()
	if err != nil {
		return err
	}
	plan, err := history.PlanRevert(context.Background())
	if err != nil {
		return err
	}
	title := titleOf(plan.Diff)
	t := takeBack{
		Plan: plan, aim: "taking back " + title, question: "Revert this?", wayBack: "nsbox revert" + plan.Options,
		ifEmpty: withEarlier(hint.Errorf("nothing of %s is left to take back", title), plan.Diff, "nsbox revert"),
	}
	if plan.Open {
		t.warning = fmt.Errorf("%s has not ended, so this includes your own edits since %s", title, plan.Began.Local().Format(time.TimeOnly))
	} else if plan.Untold {
		t.warning = fmt.Errorf("no hook said when the agent stopped, so nsbox cannot tell its changes in %s from yours", title)
	}
	return t.run(call)
}

// run lists the plan, asks the user, applies the plan and closes it.
func (t takeBack) run(call *invocation) error {
	defer t.Close()
	kept, spared := t.leftInPlace()
	if len(spared) > 0 {
		printNotice(hint.Errorf("other worktrees keep their work: %s", command.First(10, command.Quoted(spared))).Hint("name one to take it back: %s", t.undoOf(spared[0])))
	}
	warnOfOverlap(t.Diff)
	if t.Diff.Empty() && len(kept) == 0 {
		if len(t.Problems) == 0 {
			printNotice(t.ifEmpty)
		}
		return errors.Join(t.Problems...)
	}
	if t.Project != currentFolder() {
		printNotice(fmt.Errorf("%s in %q", t.aim, t.Project))
	}
	if err := render.Plan(os.Stdout, t.Plan, render.Style{Color: useColor()}); err != nil {
		return err
	}
	t.printKept(kept)
	if !t.Empty() {
		printNotices(t.warning)
		if err := call.confirm(t.question); err != nil {
			return errors.Join(errors.Join(t.Problems...), err)
		}
	}
	t.Changes = nil // it has been printed, and Apply needs its memory for a large project
	outcome, err := t.Apply(context.Background())
	t.printOutcome(outcome)
	return err
}

// leftInPlace returns what the plan keeps and spares in all of its folders. A path outside the project is absolute.
func (t takeBack) leftInPlace() (kept []session.Kept, spared []string) {
	for _, folder := range t.Folders() {
		base := folder.Path
		if folder == t.Diff {
			base = ""
		}
		for _, k := range folder.Kept {
			k.Path = filepath.Join(base, k.Path)
			kept = append(kept, k)
		}
		for _, path := range folder.Spared {
			spared = append(spared, filepath.Join(base, path))
		}
	}
	return kept, spared
}

// undoOf returns the command that takes one path back to the start of the plan's session or turn.
func (t takeBack) undoOf(path string) string {
	return fmt.Sprintf("nsbox undo%s --session %s %s", t.Options, idOf(t.Session.ID, t.Turn), command.PathArgument(t.Project, currentFolder(), path))
}

func (t takeBack) printKept(kept []session.Kept) {
	kept = slices.DeleteFunc(kept, func(k session.Kept) bool { return k.InUse }) // the error of Apply names those
	if len(kept) == 0 {
		return
	}
	notice := hint.Errorf("keeping %s", command.Plural(len(kept), "path"))
	if slices.ContainsFunc(kept, func(k session.Kept) bool { return k.MayHoldLost }) {
		notice = hint.Errorf("no new file is removed while something that the snapshot left out is missing")
	}
	printNotice(notice.Hint("name a path to take it back too: %s", t.undoOf(kept[0].Path)))
}

// otherWorkLost returns a warning if an undo also takes back what the agent did not do, and otherwise nil.
func otherWorkLost(plan *session.Plan) error {
	later, users := false, false
	for _, folder := range plan.Folders() {
		for _, change := range folder.Changes {
			later, users = later || change.Since, users || change.User
		}
		for _, repository := range folder.Repositories {
			for _, ref := range repository.Refs {
				later, users = later || ref.Since, users || ref.User
			}
		}
	}
	what := "what you changed meanwhile"
	if later {
		what = fmt.Sprintf("what changed since session %d ended", plan.Session.ID)
	} else if !users {
		return nil
	}
	return hint.Errorf("this also takes back %s", what).Hint("to keep that, use nsbox revert%s %s", plan.Options, idOf(plan.Session.ID, plan.Turn))
}

func (t takeBack) printOutcome(outcome session.Outcome) {
	if len(outcome.LeftAlone) > 0 {
		printNotice(fmt.Errorf("left in place, since they could not be saved first: %s", command.First(10, withReasons(outcome.LeftAlone))))
	}
	for _, name := range outcome.MovedAside {
		printNotice(fmt.Errorf("what was in the way is now %q", name))
	}
	for _, name := range outcome.Refused {
		printNotice(fmt.Errorf("%q did not go back, because git no longer has all its objects", name))
	}
	if outcome.Complete && outcome.ID != 0 {
		text := fmt.Sprintf("restored %s and removed %d", command.Plural(outcome.Restored, "path"), outcome.Removed)
		if outcome.Refs > 0 {
			text += ", and moved " + command.Plural(outcome.Refs, "ref")
		}
		printNotice(hint.Errorf("%s", text).Hint("%s %d takes this back%s", t.wayBack, outcome.ID, t.more))
	}
	// A shell stays in a folder that was deleted, even when another has taken its place.
	if _, deleted := syscall.Getwd(); deleted != nil {
		if _, err := os.Stat(currentFolder()); err == nil {
			printNotice(hint.Errorf("your shell is still in the folder that was deleted").Hint("cd %s", command.ShellWord(currentFolder())))
		}
	}
}

// currentFolder returns the real path of the current folder, or the path that it had when it was deleted.
func currentFolder() string {
	if dir, err := syscall.Getwd(); err == nil {
		return dir
	}
	link, _ := os.Readlink("/proc/self/cwd")
	return strings.TrimSuffix(link, " (deleted)")
}

// withReasons names each path with the reason why it is left out.
func withReasons(list []session.Omission) (names []string) {
	for _, o := range list {
		names = append(names, fmt.Sprintf("%q (%s)", o.Path, o.Reason))
	}
	return names
}
