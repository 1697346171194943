package options

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// parser holds what one option leaves for the next.
type parser struct {
	*Plan
	read func(fd int) ([]byte, error)

	option string // the current one's name
	nested bool   // within --args
	perms  *uint32
	size   int64
	layers []string
}

var errLayers = errors.New("--overlay-src must be followed by another --overlay-src or one of --overlay, --tmp-overlay, or --ro-overlay")

// Parse reads the arguments that follow the program's name. It calls read for the
// content of a descriptor that an option consumes. Even with an error, the plan
// says how to print it.
func Parse(args, env []string, read func(fd int) ([]byte, error)) (*Plan, error) {
	p := parser{Plan: &Plan{Env: newEnv(env)}, read: read}
	var err error
	p.Command, err = p.parse(args)
	if err == nil && !p.done() && len(p.layers) > 0 {
		err = errLayers
	}
	return p.Plan, err
}

func (p *parser) done() bool { return p.Help || p.Version }

// parse applies the options at the start of args, and returns the rest.
func (p *parser) parse(args []string) (rest []string, err error) {
	table := table()
	for len(args) > 0 && strings.HasPrefix(args[0], "-") {
		name := args[0]
		args = args[1:]
		if name == "--" {
			break
		}
		i := slices.IndexFunc(table, func(o option) bool { return o.name == name })
		if i < 0 {
			return nil, errorf("Unknown option %s", name)
		}
		o := &table[i]
		count := o.count()
		if len(args) < count {
			return nil, o.tooFew()
		}
		p.option = name
		if err := o.apply(p, args[:count]); err != nil || p.done() {
			return nil, err
		}
		if err := o.checkPaths(args[:count]); err != nil {
			return nil, err
		}
		if err := p.checkLeftovers(name); err != nil {
			return nil, err
		}
		args = args[count:]
	}
	return args, nil
}

// checkLeftovers refuses a modifier that the option after it did not use.
func (p *parser) checkLeftovers(name string) error {
	switch modifier := name == "--perms" || name == "--size"; {
	case p.perms != nil && !modifier:
		return errors.New("--perms must be followed by an option that creates a file")
	case p.size != 0 && !modifier:
		return errors.New("--size must be followed by --tmpfs")
	case len(p.layers) > 0 && name != "--overlay-src":
		return errLayers
	}
	return nil
}

// splice applies the NUL-separated options of a descriptor. Whatever follows
// them there is dropped: the command cannot come from it.
func (p *parser) splice(values []string) error {
	if p.nested {
		return errors.New("--args not supported in arguments file")
	}
	fd, err := descriptor(values[0])
	if err != nil {
		return err
	}
	data, err := p.read(fd)
	if err != nil {
		return errorf("Can't read --args data: %w", err)
	}
	p.nested = true
	_, err = p.parse(strings.Split(strings.TrimSuffix(string(data), "\x00"), "\x00"))
	p.nested = false
	return err
}

// ReadFilter reads a seccomp program.
func ReadFilter(fd int, read func(fd int) ([]byte, error)) (Filter, error) {
	data, err := read(fd)
	if err != nil {
		return nil, errorf("Can't read seccomp data: %w", err)
	}
	if len(data)%8 != 0 {
		return nil, errorf("Invalid seccomp data, must be multiple of 8")
	}
	return data, nil
}

// last sets an option of which only one value counts.
func last[T any](p *parser, field **T, value T) {
	if *field != nil {
		p.Warnings = append(p.Warnings, Warning{"Only the last " + p.option + " option will take effect", p.LevelPrefix})
	}
	*field = &value
}

// number reads what C's strtol does: spaces and a sign may come first.
func number(word string, base int) (n int, ok bool) {
	parsed, err := strconv.ParseInt(strings.TrimLeft(word, " \t\n\v\f\r"), base, 32)
	return int(parsed), err == nil && parsed >= 0
}

func descriptor(word string) (int, error) {
	if fd, ok := number(word, 10); ok {
		return fd, nil
	}
	return 0, errorf("Invalid fd: %s", word)
}

func (p *parser) octal(word string) (uint32, error) {
	if mode, ok := number(word, 8); ok && mode <= 0o7777 {
		return uint32(mode), nil
	}
	return 0, errorf("%s takes an octal argument <= 07777", p.option)
}

// errorf is for bubblewrap's texts, which unlike Go's begin with a capital.
func errorf(format string, args ...any) error { return fmt.Errorf(format, args...) }
