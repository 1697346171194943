package plan

import (
	"iter"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/fork"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/profile"
)

// Request is what the user asked for. Package session documents the fields.
type Request struct {
	Profile string
	Agent   bool
	Args    []string
	Project string
	Options []Option
}

// ForkName returns the value of --fork, or "".
func (r Request) ForkName() (name string, err error) {
	for _, o := range r.Options {
		if o.Name == config.Fork.Name {
			if name = o.Value; fork.CheckName(name) != nil {
				_, err = fork.Named("", "", name)
				return "", err
			}
		}
	}
	return name, nil
}

// From returns the value of --from, or "".
func (r Request) From() (ref string) {
	for _, o := range r.Options {
		if o.Name == config.From.Name {
			ref = o.Value
		}
	}
	return ref
}

// flagValues returns the values that the user gave to a flag of the agent.
func (r Request) flagValues(agent *profile.Profile, flag string) []string {
	if !r.Agent {
		return nil
	}
	return agent.FlagValues(r.Args, flag)
}

// Option is a key of the config with one value.
type Option struct{ Name, Value string }

// IsPath reports whether the option shows a host path.
func (o Option) IsPath() bool { return o.Name == config.RO.Name || o.Name == config.RW.Name }

// ChangesMounts reports whether a running box takes the option as new mounts.
func (o Option) ChangesMounts() bool { return o.IsPath() || o.Name == config.Reveal.Name }

// OpensNetwork reports whether a running box takes the option as a change to its network.
func (o Option) OpensNetwork() bool {
	return o.Name == config.AllowHost.Name || o.Name == config.HostPort.Name || o.Name == config.Publish.Name
}

// NeedsRestart reports whether a box can get the option only at its start.
func (o Option) NeedsRestart() bool { return !o.ChangesMounts() && !o.OpensNetwork() }

// String returns the option as it is typed in a shell. A value that may be a key stays off the screen.
func (o Option) String() string {
	if o.isSwitch() {
		return strings.TrimSuffix("--"+o.Name+"="+o.Value, "=true")
	}
	return "--" + o.Name + " " + hostpath.Quote(config.Shown(o.Name, o.Value))
}

func (o Option) isSwitch() bool {
	return slices.ContainsFunc(config.Table, func(s *config.Spec) bool { return s.Name == o.Name && s.Placeholder == "" })
}

// showAt returns the option that shows a host path at a path of the box.
func showAt(real, target string) Option {
	if real != target {
		real += ":" + target
	}
	return Option{config.RO.Name, real}
}

// each yields every value that the layers give an option, with its layer.
func each[T comparable](layers config.Layers, option *config.Option[T]) iter.Seq2[*config.Layer, T] {
	return func(yield func(*config.Layer, T) bool) {
		for _, l := range layers {
			for _, value := range option.In(l) {
				if !yield(l, value) {
					return
				}
			}
		}
	}
}

// isFlag reports whether the command line turns a switch on.
func isFlag(layers config.Layers, option *config.Option[bool]) bool {
	return slices.ContainsFunc(layers, func(l *config.Layer) bool { return l.Flags && !l.Grants && option.Last(config.Layers{l}).Value })
}
