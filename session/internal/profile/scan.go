package profile

import (
	"slices"
	"strings"
)

// commandLine is what a profile can make of the user's arguments.
type commandLine struct {
	flags    []flag
	sub      string // the subcommand, if there is one
	afterSub int    // the index of the argument that follows it, or zero
}

type flag struct {
	name   string
	values []string
	joined bool // written as --name=value
}

// among reports whether a list names the flag. An element such as "-c KEY"
// names it only with the value KEY or KEY=ANYTHING, and "-c KEY=VALUE" with just that.
func (f flag) among(list []string) bool {
	if slices.Contains(list, f.name) {
		return true
	}
	return slices.ContainsFunc(f.values, func(value string) bool {
		key, value, _ := strings.Cut(value, "=")
		withKey := f.name + " " + strings.TrimSpace(key)
		return slices.Contains(list, withKey) || slices.Contains(list, withKey+"="+strings.Trim(value, ` "'`))
	})
}

func (l commandLine) hasFlag(lists ...[]string) bool {
	list := slices.Concat(lists...)
	return slices.ContainsFunc(l.flags, func(f flag) bool { return f.among(list) })
}

// has reports whether a list names one of the flags, or the subcommand.
func (l commandLine) has(list []string) bool {
	return l.hasFlag(list) || l.sub != "" && slices.Contains(list, l.sub)
}

// value returns the last value that the flag was given, or "".
func (l commandLine) value(name string) string {
	for _, f := range slices.Backward(l.flags) {
		if f.name == name && len(f.values) > 0 {
			return f.values[0]
		}
	}
	return ""
}

// scan finds the flags and the subcommand. Only the first word that is no flag
// or flag's value can be one.
func (p *Profile) scan(args []string) (line commandLine) {
	sawWord := false
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		arg := args[i]
		if len(arg) < 2 || arg[0] != '-' {
			if !sawWord && (slices.Contains(p.Subcommands, arg) || slices.Contains(p.SessionSubcommands, arg)) {
				line.sub, line.afterSub = arg, i+1
			}
			sawWord = true
			continue
		}
		flags := p.split(arg)
		if n := len(flags); n > 0 && flags[n-1].values == nil {
			flags[n-1].values = p.values(flags[n-1].name, args[i+1:])
			i += len(flags[n-1].values)
		}
		line.flags = append(line.flags, flags...)
	}
	return line
}

// values returns the start of rest that belongs to the flag before it.
func (p *Profile) values(name string, rest []string) []string {
	words := slices.IndexFunc(rest, func(arg string) bool { return strings.HasPrefix(arg, "-") })
	if words < 0 {
		words = len(rest)
	}
	switch {
	case slices.Contains(p.listFlags, name):
		return rest[:words]
	case slices.Contains(p.ValueFlags, name):
		return rest[:min(len(rest), 1)]
	case slices.Contains(p.OptionalValueFlags, name):
		return rest[:min(words, 1)]
	}
	return nil
}

// split returns the flags in one argument, such as --model=x, -fp or -mx.
func (p *Profile) split(arg string) (flags []flag) {
	name, value, hasValue := strings.Cut(arg, "=")
	if arg[1] == '-' || p.isWholeFlag(name) {
		if hasValue {
			return []flag{{name, []string{value}, true}}
		}
		return []flag{{name: name}}
	}
	for i := 1; i < len(name); i++ {
		if name[i] == ' ' {
			return nil // a prompt that starts with a dash
		}
		f := flag{name: "-" + name[i:i+1]}
		attached := arg[i+1:]
		if attached != "" && (attached[0] == '=' || p.takesValue(f.name)) {
			f.values = []string{strings.TrimPrefix(attached, "=")}
			return append(flags, f)
		}
		flags = append(flags, f)
	}
	return flags
}

func (p *Profile) takesValue(name string) bool {
	return slices.Contains(p.ValueFlags, name) || slices.Contains(p.OptionalValueFlags, name) || slices.Contains(p.listFlags, name)
}

// isWholeFlag reports whether a word such as -na is one flag, and not -n and -a.
// It is if the profile names it.
func (p *Profile) isWholeFlag(name string) bool {
	named := slices.Concat(p.plainFlags, p.SkipPrompts, p.SkipPromptsUnless, p.Args, p.ArgsUnless, p.Continue, p.ContinueUnless, p.NoProject)
	return len(name) > 2 && (slices.Contains(named, name) || p.takesValue(name))
}
