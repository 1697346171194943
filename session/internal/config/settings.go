package config

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/tomlfile"
)

// Settings holds what one source says, by the option's name. It keeps each
// value as text that the option's parser has accepted.
type Settings map[string]setting

type setting struct {
	texts   []string
	origin  string
	implied bool // by another option
}

// Set gives the option called name a value, or one more if it is a list. An
// empty origin means the option's flag.
func (s Settings) Set(name, text, origin string) error {
	spec := find(name, OneRun)
	if spec == nil {
		return hint.Errorf("unknown option %q", name).Hint("the nearest is %q", tomlfile.Nearest(name, keys()))
	}
	value, earlier := text, s[name].texts
	if spec.Shape != List {
		value, earlier = strings.TrimSpace(text), nil
	}
	if err := spec.Check(value); err != nil {
		return spec.badValue(text).Hint("%v", err)
	}
	if len(earlier) > 0 && (value == spec.alone) != (earlier[0] == spec.alone) {
		return spec.badValue(text).Hint("give %ss or %s, not both", strings.ToLower(spec.Placeholder), spec.alone)
	}

	if spec.negates != "" {
		name, value = spec.negates, strconv.FormatBool(value == "false")
	}
	origin = cmp.Or(origin, "--"+name)
	s[name] = setting{texts: append(earlier, value), origin: origin}
	if other := spec.implies; other.name != "" && s[other.name].texts == nil {
		s[other.name] = setting{texts: []string{other.value}, origin: origin, implied: true}
	}
	return nil
}

func (s *Spec) badValue(text string) hint.Message {
	if s.sensitive {
		return hint.Errorf("bad value for %s", s.Name)
	}
	return hint.Errorf("bad value %.80q for %s", text, s.Name)
}
