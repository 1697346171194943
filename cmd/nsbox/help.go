package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/command"
)

//go:generate go test -run TestManPageIsCurrent -update

const introduction = `nsbox runs a coding agent, or any command, so that it sees one project and the
tools it needs, and nothing else of yours.

Usage:
  nsbox [OPTION...] AGENT [ARG...]    everything after AGENT belongs to the agent
  nsbox COMMAND [OPTION...] [ARG...]

Agents: %s

Commands:
`

const conclusion = `
nsbox help COMMAND lists the options of a command, and nsbox help options lists them all.
The box's options are also keys in ~/.config/nsbox/config.toml and the project's .nsbox.toml.
Exit status: the command's own; 128+n for signal n; 124 timeout; 125 nsbox failed;
126 cannot execute; 127 not found.
`

// usualOptions are those that the first page of the help lists.
var usualOptions = []string{"project", "ro", "rw", "net", "allow-host", "host-port", "env", "ssh", "fork", "dry-run", "yes"}

func help(call *invocation) error {
	topic := ""
	if len(call.request.Args) > 0 {
		topic = call.request.Args[0]
	}
	if topic == "options" {
		return printText("Options for agents, run and why:\n" + optionLines(func(o command.Flag) bool { return takes("run", o) }) +
			"\nOptions for other commands:\n" + optionLines(func(o command.Flag) bool { return !takes("run", o) }))
	}
	if _, isCommand := findCommand(topic); !isCommand && slices.Contains(command.Agents(), topic) {
		topic = "run" // an agent takes the same options
	}
	if c, ok := findCommand(topic); ok {
		usage, options := c.name, optionLines(func(o command.Flag) bool { return takes(c.name, o) })
		if options != "" {
			usage, options = usage+" [OPTION...]", "\nOptions:\n"+options
		}
		return printText(fmt.Sprintf("Usage: nsbox %s\n  %s\n%s", strings.TrimSpace(usage+" "+c.operands), c.summary, options))
	}
	if err := mistypedCommand(topic); err != nil {
		return err
	}
	var out strings.Builder
	fmt.Fprintf(&out, introduction, strings.Join(command.Agents(), ", "))
	for _, c := range commands() {
		operands := c.operands
		if len(operands) > 18 {
			operands = "NAME..."
		}
		fmt.Fprintf(&out, "  %-26s %s\n", c.name+" "+operands, c.summary)
	}
	return printText(out.String() + "\nUsual options:\n" + optionLines(func(o command.Flag) bool { return slices.Contains(usualOptions, o.Name) }) + conclusion)
}

func optionLines(wanted func(command.Flag) bool) (lines string) {
	for _, o := range command.Flags() {
		if wanted(o) {
			lines += fmt.Sprintf("  %-26s %s\n", "--"+o.Name+" "+o.Placeholder, o.Help)
		}
	}
	return lines
}
