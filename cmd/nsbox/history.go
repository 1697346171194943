package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session"
	"github.com/nsbox/nsbox/session/command"
	"github.com/nsbox/nsbox/session/escape"
)

// history returns the project's history, with the operands as its paths. The commands that use it catch no signal, since
// the snapshots survive a kill at any point.
func (call *invocation) history() *session.History {
	// The list of a large project's files is most of the heap, which by default may grow to twice what is in use.
	// The limit is soft: a project that needs more gets it, and spends more time collecting.
	debug.SetMemoryLimit(215 << 20)
	history := &session.History{Request: call.sessionRequest(), Paths: call.request.Args}
	history.Session, history.Turn, _ = command.ParseID(call.values["session"]) // the parser has checked a value that was given
	return history
}

// historyOfID is for the commands whose first operand may be the ID of a session or a turn. To name a file called 12,
// the user writes ./12.
func (call *invocation) historyOfID() (history *session.History, err error) {
	history = call.history()
	if len(history.Paths) == 0 || strings.Trim(history.Paths[0], "0123456789. \t\r\n") != "" || strings.Trim(history.Paths[0], ".") == "" {
		return history, nil
	}
	history.Session, history.Turn, err = command.ParseID(history.Paths[0])
	history.Paths = history.Paths[1:]
	return history, err
}

func sessions(call *invocation) error {
	project, all, err := call.history().Sessions()
	if err != nil {
		return err
	}
	if len(all) == 0 && !call.on("json") {
		printNotice(hint.Errorf("%q has no sessions", project).Hint("agents record one, and so does nsbox run --snapshot"))
		return nil
	}
	return show(call, all, sessionsText)
}

func sessionsText(all []session.Record) string {
	rows := [][]string{{"ID", "STARTED", "WHAT", "RESULT"}}
	for _, s := range all {
		result := command.CountsInWords(s.Counts)
		switch {
		case s.Running:
			result = "running"
		case s.Ended.IsZero():
			result = "cut short"
		case s.Counts == session.Counts{}:
			result = "no change"
		}
		if s.End != nil {
			result += " (" + command.EndInWords(*s.End) + ")"
		}
		if s.Kind == "undo" && s.UndoesTurn == 0 { // the other labels have the ID already
			s.Label += fmt.Sprint(" of ", s.Undoes)
		}
		label := strconv.Quote(s.Label)
		rows = append(rows, []string{idOf(s.ID, 0), s.Started.Local().Format(time.DateTime), label[1 : len(label)-1], result})
		for _, turn := range s.Turns {
			rows = append(rows, []string{idOf(s.ID, turn.Turn), turn.Time.Local().Format(time.DateTime), "  " + firstWords(turn.Label), ""})
		}
	}
	return tableText(rows)
}

// idOf returns the ID of a session, or of one of its turns, as the user writes it.
func idOf(session, turn int) string {
	if turn == 0 {
		return strconv.Itoa(session)
	}
	return fmt.Sprint(session, ".", turn)
}

// firstWords shortens a prompt to fit in a list.
func firstWords(label string) string {
	const width = 48
	if runes := []rune(label); len(runes) > width {
		return string(runes[:width-3]) + "..."
	}
	return label
}

func collect(call *invocation) error {
	ctx, history, asJSON := context.Background(), call.history(), call.on("json")
	usage, failure := history.GC(ctx)
	if usage.Folder == "" {
		return failure
	}
	out, byPath := io.Writer(os.Stdout), map[string]*session.Holdings{}
	if asJSON {
		out = io.Discard
	} else if len(usage.Projects) == 0 && failure == nil {
		printNotice(errors.New("there are no snapshots"))
	}
	for _, p := range usage.Projects {
		byPath[p.Project] = p
		fmt.Fprintf(out, "%q: kept %s in %s, dropped %d, freed %s; its homes take %s\n", p.Project, command.Plural(p.Kept, "session"), mib(p.Size), p.Dropped, mib(p.Freed), mib(p.Homes))
	}
	if usage.UnknownHomes > 0 {
		fmt.Fprintf(out, "%s of unknown projects, in %q: %s\n", command.Plural(usage.UnknownHomes, "home"), usage.Folder+"/homes", mib(usage.UnknownSize))
	}
	gone := slices.DeleteFunc(usage.Projects, func(p *session.Holdings) bool { return !p.CanFree })
	canAsk := isTerminal(os.Stdin) && isTerminal(os.Stdout) && !asJSON // a question must never hold up a script
	if len(gone) > 0 && !call.on("yes") && (!canAsk || call.confirm("Delete the snapshots and homes of the projects that are gone?") != nil) {
		gone = nil
		printNotice(hint.Errorf("the snapshots and homes of what is gone are kept").
			Hint("to restore a project, make its folder and run nsbox undo there; to free them: nsbox gc --yes"))
	}
	for _, p := range gone {
		size := p.Size + p.Homes
		if failure = errors.Join(failure, history.Free(ctx, p)); p.Removed {
			usage.Size = max(usage.Size-size, 0)
			fmt.Fprintf(out, "%q: deleted its snapshots and homes, freed %s\n", p.Project, mib(size))
		}
	}
	if asJSON {
		return errors.Join(failure, escape.JSON(os.Stdout, byPath))
	} else if len(byPath) > 0 {
		fmt.Printf("nsbox takes %s in %q\n", mib(usage.Size), usage.Folder)
	}
	return failure
}

func mib(bytes int64) string { return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20)) }
