package main

import (
	"fmt"
	"strings"

	"github.com/nsbox/nsbox/session"
)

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
		if c, ok := findCommand(call.request.Args[0]); ok {
			usage := c.name
			if c.takes != 0 {
				usage += " [OPTION...]"
			}
			fmt.Fprintf(&out, "Usage: nsbox %s\n  %s\n", strings.TrimSpace(usage+" "+c.operands), c.summary)
			writeOptions(&out, "Options", func(o option) bool { return o.use&c.takes != 0 })
			return printText(out.String())
		}
	}
	fmt.Fprintf(&out, introduction, strings.Join(session.Agents(), ", "))
	for _, c := range commands() {
		operands := c.operands
		if len(operands) > 18 {
			operands = "NAME..."
		}
		fmt.Fprintf(&out, "  %-27s%s\n", c.name+" "+operands, c.summary)
	}
	writeOptions(&out, "Options for agents, run and why", func(o option) bool { return o.use&forStart != 0 })
	writeOptions(&out, "Options for diff, undo and trust", func(o option) bool { return o.use&forStart == 0 })
	return printText(out.String() + conclusion)
}

func writeOptions(out *strings.Builder, title string, wanted func(option) bool) {
	heading := "\n" + title + ":\n"
	for _, o := range options {
		if wanted(o) {
			fmt.Fprintf(out, "%s  %-27s%s\n", heading, "--"+o.name+" "+o.value, o.help)
			heading = ""
		}
	}
}
