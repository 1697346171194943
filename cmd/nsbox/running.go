package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/nsbox/nsbox/session"
	"github.com/nsbox/nsbox/session/escape"
)

func (call *invocation) running() session.Running {
	return session.Running{Request: call.sessionRequest(), ID: call.values["box"]}
}

func ps(call *invocation) error {
	all, err := session.Boxes(context.Background(), call.sessionRequest())
	if err != nil {
		return err
	}
	return show(call, all, boxesText)
}

func boxesText(all []session.BoxStatus) string {
	if len(all) == 0 {
		return "No box is running.\n"
	}
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tPROFILE\tAGE\tSTATE\tPORTS\tWAITING\tPROJECT")
	for _, b := range all {
		place := b.Project
		if b.Fork != "" {
			place += " (fork " + b.Fork + ")"
		}
		fmt.Fprintf(table, "%s\t%s\t%v\t%s\t%s\t%d\t%s\n", escape.Text(b.ID), escape.Text(b.Profile), time.Since(b.Started).Round(time.Second),
			b.State, portsText(b.Ports), len(b.Waiting), escape.Text(place))
	}
	_ = table.Flush() // a Builder cannot fail
	return out.String()
}

// portsText writes each port as --publish takes it.
func portsText(ports []session.PublishedPort) string {
	if len(ports) == 0 {
		return "-"
	}
	texts := make([]string, len(ports))
	for i, p := range ports {
		texts[i] = strconv.Itoa(p.Host)
		if p.Box != p.Host {
			texts[i] += ":" + strconv.Itoa(p.Box)
		}
	}
	return strings.Join(texts, ",")
}

func execute(call *invocation) error {
	status, err := call.running().Exec(context.Background())
	switch {
	case err != nil:
		return err
	case status.Signaled():
		return session.Interrupted{Signal: status.Signal()}
	}
	os.Exit(status.ExitStatus())
	return nil
}

func stop(call *invocation) error { return call.running().Stop(context.Background()) }

func allow(call *invocation) error {
	grants := slices.ContainsFunc(call.request.Options, func(o session.Option) bool { return o.Name != "fork" })
	if len(call.request.Args) > 0 || grants {
		return call.running().Allow(context.Background(), call.on("save"))
	}
	return call.running().Review(context.Background(), call.on("save"), func(event, question string) (bool, error) {
		// The margin keeps a line of the box's from passing for one of nsbox's.
		margin := ""
		for line := range strings.Lines(event) {
			fmt.Fprintln(os.Stderr, margin+escape.Content(strings.TrimSuffix(line, "\n")))
			margin = "  | "
		}
		return ask(escape.Text(question))
	})
}
