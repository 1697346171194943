package profile

import (
	"slices"
	"strings"
)

// Call is one start of an agent.
type Call struct {
	Args []string // without the program's name

	// NoProject is set if the call can do without a project, as --version can.
	NoProject bool

	// RefusesRoot is set if the agent would refuse these arguments as root.
	// Profile.RootHint says what to do.
	RefusesRoot bool
}

// Call adds the profile's flags to the user's arguments.
func (p *Profile) Call(args []string, autoContinue bool) Call {
	flags, sub := p.scan(args)
	given := func(lists ...[]string) bool {
		return slices.ContainsFunc(slices.Concat(lists...), func(flag string) bool { return slices.Contains(flags, flag) })
	}
	call := Call{NoProject: given(p.NoProject) || sub >= 0 && slices.Contains(p.NoProject, args[sub])}
	if sub >= 0 && !slices.Contains(p.SessionSubcommands, args[sub]) {
		call.Args = slices.Clone(args)
		return call
	}

	if autoContinue && sub < 0 && !call.NoProject && !given(p.Continue, p.ContinueUnless) {
		call.Args = append(call.Args, p.Continue...)
	}
	if !given(p.Args, p.ArgsUnless) {
		call.Args = append(call.Args, p.Args...)
	}
	// Some parsers see a subcommand only if it comes before these flags.
	call.Args = append(call.Args, args[:sub+1]...)
	if !given(p.SkipPrompts, p.SkipPromptsUnless) {
		call.Args = append(call.Args, p.SkipPrompts...)
	}
	call.Args = append(call.Args, args[sub+1:]...)
	skips := len(p.SkipPrompts) > 0 && slices.Contains(call.Args, p.SkipPrompts[0])
	call.RefusesRoot = p.RootHint != "" && skips && !call.NoProject
	return call
}

// scan returns the names of the flags in args, and the index of the subcommand
// or -1. Only the first word that is no flag or flag's value can be one.
func (p *Profile) scan(args []string) (flags []string, sub int) {
	sub = -1
	sawWord := false
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		arg := args[i]
		if len(arg) < 2 || arg[0] != '-' {
			if !sawWord && (slices.Contains(p.Subcommands, arg) || slices.Contains(p.SessionSubcommands, arg)) {
				sub = i
			}
			sawWord = true
			continue
		}
		names, hasValue := p.split(arg)
		flags = append(flags, names...)
		if hasValue || len(names) == 0 || i+1 == len(args) {
			continue
		}
		last := names[len(names)-1]
		if slices.Contains(p.ValueFlags, last) || slices.Contains(p.OptionalValueFlags, last) && !strings.HasPrefix(args[i+1], "-") {
			i++
		}
	}
	return flags, sub
}

// split returns the flags in one argument, such as --model=x, -fp or -mx, and
// whether the last one's value is in it too.
func (p *Profile) split(arg string) (names []string, hasValue bool) {
	name, _, hasValue := strings.Cut(arg, "=")
	if arg[1] == '-' {
		return []string{name}, hasValue
	}
	for i := 1; i < len(name); i++ {
		flag := "-" + name[i:i+1]
		names = append(names, flag)
		if slices.Contains(p.ValueFlags, flag) || slices.Contains(p.OptionalValueFlags, flag) {
			return names, i+1 < len(arg)
		}
		if name[i] == ' ' {
			return nil, true // a prompt that starts with a dash
		}
	}
	return names, hasValue
}
