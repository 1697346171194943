package options

import (
	"errors"
	"strings"
)

func flag(set func(*parser)) action {
	return func(p *parser, _ []string) error {
		set(p)
		return nil
	}
}

func text(field func(*parser) **string) action {
	return func(p *parser, v []string) error {
		last(p, field(p), v[0])
		return nil
	}
}

func fd(field func(*parser) **int) action {
	return func(p *parser, v []string) error {
		n, err := descriptor(v[0])
		last(p, field(p), n)
		return err
	}
}

func id(field func(*parser) **int) action {
	return func(p *parser, v []string) error {
		n, ok := number(v[0], 10)
		if last(p, field(p), n); !ok {
			return errorf("Invalid %s: %s", strings.TrimPrefix(p.option, "--"), v[0])
		}
		return nil
	}
}

func setArgv0(p *parser, v []string) error {
	if p.Argv0 != nil {
		return errors.New("--argv0 used multiple times")
	}
	p.Argv0 = &v[0]
	return nil
}

func setenv(p *parser, v []string) error {
	if !validName(v[0]) {
		return errors.New("setenv failed")
	}
	p.Env.Set(v[0], v[1])
	return nil
}

func unsetenv(p *parser, v []string) error {
	if !validName(v[0]) {
		return errors.New("unsetenv failed")
	}
	p.Env.unset(v[0])
	return nil
}

func addLock(p *parser, v []string) error {
	p.LockFiles = append(p.LockFiles, v[0])
	return nil
}

func setSeccomp(p *parser, v []string) error {
	if len(p.AddedSeccomp) > 0 {
		return errors.New("--seccomp cannot be combined with --add-seccomp-fd")
	}
	return fd(func(p *parser) **int { return &p.Seccomp })(p, v)
}

func addSeccomp(p *parser, v []string) error {
	if p.Seccomp != nil {
		return errors.New("--add-seccomp-fd cannot be combined with --seccomp")
	}
	fd, err := descriptor(v[0])
	if err != nil {
		return err
	}
	filter, err := ReadFilter(fd, p.read)
	p.AddedSeccomp = append(p.AddedSeccomp, filter)
	return err
}

func refuse(p *parser, _ []string) error {
	return errors.New(p.option + " is not supported by nsbox; install bubblewrap to use it")
}
