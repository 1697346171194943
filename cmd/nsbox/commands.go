package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"slices"

	"github.com/nsbox/nsbox/session"
)

// command is a word that nsbox knows. Any other names an agent.
type command struct {
	name     string
	operands string // as the help shows them; empty if it takes none
	summary  string
	takes    use // the options that it accepts
	run      func(*invocation) error
}

func commands() []command {
	return []command{
		{"run", "[--] [COMMAND...]", "run any command in a box; with none, a shell", forStart, start},
		{"diff", "[PATH...]", "show what the latest session changed", forDiff, diff},
		{"undo", "[PATH...]", "take that back; a second undo takes the first back", forUndo, undo},
		{"sessions", "", "list the project's sessions", forSessions, sessions},
		{"gc", "", "drop old snapshots and free their space", forGC, collect},
		{"why", "PATH|PROGRAM|VARIABLE|HOST...", "say whether the box has it, why, and what changes that", forWhy, why},
		{"doctor", "", "check this machine and the installed agents", forDoctor, doctor},
		{"trust", "", "review the project's .nsbox.toml, and let it apply", forTrust, trust},
		{"bwrap", "ARG...", "take bubblewrap's command line", 0, misplacedBwrap},
		{"completion", "bash|zsh|fish", "print a completion script", 0, completion},
		{"version", "", "print the version", 0, printVersion},
		{"help", "[COMMAND]", "print this help", 0, help},
	}
}

// start runs an agent or a command.
func start(call *invocation) error {
	request := call.sessionRequest()
	if !call.dryRun && !call.json {
		return session.Run(context.Background(), request)
	}
	policy, err := session.Describe(request)
	if err != nil {
		return err
	}
	if call.json {
		return printJSON(policy)
	}
	return printPolicy(policy)
}

func why(call *invocation) error {
	request := call.sessionRequest()
	subjects := request.Args
	if request.Args = nil; len(subjects) == 0 || slices.Contains(subjects, "") {
		return errors.New("why needs something to ask about\nhint: nsbox why ~/.ssh, nsbox why make, or nsbox why --profile claude GH_TOKEN")
	}
	all, err := session.Why(request, subjects...)
	if err != nil {
		return err
	}
	if call.json {
		return printJSON(all)
	}
	return printAnswers(all)
}

func doctor(call *invocation) error {
	checks, works := session.Doctor(context.Background(), call.sessionRequest())
	var err error
	if call.json {
		err = printJSON(checks)
	} else {
		err = printChecks(checks)
	}
	if err == nil && !works {
		err = errors.New("no box can be built on this machine\nhint: the line that starts with \"failed\" has the cause and the fix")
	}
	return err
}

func trust(call *invocation) error {
	return session.Trust(call.sessionRequest(), func(path, content string, widenings []string) error {
		printReview(path, content, widenings)
		// Typing the command is consent; at a terminal there is also time to read.
		if call.yes || len(widenings) == 0 || !isTerminal(os.Stdin) {
			return nil
		}
		return confirm("Trust this file?")
	})
}

func misplacedBwrap(*invocation) error {
	return errors.New("bwrap takes none of nsbox's options\nhint: put bwrap right after nsbox")
}

// version is set when a release is linked.
var version string

func printVersion(*invocation) error {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = info.Main.Version
	}
	_, err := fmt.Println("nsbox", version)
	return err
}
