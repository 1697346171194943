package plan

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
)

const byGrant = "nsbox allow"

// addSavedGrants puts the project's saved grants before the preset, the variables and the
// flags, so that those of one run still win.
func (in *Inputs) addSavedGrants() error {
	if in.Project.Path == "" {
		return nil
	}
	saved, err := config.LoadGrants(in.State, in.Project.Path)
	in.Layers = slices.DeleteFunc(slices.Clone(in.Layers), func(l *config.Layer) bool { return l.Grants })
	if saved != nil {
		afterFiles := slices.IndexFunc(in.Layers, func(l *config.Layer) bool { return l.File == nil || l.Preset != "" })
		in.Layers = slices.Insert(in.Layers, afterFiles, saved)
	}
	return err
}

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
	if switchOn(o.Name) != "" {
		return strings.TrimSuffix("--"+o.Name+"="+o.Value, "=true")
	}
	return "--" + o.Name + " " + hostpath.Quote(config.Shown(o.Name, o.Value))
}

// Widening is what a grant adds to a box that is running.
type Widening struct {
	Plan  *Plan // the box with the grant
	Grant *config.Layer

	Options  []Option    // the grant, with paths that mean the same from any folder
	Added    layout.Tree // to mount, in order
	Writable []string    // real paths that the box could not write before
	Notes    []hint.Message
}

// Widen plans a grant, whose relative paths start at dir.
//
// It makes the whole plan again, with and without the grant, so a granted path
// meets every rule of a start. The difference is the grant's own doing, whatever
// else has changed on the host since the start. No config file is read again.
func (p *Plan) Widen(dir string, options []Option) (*Widening, error) {
	settings := config.Settings{}
	for _, option := range options {
		if err := settings.Set(option.Name, option.Value, byGrant); err != nil {
			return nil, err
		}
	}
	grant, err := config.GrantLayer(settings, dir)
	if err != nil {
		return nil, err
	}
	if p.Spec.Network.Mode == nsbox.NetNone && slices.ContainsFunc(options, Option.OpensNetwork) {
		return nil, hint.Errorf("the box has no network, by %s", config.Net.Last(p.Layers).Origin).Hint("start it with --net public")
	}
	// With the host's network a plan does not look at hosts, but they may be saved.
	if _, err := allowlist.ParseHosts(config.AllowHost.In(grant)); err != nil {
		return nil, err
	}
	after, err := p.again(grant)
	if err != nil {
		return nil, err
	}
	before, err := p.again()
	if err != nil {
		return nil, err
	}

	if err := before.keepOutside(after); err != nil {
		return nil, err
	}

	widened := *p
	w := &Widening{Plan: &widened, Grant: grant, Writable: without(after.Writable, before.Writable)}
	for _, note := range after.Notes {
		if !slices.ContainsFunc(before.Notes, func(old hint.Message) bool { return old.Error() == note.Error() }) {
			w.Notes = append(w.Notes, note)
		}
	}
	widened.Inputs, widened.Rules = after.Inputs, after.Rules
	has, gets := &widened.Spec.Network, after.Spec.Network
	has.Allow, has.HostPorts, has.PublishAt = gets.Allow, gets.HostPorts, gets.PublishAt
	widened.Writable = slices.Concat(p.Writable, w.Writable)
	if w.Added = append(after.Tree.Since(before.Tree), after.Layout.Unmasking(p.Tree, after.Masks.revealed)...); len(w.Added) > 0 {
		widened.Masks = after.Masks
		widened.Layout, widened.Git, widened.MissingConfig = after.Layout, after.Git, after.MissingConfig
		widened.Tree = p.Tree.With(w.Added)
		widened.Spec.Mounts = widened.Tree.Mounts()
	}
	for _, option := range options {
		if option.Value, err = widened.checkGranted(grant, option); err != nil {
			return nil, err
		}
		w.Options = append(w.Options, option)
	}
	widened.granted = slices.Concat(p.granted, w.Options)
	return w, nil
}

// again plans the same inputs, and more layers, against the host as it is now.
func (p *Plan) again(more ...*config.Layer) (*Plan, error) {
	in := *p.Inputs
	in.Layers, in.resolver = slices.Concat(in.Layers, more), hostpath.NewResolver()
	return New(&in)
}

func without(all, unwanted []string) []string {
	return slices.DeleteFunc(slices.Clone(all), func(s string) bool { return slices.Contains(unwanted, s) })
}

// checkGranted refuses a grant that a stronger rule would cancel in silence. It
// returns the value as it is to be saved.
func (p *Plan) checkGranted(grant *config.Layer, option Option) (string, error) {
	switch {
	case option.Name == config.EnvFile.Name:
		return p.Absolute(option.Value, grant.Dir)
	case option.Name == config.Reveal.Name && isRelative(option.Value):
		return filepath.Join(hostpath.QuoteGlob(grant.Dir), option.Value), nil
	case !option.IsPath():
		return option.Value, nil
	}
	spec := config.RO
	if option.Name == config.RW.Name {
		spec = config.RW
	}
	list, err := (&planner{Plan: p}).hostMount(grant, spec, option.Value)
	if err != nil {
		return "", err
	} else if list == nil {
		return "", hint.Errorf("nothing is at %q", option.Value[1:]).Hint("check the path")
	}
	m := list[0]
	if err := overruled(m, p.Tree.Lookup(m.Target).Entry); err != nil {
		return "", err
	}
	switch {
	case len(list) > 1: // the user's spelling has links, which the box gets too
		path, _ := cutOptional(option.Value, grant.Dir)
		return p.Absolute(path, grant.Dir)
	case m.Target != m.Source:
		return m.Source + ":" + m.Target, nil
	}
	return m.Source, nil
}

func overruled(wanted mounts.Mount, got *layout.Entry) error {
	switch {
	case got == nil:
	case got.Origin.Kind == layout.Secrets:
		return hint.Errorf("%q stays masked", wanted.Target).Hint("use --reveal %s", hostpath.Quote(hostpath.QuoteGlob(wanted.Source)))
	case got.Kind == mounts.KindHidden:
		return hint.Errorf("%q stays hidden (%s)", wanted.Target, got.Origin).Hint("start the box without that rule, or copy out what it needs")
	case wanted.Writable && !got.Writable:
		return hint.Errorf("%q stays read-only (%s)", wanted.Target, got.Origin).Hint("see: nsbox why %s", hostpath.Quote(wanted.Target))
	case !wanted.Writable && got.Writable:
		return hint.Errorf("%q stays writable (%s)", wanted.Target, got.Origin).Hint("start the box without that rule")
	}
	return nil
}

// Grants reports whether the box has all that an option would give it.
func (p *Plan) Grants(o Option) bool {
	if o.Name != config.AllowHost.Name {
		return slices.Contains(p.granted, o) || slices.Contains(p.Masks.settled, o) ||
			slices.ContainsFunc(p.Rules, func(rule Rule) bool { return rule.Name == o.Name && rule.Value == o.Value })
	}
	allowed, _ := allowlist.ParseHosts(p.Spec.Network.Allow) // the plan has checked them
	wanted, err := allowlist.ParseHosts([]string{o.Value})
	if err != nil {
		return false
	}
	return !slices.ContainsFunc(wanted.Ports(wanted[0].Host), func(port int) bool {
		_, ok := allowed.Match(wanted[0].Host, port)
		return !ok
	})
}
