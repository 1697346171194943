package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nsbox/nsbox/cmd/nsbox/internal/render"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session"
	"github.com/nsbox/nsbox/session/command"
)

func forks(call *invocation) error {
	project, list, err := call.history().Forks(context.Background())
	if err != nil {
		return err
	}
	if len(list) == 0 && !call.on("json") {
		printNotice(hint.Errorf("%q has no forks", project).Hint("nsbox --fork NAME AGENT makes one"))
		return nil
	}
	return show(call, list, forksText)
}

func forksText(list []session.Fork) string {
	rows := [][]string{{"NAME", "AGE", "SIZE", "BOX", "CHANGES", "LAST APPLY", "FOLDER"}}
	for _, f := range list {
		made, applied := "-", "-"
		if f.Complete {
			made = age(f.Made)
		}
		if !f.LastApply.IsZero() {
			applied = age(f.LastApply) + " ago"
		}
		boxes, changes := cmp.Or(strings.Join(f.Boxes, ","), "-"), cmp.Or(f.Problem, command.CountsInWords(f.Changes))
		rows = append(rows, []string{f.Name, made, mib(f.Size), boxes, changes, applied, f.Folder})
	}
	return tableText(rows)
}

func age(since time.Time) string { return time.Since(since).Round(time.Second).String() }

func apply(call *invocation) error {
	ctx, history := context.Background(), call.history()
	if len(history.Paths) == 0 {
		return hint.Errorf("apply needs the name of a fork").Hint("nsbox forks lists them")
	}
	name := history.Paths[0]
	history.Paths, history.Markers = history.Paths[1:], call.on("markers")
	plan, err := history.PlanApply(ctx, name)
	if err != nil {
		return err
	}
	defer plan.Close()
	if err := render.Plan(os.Stdout, plan, render.Style{Color: useColor()}); err != nil {
		return err
	}
	printNotApplied(plan, len(history.Paths) > 0)
	if !plan.Empty() {
		if err := call.confirm("Apply this?"); err != nil {
			return err
		}
	}
	outcome, err := plan.Apply(ctx)
	if outcome.Complete && outcome.ID != 0 {
		printNotice(hint.Errorf("applied the fork %s: wrote %s and removed %d", name, command.Plural(outcome.Restored, "path"), outcome.Removed).
			Hint("nsbox revert%s %d takes this back", plan.Options, outcome.ID))
	} else if outcome.Complete {
		printNotice(fmt.Errorf("no file of the fork %s is left to apply", name))
	}
	return err
}

// printNotApplied names the work that stays in the fork. The list of files does not show it.
func printNotApplied(plan *session.Plan, pathsNamed bool) {
	w := plan.Work
	apply := fmt.Sprint("nsbox apply", plan.Options, " ", w.Name)
	printNotices(w.Stranded)
	if w.Unmerged != "" && !pathsNamed {
		printNotice(hint.Errorf("apply brings files, and the fork's commits stay on %s", w.Unmerged).Hint("to have the commits instead: git merge %s", w.Unmerged))
	}
	if len(w.Ignored) > 0 {
		printNotice(hint.Errorf("not applied, since git ignores them: %s", command.First(100, command.Quoted(w.Ignored))).
			Hint("name one to apply it: %s %s", apply, command.ShellWord(filepath.Join(plan.Project, w.Ignored[0]))))
	}
	if len(w.Declined) > 0 {
		printNotice(hint.Errorf("not applied, since you kept your own side of the conflict: %s", command.First(100, command.Quoted(w.Declined))).
			Hint("name one to merge it again: %s --markers %s", apply, command.ShellWord(filepath.Join(plan.Project, w.Declined[0]))))
	}
	if len(w.LeftOut) > 0 {
		printNotice(hint.Errorf("cannot be applied: %s", command.First(10, withReasons(w.LeftOut))).Hint("rebuild them, or copy them from %s", command.ShellWord(w.Folder)))
	}
	if len(w.Behind) > 0 {
		printNotice(fmt.Errorf("new repositories and worktrees stay in the fork: %s", command.First(10, command.Quoted(w.Behind))))
	}
}

func drop(call *invocation) error {
	if len(call.request.Args) != 1 {
		return hint.Errorf("drop takes the name of one fork").Hint("nsbox forks lists them")
	}
	ctx, name := context.Background(), call.request.Args[0]
	plan, err := call.history().PlanDrop(ctx, name)
	if err != nil {
		return err
	}
	defer plan.Close()
	if !plan.Safe() {
		lost := append(command.Quoted(plan.Lost), withReasons(plan.LeftOut)...)
		printNotice(cmp.Or[error](plan.Problem, hint.Errorf("not applied from the fork %s: %s", name, command.First(10, lost)).
			Hint("what you applied and have overwritten since counts too; nsbox diff%s --fork %s shows the fork's work", plan.Options, name)))
		if err := call.confirm("Delete it all the same?"); err != nil {
			return err
		}
	}
	if err := plan.Apply(ctx); err != nil {
		return err
	}
	if plan.Unmerged != "" {
		printNotice(hint.Errorf("dropped the fork %s, and its commits stay on %s", name, plan.Unmerged).Hint("git merge %s takes them", plan.Unmerged))
	} else {
		printNotice(fmt.Errorf("dropped the fork %s", name))
	}
	return nil
}
