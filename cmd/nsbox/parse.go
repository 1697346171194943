package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"

	"github.com/spf13/pflag"

	"github.com/nsbox/nsbox/session"
)

// invocation is a parsed command line.
type invocation struct {
	command command
	request session.Request
	given   []option

	dryRun, json, stat, yes bool
	session                 int
}

// parse reads options up to the first word. If that is a command, it has
// options too; everything after an agent's name is the agent's.
func parse(args []string) (*invocation, error) {
	call := &invocation{}
	flags := pflag.NewFlagSet("nsbox", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.Usage = func() {}
	flags.SetInterspersed(false)
	for _, o := range options {
		if o.value == "" {
			flags.BoolFunc(o.name, "", func(value string) error { return call.set(o, value) })
		} else {
			flags.Func(o.name, "", func(value string) error { return call.set(o, value) })
		}
	}
	wantsVersion := flags.Bool("version", false, "")

	err := flags.Parse(args)
	words := flags.Args()
	switch {
	case errors.Is(err, pflag.ErrHelp):
		return helpOn(), nil
	case err != nil:
		return nil, usageError(err)
	case *wantsVersion:
		return &invocation{command: command{run: printVersion}}, nil
	case flags.ArgsLenAtDash() == 0:
		return nil, errors.New("-- needs a command before it\nhint: nsbox run -- COMMAND")
	case len(words) == 0 || words[0] == "":
		return nil, errors.New("no agent or command given\nhint: nsbox claude, nsbox run -- COMMAND, or nsbox --help")
	}
	var known bool
	if call.command, known = findCommand(words[0]); !known {
		if call.request.Profile != "" {
			return nil, errors.New("--profile does not apply to an agent, which has its own\nhint: nsbox AGENT, or nsbox run --profile AGENT -- COMMAND")
		}
		if meant := mistypedCommand(words[0]); meant != "" && !slices.Contains(session.Agents(), words[0]) {
			return nil, fmt.Errorf("no agent or command is called %q\nhint: did you mean nsbox %s?", words[0], meant)
		}
		call.command = command{name: words[0], takes: forStart, run: start}
		call.request.Profile, call.request.Agent, call.request.Args = words[0], true, words[1:]
		return call, call.checkOptions()
	}

	flags.SetInterspersed(call.command.takes != forStart)
	if err := flags.Parse(words[1:]); errors.Is(err, pflag.ErrHelp) {
		return helpOn(words[0]), nil
	} else if err != nil {
		return nil, usageError(err)
	} else if *wantsVersion {
		return &invocation{command: command{run: printVersion}}, nil
	}
	if len(words) > 1 {
		call.request.Args = flags.Args()
	}
	if call.command.takes == forStart && len(call.request.Args) > 0 && call.request.Args[0] == "" {
		return nil, errors.New("the command's name is empty\nhint: nsbox run -- COMMAND")
	}
	if len(call.request.Args) > 0 && call.command.operands == "" {
		return nil, fmt.Errorf("%s takes no argument, and got %q\nhint: nsbox help %[1]s", words[0], call.request.Args[0])
	}
	return call, call.checkOptions()
}

func findCommand(name string) (command, bool) {
	all := commands()
	if i := slices.IndexFunc(all, func(c command) bool { return c.name == name }); i >= 0 {
		return all[i], true
	}
	return command{}, false
}

func helpOn(topic ...string) *invocation {
	return &invocation{command: command{run: help}, request: session.Request{Args: topic}}
}

// set takes the options that are the command line's own, and passes on the rest.
func (call *invocation) set(o option, value string) (err error) {
	call.given = append(call.given, o)
	switches := map[string]*bool{"dry-run": &call.dryRun, "json": &call.json, "stat": &call.stat, "yes": &call.yes}
	switch {
	case switches[o.name] != nil:
		if *switches[o.name], err = strconv.ParseBool(value); err != nil {
			return errors.New("give true or false")
		}
	case o.name == "session":
		if call.session, err = strconv.Atoi(value); err != nil || call.session < 1 {
			return errors.New("give an ID from nsbox sessions")
		}
	case value == "" && (o.name == "project" || o.name == "profile"):
		return errors.New("give a value, or leave the option out")
	case o.name == "project":
		call.request.Project = value
	case o.name == "profile":
		call.request.Profile = value
	default:
		call.request.Options = append(call.request.Options, session.Option{Name: o.name, Value: value})
	}
	return nil
}

func (call *invocation) checkOptions() error {
	topic := call.command.name
	if call.request.Agent {
		topic = "run"
	}
	for _, o := range call.given {
		if o.use&call.command.takes == 0 {
			return fmt.Errorf("--%s does not apply to %s\nhint: nsbox help %s", o.name, call.command.name, topic)
		}
	}
	return nil
}

func (call *invocation) sessionRequest() session.Request {
	request := call.request
	request.Notify, request.Progress = printNotice, newProgress()
	return request
}
