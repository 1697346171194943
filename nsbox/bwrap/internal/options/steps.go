package options

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// add completes a step with the modifiers that its kind takes.
func (p *parser) add(s Step, dest string) {
	s.Dest = dest
	if p.perms != nil && (s.Kind == Dir || s.Kind == File || s.Kind == BindData || s.Kind == Tmpfs) {
		s.Mode, p.perms = *p.perms, nil
	}
	if s.Kind == Tmpfs {
		s.Size, p.size = p.size, 0
	}
	p.Steps = append(p.Steps, s)
}

func at(s Step) action {
	return func(p *parser, v []string) error {
		p.add(s, v[0])
		return nil
	}
}

func bind(template Step) action {
	return func(p *parser, v []string) error {
		s := template
		s.Sources = v[:1]
		p.add(s, v[1])
		return nil
	}
}

func fromFD(template Step) action {
	return func(p *parser, v []string) (err error) {
		s := template
		s.FD, err = descriptor(v[0])
		if s.Kind == BindFD {
			s.Sources = []string{"/proc/self/fd/" + strconv.Itoa(s.FD)}
		}
		p.add(s, v[1])
		return err
	}
}

func addLayer(p *parser, v []string) error {
	p.layers = append(p.layers, v[0])
	return nil
}

func overlay(template Step) action {
	return func(p *parser, v []string) error {
		s := template
		switch {
		case s.ReadOnly && len(p.layers) < 2:
			return errors.New(p.option + " requires at least two --overlay-src")
		case len(p.layers) == 0:
			return errors.New(p.option + " requires at least one --overlay-src")
		}
		s.Sources, p.layers = append(p.layers, v[:len(v)-1]...), nil
		p.add(s, v[len(v)-1])
		return nil
	}
}

func chmod(p *parser, v []string) error {
	mode, err := p.octal(v[0])
	p.add(Step{Kind: Chmod, Mode: mode}, v[1])
	return err
}

func setPerms(p *parser, v []string) error {
	if p.perms != nil {
		return errors.New("--perms given twice for the same action")
	}
	mode, err := p.octal(v[0])
	p.perms = &mode
	return err
}

func setSize(p *parser, v []string) error {
	if p.size != 0 {
		return errors.New("--size given twice for the same action")
	}
	size, err := strconv.ParseUint(v[0], 0, 64) // C's 0x and 0 prefixes, but not Go's additions
	if err != nil || size == 0 || strings.ContainsAny(v[0], "_oO") || strings.HasPrefix(strings.ToLower(v[0]), "0b") {
		return errors.New("--size takes a non-zero number of bytes")
	}
	if size > math.MaxInt64 {
		return errorf("--size (for tmpfs) is limited to %d", int64(math.MaxInt64))
	}
	p.size = int64(size)
	return nil
}
