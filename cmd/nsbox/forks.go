package main

import (
	"context"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/escape"
)

// approval returns the question to ask, unless --yes has answered it.
func (call *invocation) approval(question string) func() error {
	return func() error {
		if call.on("yes") {
			return nil
		}
		return confirm(question)
	}
}

func forks(call *invocation) error {
	project, list, err := call.history().Forks(context.Background())
	switch {
	case err != nil:
		return err
	case call.on("json"):
		return escape.JSON(os.Stdout, list)
	case len(list) == 0:
		printError(hint.Errorf("%q has no forks", project).Hint("nsbox --fork NAME AGENT makes one"))
		return nil
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tAGE\tSIZE\tBOX\tCHANGES\tLAST APPLY\tFOLDER")
	for _, s := range list {
		age, box, applied, changes := "-", "-", "-", s.Changes.InWords()
		if s.Complete {
			age = time.Since(s.Made).Round(time.Second).String()
		}
		if !s.LastApply.IsZero() {
			applied = time.Since(s.LastApply).Round(time.Second).String() + " ago"
		}
		if len(s.Boxes) > 0 {
			box = strings.Join(s.Boxes, ",")
		}
		if s.Problem != "" {
			changes = s.Problem
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\n", s.Name, age, mib(s.Size), escape.Text(box), escape.Text(changes), applied, escape.Text(s.Folder))
	}
	return table.Flush()
}

func apply(call *invocation) error {
	history, name := call.history(), ""
	if len(history.Paths) > 0 {
		name, history.Paths = history.Paths[0], history.Paths[1:]
	}
	history.Markers = call.on("markers")
	return history.Apply(context.Background(), name, call.approval("Apply this?"))
}

func drop(call *invocation) error {
	if len(call.request.Args) != 1 {
		return hint.Errorf("drop takes the name of one fork").Hint("nsbox forks lists them")
	}
	return call.history().Drop(context.Background(), call.request.Args[0], call.approval("Delete it all the same?"))
}
