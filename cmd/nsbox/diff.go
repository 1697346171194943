package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/nsbox/nsbox/cmd/nsbox/internal/render"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session"
	"github.com/nsbox/nsbox/session/escape"
)

// errDiffers is the result of --exit-code when there is a difference.
var errDiffers = errors.New("there are differences")

func showChanges(call *invocation) error {
	history, err := call.historyOfID()
	if err != nil {
		return err
	}
	d, err := history.Show(context.Background())
	if err != nil {
		return err
	}
	return call.printDiff(d, len(history.Paths) > 0, withEarlier(hint.Errorf("%s changed nothing", titleOf(d)), d, "nsbox show"))
}

func diff(call *invocation) error {
	history := call.history()
	d, err := history.Diff(context.Background())
	if err != nil {
		return err
	}
	return call.printDiff(d, len(history.Paths) > 0, unchanged(d))
}

// printDiff prints a diff, or the notice ifEmpty, and closes the diff. Named says whether the user has named paths.
func (call *invocation) printDiff(d *session.Diff, named bool, ifEmpty error) (err error) {
	defer d.Close()
	ctx, differs := context.Background(), !d.Empty()
	printNotices(d.Problems...)
	warnOfOverlap(d)
	if d.Fork != "" && !named && !call.on("json") {
		printUnmerged(d)
	}
	switch {
	case call.on("json"):
		for _, folder := range d.Folders() {
			err = errors.Join(err, folder.CountLines(ctx))
		}
		err = errors.Join(err, escape.JSON(os.Stdout, d))
	case differs:
		format := render.Format{Style: render.Style{Color: useColor(), Raw: !isTerminal(os.Stdout)}, Stat: call.on("stat"), Named: named}
		err = pageDiff(ctx, d, format)
	case d.Fork != "":
		printNotice(fmt.Errorf("nothing has changed in the fork %s", d.Fork))
	default:
		printNotice(ifEmpty)
	}
	if err == nil && differs && call.on("exit-code") {
		return errDiffers
	}
	return err
}

func pageDiff(ctx context.Context, d *session.Diff, format render.Format) error {
	var paths []string
	for _, folder := range d.Folders() {
		paths = append(paths, folder.Path)
		if !format.Raw {
			folder.Condense(ctx)
		} else if !format.Stat {
			if err := folder.AsCommit(ctx, os.Stdout); err != nil {
				return err
			}
		}
	}
	return page(paths, func(out io.Writer) error { return render.Diff(ctx, out, d, format) })
}

// printUnmerged lists the commits that a merge of the fork would bring.
func printUnmerged(d *session.Diff) {
	branch, commits, err := d.Unmerged(context.Background())
	printNotices(err)
	if len(commits) == 0 {
		return
	}
	printNotice(hint.Errorf("the newest commits on %s that you have not merged:", branch))
	for _, commit := range commits {
		for _, line := range append([]string{commit.ID + " " + commit.Subject}, commit.Changes...) {
			printNotice(errors.New("  " + line))
		}
	}
	printNotice(fmt.Errorf("git log -p ..%s shows all that they hold", branch))
}

// warnOfOverlap says when other work may count as that of the session, or when some of its own work is missing.
func warnOfOverlap(d *session.Diff) {
	printNotices(d.Missed...)
	for _, id := range d.Beside {
		printNotice(fmt.Errorf("session %d ran here at the same time, and what it changed meanwhile cannot be told apart", id))
	}
	if d.Endless {
		printNotice(fmt.Errorf("the end of session %d is not stored, so all that changed before the next session counts as its work", d.Session.ID))
	}
}

// titleOf names the session or the turn of a diff in a sentence.
func titleOf(d *session.Diff) string {
	if d.Turn == 0 {
		return "session " + idOf(d.Session.ID, 0)
	}
	return "turn " + idOf(d.Session.ID, d.Turn)
}

func unchanged(d *session.Diff) error {
	return withEarlier(hint.Errorf("nothing has changed since %s began", titleOf(d)), d, "--session")
}

// withEarlier adds a hint to the notice about an empty diff, if an earlier session is not empty. Its ID follows prefix.
func withEarlier(notice hint.Message, d *session.Diff, prefix string) error {
	if d.Earlier != nil {
		return notice.Hint("an earlier session did change something: %s %d", prefix, d.Earlier.ID)
	}
	return notice
}
