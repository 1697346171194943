package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/control"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/requests"
	"github.com/nsbox/nsbox/session/internal/state"
)

// Allow widens the box at once. The request's Args are hosts, and its Options are any
// that widen a box. With save, the project's later boxes get the same, and no box needs
// to be running. Only paths, masked files, hosts and ports reach a box that has started,
// so the other options need save.
func (b Running) Allow(ctx context.Context, save bool) error {
	options := slices.DeleteFunc(b.Request.wish().Options, func(o plan.Option) bool { return o.Name == config.Fork.Name })
	for _, host := range b.Request.Args {
		options = append(options, plan.Option{Name: config.AllowHost.Name, Value: host})
	}
	later := slices.DeleteFunc(slices.Clone(options), func(o plan.Option) bool { return !o.NeedsRestart() })
	if len(later) > 0 && !save {
		return hint.Errorf("a box gets --%s only at its start", later[0].Name).Hint("start it again with --%s, or add --save to grant that to the project's later boxes", later[0].Name)
	}
	dir := b.Request.host().Dir
	box, err := b.find()
	switch {
	case errors.Is(err, errNoBox) && save:
		widening, err := b.check("", dir, options)
		if err != nil {
			return err
		}
		return b.save(ctx, widening)
	case errors.Is(err, errNoBox):
		return hint.Of(err).Hint("name another with --box ID, or add --save to grant this to the project's later boxes")
	case err != nil:
		return err
	case len(later) == 0:
		return b.send(ctx, box, dir, options, save)
	}
	widening, err := b.check(box.Project, dir, later)
	if now := slices.DeleteFunc(options, plan.Option.NeedsRestart); err == nil && len(now) > 0 {
		err = b.send(ctx, box, dir, now, save)
	}
	if err != nil {
		return err
	}
	b.Request.notify(fmt.Errorf("box %s does not get %v until you start it again", box.ID, later[0]))
	return b.save(ctx, widening)
}

// deliver gives an option to each of the running boxes. A relative path in it starts at the box's project.
func (b Running) deliver(ctx context.Context, running []boxes.Box, option plan.Option) (err error) {
	for _, box := range running {
		if failure := b.send(ctx, box, box.Project, []plan.Option{option}, false); !errors.Is(failure, control.ErrEnded) {
			err = cmp.Or(err, failure)
		}
	}
	return err
}

// send gives options to one box. Relative paths in them start at dir.
func (b Running) send(ctx context.Context, box boxes.Box, dir string, options []plan.Option, save bool) error {
	client, err := control.Connect(ctx, box)
	if errors.Is(err, control.ErrSuspended) {
		if err = b.queue(ctx, box, dir, options, save); err != nil || control.CheckAwake(box) != nil {
			return err
		}
		// The box has resumed meanwhile, perhaps before the grant was queued. Granting twice does no harm.
		client, err = control.Connect(ctx, box)
	}
	if err != nil {
		return err
	}
	defer client.Close()
	grant := control.Grant{Dir: control.Text(dir), Save: save}
	for _, option := range options {
		grant.Options = append(grant.Options, *eventOption(option))
	}
	notices, err := control.Allow.Call(ctx, client, grant)
	for _, notice := range notices {
		b.Request.notify(hint.Message{Cause: errors.New(string(notice.Text)), Fix: string(notice.Fix)})
	}
	return err
}

// queue leaves a grant in the record of a suspended box, whose supervisor cannot take a call.
func (b Running) queue(ctx context.Context, box boxes.Box, dir string, options []plan.Option, save bool) error {
	widening, err := b.check(box.Project, dir, options)
	if err != nil {
		return err
	}
	for _, option := range widening.Options {
		if err := event.Append(widening.Plan.State, box.ID, event.Event{Kind: event.Queued, Grant: eventOption(option)}); err != nil {
			return err
		}
		b.Request.notify(fmt.Errorf("box %s is suspended, and gets %v when it goes on", box.ID, option))
	}
	if !save {
		return nil
	}
	return b.save(ctx, widening)
}

// check applies the checks of a start to a grant, and changes nothing. An empty project means that of the request.
func (b Running) check(project, dir string, options []plan.Option) (*plan.Widening, error) {
	request := b.Request
	// The config may turn the network off, but other runs can turn it on. So the grant is checked as for one of those.
	request.Project, request.Args, request.Options = cmp.Or(project, request.Project), nil, []Option{{config.Net.Name, config.NetAllow}}
	p, err := request.plan()
	if err != nil {
		return nil, err
	}
	return p.Widen(dir, options)
}

func (b Running) save(ctx context.Context, widening *plan.Widening) error {
	if err := state.Make(widening.Plan.State); err != nil {
		return err
	}
	saved, err := saveGrant(ctx, widening)
	b.Request.notify(saved)
	return err
}

// saveGrant saves a grant for the project's later boxes. It returns a notice that says where.
func saveGrant(ctx context.Context, w *plan.Widening) (notice, err error) {
	p := w.Plan
	if p.Project.Path == "" {
		return nil, errors.New("the box has no project to save the grant for")
	}
	for _, option := range w.Options {
		if err := p.RequestStore().Answer(ctx, requests.ForOption(option.Name, option.Value, ""), true); err != nil {
			return nil, err
		}
	}
	return errors.New("saved for the project's later boxes, in " + config.GrantsPath(p.State, p.Project.Path)), nil
}
