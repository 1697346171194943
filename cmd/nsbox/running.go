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

	"github.com/nsbox/nsbox/mounts/hint"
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
	if box := os.Getenv("NSBOX_BOX"); box != "" && len(all) == 0 && !call.on("json") {
		return hint.Errorf("this is box %s, and a box cannot see itself or the others", box).
			Hint("run that command in another terminal of the host")
	}
	return show(call, all, boxesText)
}

func boxesText(all []session.BoxStatus) string {
	if len(all) == 0 {
		return "No box is running.\n"
	}
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	var useHeading string
	if slices.ContainsFunc(all, func(b session.BoxStatus) bool { return b.CPUSeconds > 0 }) {
		useHeading = "MEMORY\tCPU TIME\t"
	}
	fmt.Fprintln(table, "ID\tPROFILE\tAGE\tSTATE\t"+useHeading+"PORTS\tWAITING\tPROJECT")
	for _, b := range all {
		place := b.Project
		if b.Fork != "" {
			place += " (fork " + b.Fork + ")"
		}
		var use string
		if useHeading != "" {
			use = useText(b)
		}
		fmt.Fprintf(table, "%s\t%s\t%v\t%s\t%s%s\t%d\t%s\n", escape.Text(b.ID), escape.Text(b.Profile), time.Since(b.Started).Round(time.Second),
			b.State, use, portsText(b.Ports), len(b.Waiting), escape.Text(place))
	}
	_ = table.Flush() // a Builder cannot fail
	return out.String()
}

// useText has two cells: the memory and the processor time, each with its limit.
func useText(b session.BoxStatus) string {
	memory, cpu := "-", "-"
	if b.Memory > 0 {
		memory = fmt.Sprintf("%dM", b.Memory>>20)
	}
	if b.MemoryLimit > 0 {
		memory += fmt.Sprintf("/%dM", b.MemoryLimit>>20)
	}
	if b.CPUSeconds > 0 {
		cpu = (time.Duration(b.CPUSeconds) * time.Second).String()
	}
	if b.CPULimit > 0 {
		cpu += fmt.Sprintf(" (--cpus %v)", b.CPULimit)
	}
	return memory + "\t" + cpu + "\t"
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
