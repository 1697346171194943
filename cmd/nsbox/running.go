package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session"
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
	rows := [][]string{{"ID", "PROFILE", "AGE", "STATE", "MEMORY", "CPU TIME", "PORTS", "WAITING", "PROJECT"}}
	for _, b := range all {
		if b.Fork != "" {
			b.Project += " (fork " + b.Fork + ")"
		}
		memory, cpu := useOf(b)
		rows = append(rows, []string{b.ID, b.Profile, age(b.Started), b.State, memory, cpu, portsText(b.Ports), strconv.Itoa(len(b.Waiting)), b.Project})
	}
	// Only a box with limits measures its use. Without one, those two columns are left out.
	if !slices.ContainsFunc(all, func(b session.BoxStatus) bool { return b.CPUSeconds > 0 }) {
		for i, row := range rows {
			rows[i] = slices.Delete(row, 4, 6)
		}
	}
	return tableText(rows)
}

// useOf returns the memory and the processor time that a box has used, each with its limit.
func useOf(b session.BoxStatus) (memory, cpu string) {
	memory, cpu = "-", "-"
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
	return memory, cpu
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
