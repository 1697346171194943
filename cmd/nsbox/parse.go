package main

import (
	"cmp"
	"errors"
	"io"
	"slices"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session"
	"github.com/nsbox/nsbox/session/command"
)

// invocation is a parsed command line.
type invocation struct {
	command subcommand
	request session.Request
	given   []command.Flag
	values  map[string]string // the last value of each flag that the command reads itself, and does not pass on
}

// on reports whether the switch called name is on.
func (call *invocation) on(name string) bool {
	on, _ := strconv.ParseBool(call.values[name]) // false if it is not given
	return on
}

// parse reads options up to the first word. If that is a command, it has
// options too; everything after an agent's name is the agent's.
func parse(args []string) (*invocation, error) {
	call := &invocation{values: map[string]string{}}
	flags := pflag.NewFlagSet("nsbox", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Usage = func() {}
	flags.SetInterspersed(false)
	for _, o := range command.Flags() {
		define := flags.Func
		if o.Placeholder == "" {
			define = flags.BoolFunc
		}
		define(o.Name, o.Placeholder, func(value string) error {
			if o.Name == "trace" { // the options after the command's name are the command's
				flags.SetInterspersed(false)
			}
			return call.set(o, value)
		})
	}
	wantsVersion := flags.Bool("version", false, "")

	// read returns a call or an error if the flags alone settle what happens.
	read := func(args []string, helpTopic ...string) (*invocation, error) {
		switch err := flags.Parse(args); {
		case errors.Is(err, pflag.ErrHelp):
			return &invocation{command: subcommand{run: help}, request: session.Request{Args: helpTopic}}, nil
		case err != nil:
			return nil, usageError(err)
		case *wantsVersion:
			return &invocation{command: subcommand{run: printVersion}}, nil
		}
		return nil, nil
	}

	if settled, err := read(args); settled != nil || err != nil {
		return settled, err
	}
	words := flags.Args()
	switch {
	case flags.ArgsLenAtDash() == 0:
		return nil, hint.Errorf("-- needs a command before it").Hint("nsbox run -- COMMAND")
	case len(words) == 0 || words[0] == "":
		return nil, hint.Errorf("no agent or command given").Hint("nsbox claude, nsbox run -- COMMAND, or nsbox --help")
	}
	var known bool
	if call.command, known = findCommand(words[0]); !known {
		if call.values["profile"] != "" {
			return nil, hint.Errorf("--profile does not apply to an agent, which has its own").Hint("nsbox AGENT, or nsbox run --profile AGENT -- COMMAND")
		}
		if err := mistypedCommand(words[0]); err != nil {
			return nil, err
		}
		call.command = subcommand{name: words[0], run: startAgent}
		call.request.Profile, call.request.Agent, call.request.Args = words[0], true, words[1:]
		return call, call.checkOptions("run")
	}

	flags.SetInterspersed(!call.command.wraps && !call.on("trace"))
	if settled, err := read(words[1:], words[0]); settled != nil || err != nil {
		return settled, err
	}
	if len(words) > 1 {
		call.request.Args = flags.Args()
	}
	if call.command.wraps && len(call.request.Args) > 0 && call.request.Args[0] == "" {
		return nil, hint.Errorf("the command's name is empty").Hint("nsbox %s -- COMMAND", words[0])
	}
	if len(call.request.Args) > 0 && call.command.operands == "" {
		fix := "nsbox help " + words[0]
		if words[0] == "stop" {
			fix = "if that is the ID of a box, put --box before it"
		}
		return nil, hint.Errorf("%s takes no argument, and got %q", words[0], call.request.Args[0]).Hint("%s", fix)
	}
	return call, call.checkOptions(words[0])
}

// set notes the value of a flag: in values if the command reads it itself, and otherwise in the request's options.
func (call *invocation) set(o command.Flag, value string) error {
	call.given = append(call.given, o)
	if o.Check == nil {
		call.request.Options = append(call.request.Options, session.Option{Name: o.Name, Value: value})
		return nil
	}
	call.values[o.Name] = value
	return o.Check(value)
}

// takes reports whether the command called name takes a flag.
func takes(name string, o command.Flag) bool { return slices.Contains(o.Commands, name) }

// checkOptions refuses the options that the command called name does not take.
func (call *invocation) checkOptions(name string) error {
	for _, o := range call.given {
		if takes(name, o) {
			continue
		}
		fix := "nsbox help " + name
		switch {
		case o.Name == "fork" && (name == "apply" || name == "drop"):
			fix = "give the name alone: nsbox " + name + " NAME"
		case name == "allow" && takes("run", o):
			fix = "a box gets that only at its start, so end it and start it again with --" + o.Name
		}
		return hint.Errorf("--%s does not apply to %s", o.Name, call.command.name).Hint("%s", fix)
	}
	return nil
}

// sessionRequest completes the request with the callbacks that print, and that ask the user.
func (call *invocation) sessionRequest() session.Request {
	request := call.request
	request.Project, request.Profile = call.values["project"], cmp.Or(request.Profile, call.values["profile"])
	what := "snapshot"
	if slices.ContainsFunc(call.given, func(o command.Flag) bool { return o.Name == "fork" }) {
		what = "fork"
	}
	request.OnNotice, request.Progress = func(notice hint.Message) { printNotice(notice) }, newProgress(what)
	if canAsk() && !call.on("yes") && !call.on("json") {
		request.Ask = askAtOnce
	}
	return request
}
