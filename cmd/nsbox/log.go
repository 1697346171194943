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
	"github.com/nsbox/nsbox/session/escape"
)

// printLog takes the ID of a session, of a turn or of a box.
func printLog(call *invocation) error {
	if len(call.request.Args) > 1 {
		return hint.Errorf("log takes one ID").Hint("nsbox log, or nsbox log 12")
	}
	history, box := call.history(), strings.TrimSpace(strings.Join(call.request.Args, ""))
	history.Paths = nil
	if len(box) < boxIDLength && history.Select(box) == nil {
		box = ""
	}
	if call.on("json") {
		return printLogJSON(history, box)
	}
	story, err := history.Log(box, nil)
	if err != nil {
		return err
	}
	return printText(storyText(story))
}

// boxIDLength tells the ID of a box, which may have only digits, from that of a session.
const boxIDLength = 6

// printLogJSON copies the events as they are stored, since decoding a long record takes far longer.
func printLogJSON(history *session.History, box string) error {
	out, separator := bufio.NewWriterSize(os.Stdout, 256<<10), "\n"
	_, _ = out.WriteString(`{"events": [`) // Flush returns the error of any write
	story, err := history.Log(box, func(event []byte) {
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
	}{Box: story.Box, Resume: story.Resume}
	if story.End != nil {
		// A start that failed is an exit, with a status of nsbox's.
		outcome.Status, outcome.Ended = &story.End.Status, strings.Replace(string(story.End.Cause), "failed", "exit", 1)
	} else if !story.Running {
		outcome.Ended = "killed"
	}
	var members strings.Builder
	if err := escape.JSON(&members, outcome); err != nil {
		return err
	}
	_, _ = out.WriteString("\n]," + members.String()[1:])
	return out.Flush()
}

func storyText(story *session.Story) string {
	var out strings.Builder
	var day string
	turn := story.LeftOut["turn"]
	for _, e := range story.Events {
		at, text := e.Time.Local(), cmp.Or(e.Text, e.Subject)
		switch {
		case e.Kind == "reflog", story.Resume != "" && strings.HasSuffix(text, story.Resume): // the last line has that
			continue
		case e.Start != nil:
			text = fmt.Sprintf("box %s in %s: %s", story.Box, e.Start.Project, strings.Join(e.Start.Command, " "))
			if len(e.Start.Options) > 0 {
				text += " (with " + strings.Join(e.Start.Options, " ") + ")"
			}
		case e.End != nil:
			text = strings.TrimSuffix(e.End.String()+": "+e.Text, ": ")
		case text == "" && e.Grant != nil:
			text = fmt.Sprintf("--%s %s", e.Grant.Name, e.Grant.Value)
		case e.Ref != nil:
			text = fmt.Sprintf("%s from %s to %s", e.Subject, shortRef(e.Ref.From), shortRef(e.Ref.To))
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
		fmt.Fprintln(&out, strings.TrimSpace(fmt.Sprintf("%s  %-10s  %s", at.Format(time.TimeOnly), escape.Text(string(e.Kind)), escape.Text(text))))
	}
	for _, kind := range slices.Sorted(maps.Keys(story.LeftOut)) {
		fmt.Fprintf(&out, "This leaves out %d earlier events of the kind %s, which --json has.\n", story.LeftOut[kind], escape.Text(string(kind)))
	}
	if story.End == nil && story.Running {
		out.WriteString("It is still running.\n")
		return out.String()
	}
	if story.End == nil {
		out.WriteString("It has no end: nsbox was killed, or the machine went down.\n")
	}
	if story.Resume != "" {
		fmt.Fprintf(&out, "To resume inside the box, run: %s\n", escape.Text(story.Resume))
	}
	return out.String()
}

func shortRef(value string) string {
	if name, symbolic := strings.CutPrefix(value, "ref: "); symbolic {
		return name
	}
	return cmp.Or(value[:min(len(value), 10)], "nothing")
}
