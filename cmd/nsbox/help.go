package main

import (
	"fmt"
	"strings"

	"github.com/nsbox/nsbox/session"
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
The box's options are also keys in ~/.config/nsbox/config.toml and the project's .nsbox.toml.
Exit status: the command's own; 128+n for signal n; 124 timeout; 125 nsbox failed;
126 cannot execute; 127 not found.
`

func help(call *invocation) error {
	var out strings.Builder
	if len(call.request.Args) > 0 {
		if c, ok := findCommand(commands(), call.request.Args[0]); ok {
			usage, options := c.name, optionLines(func(o session.Flag) bool { return takes(c.name, o) })
			if options != "" {
				usage, options = usage+" [OPTION...]", "\nOptions:\n"+options
			}
			fmt.Fprintf(&out, "Usage: nsbox %s\n  %s\n%s", strings.TrimSpace(usage+" "+c.operands), c.summary, options)
			return printText(out.String())
		}
	}
	fmt.Fprintf(&out, introduction, strings.Join(session.Agents(), ", "))
	var others []string // the commands with options that run lacks
	for _, c := range commands() {
		operands := c.operands
		if len(operands) > 18 {
			operands = "NAME..."
		}
		fmt.Fprintf(&out, "  %-27s%s\n", c.name+" "+operands, c.summary)
		if optionLines(func(o session.Flag) bool { return takes(c.name, o) && !takes("run", o) }) != "" {
			others = append(others, c.name)
		}
	}
	out.WriteString("\nOptions for agents, run and why:\n" + optionLines(func(o session.Flag) bool { return takes("run", o) }))
	last := len(others) - 1
	fmt.Fprintf(&out, "\nOptions for %s and %s:\n", strings.Join(others[:last], ", "), others[last])
	return printText(out.String() + optionLines(func(o session.Flag) bool { return !takes("run", o) }) + conclusion)
}

func optionLines(wanted func(session.Flag) bool) (lines string) {
	for _, o := range session.Flags() {
		if wanted(o) {
			lines += fmt.Sprintf("  %-27s%s\n", "--"+o.Name+" "+o.Placeholder, o.Help)
		}
	}
	return lines
}
