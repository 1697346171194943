package plan

import (
	"path/filepath"
	"slices"
	"time"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/repo"
)

// Widening is a change to the plan of a running box. Such a box cannot lose a mount, so each change adds some.
type Widening struct {
	Plan  *Plan // the box after the change
	Grant *config.Layer

	Options  []Option    // the grant, with paths that mean the same from any folder
	Added    layout.Tree // to mount, in order
	Writable []string    // real paths that the box could not write before
	Notes    []hint.Message
}

// mounting returns the change that adds entries to a tree, in a copy of the plan.
func (p *Plan) mounting(tree, added layout.Tree) *Widening {
	changed := *p
	changed.Tree = tree.With(added)
	changed.Spec.Mounts = changed.Tree.Mounts()
	return &Widening{Plan: &changed, Added: added}
}

// planAgain plans the same inputs with other layers, against the host as it is now. No config file is read again.
func planAgain(in Inputs, layers config.Layers) (*Plan, error) {
	in.Layers, in.resolver = layers, hostpath.NewResolver()
	return New(&in)
}

// WithAnswers plans again, after the user has answered requests and before the box starts.
func (p *Plan) WithAnswers() (*Plan, error) {
	layers, err := withSavedGrants(p.Layers, p.State, p.Project.Path)
	if err != nil {
		return nil, err
	}
	after, err := planAgain(*p.Inputs, layers)
	if err != nil {
		return nil, err
	}
	return after, checkOutside(p, after)
}

// Widen plans a grant, whose relative paths start at dir.
//
// It makes the whole plan again, with and without the grant, so a granted path
// meets every rule of a start. The difference is the grant's own doing, whatever
// else has changed on the host since the start.
func (p *Plan) Widen(dir string, options []Option) (*Widening, error) {
	given := config.Settings{}
	for _, option := range options {
		if err := given.Set(option.Name, option.Value, "nsbox allow"); err != nil {
			return nil, err
		}
	}
	grant, err := config.GrantLayer(given, dir)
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
	after, err := planAgain(*p.Inputs, append(slices.Clip(p.Layers), grant))
	if err != nil {
		return nil, err
	}
	before, err := planAgain(*p.Inputs, p.Layers)
	if err != nil {
		return nil, err
	}
	if err := checkOutside(before, after); err != nil {
		return nil, err
	}

	w := p.mounting(p.Tree, append(after.Tree.Since(before.Tree), after.Layout.Unmasking(p.Tree, after.Masks.revealed)...))
	w.Grant = grant
	w.Writable = slices.DeleteFunc(after.Writable, func(dir string) bool { return slices.Contains(before.Writable, dir) })
	w.Notes = slices.DeleteFunc(after.Notes, func(note hint.Message) bool {
		return slices.ContainsFunc(before.Notes, func(old hint.Message) bool { return old.Error() == note.Error() })
	})
	widened := w.Plan
	widened.Inputs, widened.Rules, widened.Writable = after.Inputs, after.Rules, slices.Concat(p.Writable, w.Writable)
	has, gets := &widened.Spec.Network, after.Spec.Network
	has.Allow, has.HostPorts, has.PublishAt = gets.Allow, gets.HostPorts, gets.PublishAt
	if len(w.Added) > 0 {
		widened.Masks, widened.Layout, widened.Git, widened.MissingConfig = after.Masks, after.Layout, after.Git, after.MissingConfig
	}
	for _, option := range options {
		if option.Value, err = checkGranted(widened, grant, option); err != nil {
			return nil, err
		}
		w.Options = append(w.Options, option)
	}
	widened.granted = slices.Concat(p.granted, w.Options)
	return w, nil
}

// checkOutside refuses a wider plan whose box can write what the services run or obey outside.
func checkOutside(before, after *Plan) error {
	if len(before.SSH) == 0 && before.Signer == nil && before.Clipboard == nil && before.Notify == "" {
		return nil
	}
	for _, obeyed := range slices.Concat(before.lookups.obeyed, filepath.SplitList(before.Host.Getenv("PATH"))) {
		if after.boxControls(obeyed) && !before.boxControls(obeyed) {
			return hint.Errorf("--ssh, --sign, --clipboard or --notify can run or obey %q outside this box", obeyed).
				Hint("grant a folder without it, or start a box without those options")
		}
	}
	return nil
}

