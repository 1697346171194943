package main

import (
	"bufio"
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session"
	"github.com/nsbox/nsbox/session/command"
	"github.com/nsbox/nsbox/session/escape"
)

// printLog prints the record of a box. Its operand is the ID of a session, of a turn or of a box.
func printLog(call *invocation) error {
	if len(call.request.Args) > 1 {
		return hint.Errorf("log takes one ID").Hint("nsbox log, or nsbox log 12")
	}
	history, box := call.history(), strings.TrimSpace(strings.Join(call.request.Args, ""))
	history.Paths = nil
	if id, _, err := command.ParseID(box); err == nil && len(box) < boxIDLength {
		history.Session, box = id, ""
	}
	if call.on("json") {
		return printLogJSON(history, box)
	}
	log, err := history.Log(box, nil)
	if err != nil {
		return err
	}
	return printText(logText(log))
}

// boxIDLength tells the ID of a box, which may have only digits, from that of a session.
const boxIDLength = 6

// printLogJSON copies the events as they are stored, since decoding a long record takes far longer.
func printLogJSON(history *session.History, box string) error {
	out, separator := bufio.NewWriterSize(os.Stdout, 256<<10), "\n"
	_, _ = out.WriteString(`{"events": [`) // Flush returns the error of any write
	log, err := history.Log(box, func(event []byte) {
		_, _ = out.WriteString(separator)
		_, _ = out.Write(event)
		separator = ",\n"
	})
	if err != nil {
		return err
	}
	outcome := struct {
		Box    string `json:"box"`
		Status *int   `json:"status"`
		Ended  string `json:"ended,omitempty"`
		Resume string `json:"resume,omitempty"`
	}{Box: log.Box, Resume: log.Resume}
	if log.End != nil {
		// A start that failed is an exit, with a status of nsbox's.
		outcome.Status, outcome.Ended = &log.End.Status, strings.Replace(log.End.Cause, "failed", "exit", 1)
	} else if !log.Running {
		outcome.Ended = "killed"
	}
	var members strings.Builder
	if err := escape.JSON(&members, outcome); err != nil {
		return err
	}
	_, _ = out.WriteString("\n]," + members.String()[1:])
	return out.Flush()
}

func logText(log *session.Log) string {
	var out strings.Builder
	var day string
	turn := log.LeftOut["turn"]
	for _, e := range log.Events {
		at, text := e.Time.Local(), cmp.Or(e.Text, e.Subject)
		switch {
		case e.Kind == "reflog", log.Resume != "" && strings.HasSuffix(text, log.Resume): // the last line says how to resume
			continue
		case e.Start != nil:
			text = fmt.Sprintf("box %s in %s: %s", log.Box, e.Start.Project, strings.Join(e.Start.Command, " "))
			if len(e.Start.Options) > 0 {
				text += " (with " + strings.Join(e.Start.Options, " ") + ")"
			}
		case e.End != nil:
			text = strings.TrimSuffix(command.EndInWords(*e.End)+": "+e.Text, ": ")
		case text == "" && e.Grant != nil:
			text = fmt.Sprintf("--%s %s", e.Grant.Name, e.Grant.Value)
		case e.Ref != nil:
			text = fmt.Sprintf("%s from %s to %s", e.Subject, shortRef(e.Ref.Old), shortRef(e.Ref.New))
		case e.Kind == "refused":
			text = strings.TrimPrefix(text, "refused ") // the column before it says so
		case e.Kind == "turn":
			turn++
			text = strings.TrimSuffix(fmt.Sprint(turn, ": ", firstWords(e.Text)), ": ")
		}
		if e.Hint != "" {
			text += "; " + e.Hint
		}
		if today := at.Format(time.DateOnly); today != day {
			day = today
			fmt.Fprintln(&out, day)
		}
		fmt.Fprintln(&out, strings.TrimSpace(fmt.Sprintf("%s  %-10s  %s", at.Format(time.TimeOnly), escape.Text(e.Kind), escape.Text(text))))
	}
	for _, kind := range slices.Sorted(maps.Keys(log.LeftOut)) {
		fmt.Fprintf(&out, "This leaves out %d earlier events of the kind %s, which --json has.\n", log.LeftOut[kind], escape.Text(kind))
	}
	if log.End == nil && log.Running {
		out.WriteString("It is still running.\n")
		return out.String()
	}
	if log.End == nil {
		out.WriteString("It has no end: nsbox was killed, or the machine went down.\n")
	}
	if log.Resume != "" {
		fmt.Fprintf(&out, "To resume inside the box, run: %s\n", escape.Text(log.Resume))
	}
	return out.String()
}

// shortRef abbreviates an object's ID, and keeps the name of a ref.
func shortRef(value string) string {
	if strings.Trim(value, "0123456789abcdef") != "" {
		return value
	}
	return cmp.Or(value[:min(len(value), 10)], "nothing")
}
