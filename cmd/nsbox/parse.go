package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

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
	if *wantsVersion {
		words = []string{"version"}
	}
	switch {
	case errors.Is(err, pflag.ErrHelp):
		return helpOn(), nil
	case err != nil:
		return nil, usageError(err)
	case flags.ArgsLenAtDash() == 0:
		return nil, errors.New("-- needs a command before it\nhint: nsbox run -- COMMAND")
	case len(words) == 0:
		return nil, errors.New("no agent or command given\nhint: nsbox claude, nsbox run -- COMMAND, or nsbox --help")
	}
	var known bool
	if call.command, known = findCommand(words[0]); !known {
		if call.request.Profile != "" {
			return nil, fmt.Errorf("--profile is for another command than the agent\nhint: nsbox run --profile %s -- COMMAND", call.request.Profile)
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
	}
	if len(words) > 1 {
		call.request.Args = flags.Args()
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
	for _, o := range call.given {
		if o.use&call.command.takes == 0 {
			return fmt.Errorf("--%s does not apply to %s\nhint: nsbox --help lists each command's options", o.name, call.command.name)
		}
	}
	return nil
}

func usageError(err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		// The name alone: what follows it may be a key.
		name := "--" + unknown.GetSpecifiedName()
		if unknown.GetSpecifiedShortnames() != "" {
			name = name[1:]
		}
		hint := "an agent's own options go after its name; nsbox --help lists nsbox's"
		for _, o := range options {
			if typed := strings.ToLower(name[2:]); len(typed) > 1 && (strings.HasPrefix(o.name, typed) || strings.HasPrefix(typed, o.name)) {
				hint = "did you mean --" + o.name + "?"
				break
			}
		}
		return fmt.Errorf("unknown option %s\nhint: %s", name, hint)
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return fmt.Errorf("bad value %q for --%s\nhint: %w", invalid.GetValue(), invalid.GetFlag().Name, invalid.Unwrap())
	}
	return fmt.Errorf("%w\nhint: nsbox --help lists the options", err)
}

func (call *invocation) sessionRequest() session.Request {
	request := call.request
	request.Notify, request.Progress = printNotice, newProgress()
	return request
}