// checkGranted refuses a grant that a stronger rule of the widened plan would cancel in silence. It
// returns the value as it is to be saved.
func checkGranted(p *Plan, grant *config.Layer, option Option) (string, error) {
	spec := config.RO
	switch {
	case option.Name == config.EnvFile.Name:
		return p.Absolute(option.Value, grant.Dir)
	case option.Name == config.Reveal.Name && isRelative(option.Value):
		return filepath.Join(hostpath.QuoteGlob(grant.Dir), option.Value), nil
	case option.Name == config.RW.Name:
		spec = config.RW
	case !option.IsPath():
		return option.Value, nil
	}
	named, err := resolvePath(p.Inputs, p.BoxHome, grant, spec, option.Value)
	if err != nil {
		return "", err
	} else if named == nil {
		return "", hint.Errorf("nothing is at %q", option.Value[1:]).Hint("check the path")
	}
	if err := overruled(named.Mount, p.Tree.Lookup(named.Target).Entry); err != nil {
		return "", err
	}
	if len(named.links) > 0 { // the user's spelling has links, which the box gets too
		spelled, _ := cutOptional(option.Value, grant.Dir)
		return p.Absolute(spelled, grant.Dir)
	}
	return showAt(named.Source, named.Target).Value, nil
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

// MaskNew plans masks for the env files that have appeared, or gained a secret, since the start.
// For spare, see [masks.Search].
func (p *Plan) MaskNew(spare func(changed time.Time) bool) (*Widening, error) {
	now, err := findMasks(p.Inputs, &p.Layout.View, p.Masks.folders, p.Masks.hidden, spare)
	if err != nil {
		return nil, err
	}
	topmost := map[string]mounts.Mount{}
	for _, e := range p.Tree {
		topmost[e.Target] = e.Mount
	}
	isMounted := func(e layout.Entry) bool { // a mask has gone with its folder, if that was made anew
		return topmost[e.Target] == e.Mount && now.inFolder[e.Target] == p.Masks.inFolder[e.Target]
	}
	w := p.mounting(p.Tree, slices.DeleteFunc(slices.Clone(now.entries), isMounted))
	w.Plan.Masks = now
	return w, nil
}

// GuardNew plans the protection that a start would give to the checkouts that git has now.
// Gone picks the entries whose mounts have gone with their files.
func (p *Plan) GuardNew(git *repo.Plan, gone func(layout.Entry) bool) (*Widening, error) {
	had, l := slices.DeleteFunc(slices.Clone(p.Tree), gone), p.Layout.Without(gone)
	protectGit(l, git, config.Git.Last(p.Layers).Value)
	tree, err := l.Arrange()
	if err != nil {
		return nil, err
	}
	added := slices.DeleteFunc(tree.Since(had), func(e layout.Entry) bool {
		// The mount on a submodule that was not initialised guards what comes there later.
		around := had.Deciding(e.Target)
		isGuarded := around != nil && around.Origin.Kind == layout.Guarded
		return isGuarded || e.Origin.Kind != layout.Guarded && e.Origin.Kind != layout.Repository
	})
	// What was masked or hidden beneath a new mount has to be so again.
	for _, e := range had {
		if slices.ContainsFunc(added, func(over layout.Entry) bool {
			return over.Origin.Kind == layout.Guarded && over.Kind == mounts.KindBind && hostpath.Within(over.Target, e.Target)
		}) {
			added = append(added, e)
		}
	}
	w := p.mounting(had, added)
	w.Plan.Git, w.Plan.Layout = git, l
	return w, nil
}

// CanWrite reports whether the box could change what the host has at a real path.
func (p *Plan) CanWrite(real string) bool {
	return slices.ContainsFunc(p.Layout.Places(real), func(target string) bool {
		e := p.Tree.Deciding(target)
		return e != nil && e.Kind == mounts.KindBind && e.Writable
	})
}

// MakeReadOnly narrows the plan by some real paths that the snapshot lacks, and adds their mounts.
// The plan must let the box write each of them so far, or their mounts could uncover what is hidden.
func (w *Widening) MakeReadOnly(paths []string) error {
	in, l := *w.Plan.Inputs, w.Plan.Layout.Without(func(layout.Entry) bool { return false })
	in.unrecorded = slices.Concat(in.unrecorded, paths)
	before, err := l.Arrange()
	if err != nil {
		return err
	}
	protectUnrecorded(l, in.unrecorded)
	after, err := l.Arrange()
	if err != nil {
		return err
	}
	narrowed := w.Plan.mounting(w.Plan.Tree, after.Since(before))
	narrowed.Plan.Inputs, narrowed.Plan.Layout = &in, l
	w.Plan, w.Added = narrowed.Plan, w.Added.With(narrowed.Added)
	return nil
}

// protectUnrecorded is part of every plan, so that no later grant opens those paths again.
func protectUnrecorded(l *layout.Layout, paths []string) {
	for _, real := range paths {
		l.MakeReadOnly(layout.By("the snapshot does not hold it"), real)
	}
}
