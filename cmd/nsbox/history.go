package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session"
	"github.com/nsbox/nsbox/session/escape"
)

// These commands catch no signal: the store survives a kill at any point.

func (call *invocation) history() *session.History {
	// The list of a large project's files is most of the heap, which by default may grow to twice what is in use.
	// The limit is soft: a project that needs more gets it, and spends more time collecting.
	debug.SetGCPercent(20)
	debug.SetMemoryLimit(215 << 20)
	history := &session.History{
		Request: call.sessionRequest(), Paths: call.request.Args, Out: os.Stdout, JSON: call.on("json"),
		Color: isTerminal(os.Stdout) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb",
	}
	_ = history.Select(call.values["session"]) // it has been checked; without it, the latest is meant
	return history
}

// historyOfID is for the commands whose first operand may be a session or a turn. A file with such a name is ./12.
func (call *invocation) historyOfID() (*session.History, error) {
	history := call.history()
	if len(history.Paths) == 0 || strings.Trim(history.Paths[0], "0123456789. \t\r\n") != "" || strings.Trim(history.Paths[0], ".") == "" {
		return history, nil
	}
	id := history.Paths[0]
	history.Paths = history.Paths[1:]
	return history, history.Select(id)
}

func showChanges(call *invocation) error {
	history, err := call.historyOfID()
	if err != nil {
		return err
	}
	return call.printDiff(history.Show, history.Color)
}

func diff(call *invocation) error {
	history := call.history()
	return call.printDiff(history.Diff, history.Color)
}

// errDiffers is the result of --exit-code when there is a difference.
var errDiffers = errors.New("there are differences")

func (call *invocation) printDiff(compare func(context.Context) (*session.Diff, error), color bool) error {
	ctx := context.Background()
	diff, err := compare(ctx)
	if err != nil {
		return err
	}
	defer diff.Close()
	differs, terminal := !diff.Empty(), isTerminal(os.Stdout)
	var folders []string
	for _, folder := range diff.Folders() {
		if folders = append(folders, folder.Path); call.on("json") {
			err = errors.Join(err, folder.CountLines(ctx))
		}
	}
	switch {
	case call.on("json"):
		err = errors.Join(err, escape.JSON(os.Stdout, diff))
	case differs:
		err = page(folders, func(out io.Writer) error {
			return diff.Write(ctx, out, session.Format{Stat: call.on("stat"), Color: color, Raw: !terminal, Condense: terminal})
		})
	default:
		printNotice(diff.WhyEmpty())
	}
	if err == nil && differs && call.on("exit-code") {
		return errDiffers
	}
	return err
}

func revert(call *invocation) error {
	history, err := call.historyOfID()
	if err != nil {
		return err
	}
	return history.Revert(context.Background(), call.approval("Revert this?"))
}

func sessions(call *invocation) error {
	history := call.history()
	project, all, err := history.Sessions()
	type listed struct {
		session.Record
		End *session.End `json:"end,omitempty"`
	}
	list := make([]listed, len(all))
	for i, end := range history.Ends(all) {
		list[i] = listed{all[i], end}
	}
	switch {
	case err != nil:
		return err
	case call.on("json"):
		return escape.JSON(os.Stdout, list)
	case len(all) == 0:
		printError(hint.Errorf("%q has no sessions", project).Hint("agents record one, and so does nsbox run --snapshot"))
		return nil
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tSTARTED\tWHAT\tRESULT")
	for _, s := range list {
		result := s.InWords()
		switch {
		case s.Running:
			result = "running"
		case s.Ended.IsZero():
			result = "cut short"
		case s.Idle():
			result = "no change"
		}
		if s.End != nil {
			result += " (" + s.End.String() + ")"
		}
		label := fmt.Sprintf("%q", s.Label)
		label = label[1 : len(label)-1]
		if s.Kind == "undo" && s.UndoesTurn == 0 { // the other labels have the ID
			label += fmt.Sprint(" of ", s.Undoes)
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\n", s.ID, s.Started.Local().Format(time.DateTime), label, result)
		for _, turn := range s.Turns {
			fmt.Fprintf(table, "%d.%d\t%s\t  %s\t\n", s.ID, turn.Turn, turn.Time.Local().Format(time.DateTime), firstWords(turn.Label))
		}
	}
	return table.Flush()
}

// firstWords shortens a turn's label, which the store keeps free of control characters.
func firstWords(label string) string {
	const width = 48
	if runes := []rune(label); len(runes) > width {
		return string(runes[:width-3]) + "..."
	}
	return label
}

func collect(call *invocation) error {
	ctx, history := context.Background(), call.history()
	usage, failure := history.GC(ctx)
	if usage.Folder == "" {
		return failure
	}
	out, byPath := io.Writer(os.Stdout), map[string]*session.Holdings{}
	if history.JSON {
		out = io.Discard
	} else if len(usage.Projects) == 0 && failure == nil {
		printNotice("there are no snapshots")
	}
	for _, p := range usage.Projects {
		byPath[p.Project] = p
		fmt.Fprintf(out, "%q: kept %s in %s, dropped %d, freed %s; its homes take %s\n", p.Project, plural(p.Kept, "session"), mib(p.Size), p.Dropped, mib(p.Freed), mib(p.Homes))
	}
	if usage.UnknownHomes > 0 {
		fmt.Fprintf(out, "%s of unknown projects, in %q: %s\n", plural(usage.UnknownHomes, "home"), usage.Folder+"/homes", mib(usage.UnknownSize))
	}
	gone := slices.DeleteFunc(usage.Projects, func(p *session.Holdings) bool { return !p.CanFree })
	canAsk := isTerminal(os.Stdin) && isTerminal(os.Stdout) && !history.JSON // a script is never held up by a question
	if len(gone) > 0 && !call.on("yes") && (!canAsk || confirm("Delete the snapshots and homes of the projects that are gone?") != nil) {
		gone = nil
		printNotice("the snapshots and homes of what is gone are kept\nhint: to restore a project, make its folder and run nsbox undo there; to free them: nsbox gc --yes")
	}
	for _, p := range gone {
		size := p.Size + p.Homes
		if failure = errors.Join(failure, history.Free(ctx, p)); p.Removed {
			usage.Size = max(usage.Size-size, 0)
			fmt.Fprintf(out, "%q: deleted its snapshots and homes, freed %s\n", p.Project, mib(size))
		}
	}
	if history.JSON {
		return errors.Join(failure, escape.JSON(os.Stdout, byPath))
	} else if len(byPath) > 0 {
		fmt.Printf("nsbox takes %s in %q\n", mib(usage.Size), usage.Folder)
	}
	return failure
}

func mib(bytes int64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func undo(call *invocation) error {
	return call.history().Undo(context.Background(), call.approval("Undo this?"))
}
