package session

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/control"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/journal"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/state"
)

// Allow widens the box at once. The request's Args are hosts, and its Options may
// be allow-host, ro, rw, host-port and publish. With save, the project's later
// boxes get the same, and no box needs to be running.
func (b Running) Allow(ctx context.Context, save bool) error {
	options := slices.DeleteFunc(b.Request.wish().Options, func(o plan.Option) bool { return o.Name == config.Fork.Name })
	for _, host := range b.Request.Args {
		options = append(options, plan.Option{Name: config.AllowHost.Name, Value: host})
	}
	client, err := b.connect(ctx)
	switch {
	case errors.Is(err, errNoBox) && save:
		return b.saveOnly(ctx, options)
	case errors.Is(err, errNoBox):
		return hint.Of(err).Hint("name another with --box ID, or add --save to grant this to the project's later boxes")
	case err != nil:
		return err
	}
	defer client.Close()
	grant := control.Grant{Dir: control.Text(b.Request.host().Dir), Save: save}
	for _, option := range options {
		grant.Options = append(grant.Options, control.Option{Name: option.Name, Value: control.Text(option.Value)})
	}
	return b.tell(control.Allow.Call(ctx, client, grant))
}

// Review goes through what the box was refused and what the git guard reverted,
// and allows each for which ask says yes. After a no, it is not asked about again.
// An error of ask ends the review, and names the rest, which keep waiting.
func (b Running) Review(ctx context.Context, save bool, ask func(event, question string) (bool, error)) error {
	client, err := b.connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	status, err := control.Describe.Call(ctx, client, control.None{})
	if err != nil {
		return err
	}
	if len(status.Waiting) == 0 {
		b.Request.notify(hint.Errorf("nothing in box %s waits for an answer", client.Box.ID))
	}
	var failures error
	waiting := revertsFirst(status.Waiting)
	for i, e := range waiting {
		// One answer can settle others.
		now, err := control.Describe.Call(ctx, client, control.None{})
		if err != nil {
			return err
		}
		waits := func(e journal.Event) bool {
			return slices.ContainsFunc(now.Waiting, func(still journal.Event) bool { return still.Number == e.Number })
		}
		if !waits(e) {
			continue
		}
		yes, err := ask(e.Text, question(e))
		if err != nil {
			for _, rest := range waiting[i+1:] {
				if headline, _, _ := strings.Cut(rest.Text, "\n"); waits(rest) {
					b.Request.notify(errors.New("also waiting: " + headline))
				}
			}
			return err
		}
		if err := b.tell(control.Answer.Call(ctx, client, control.Verdict{Number: e.Number, Yes: yes, Save: save})); err != nil {
			b.Request.notify(err)
			failures = errors.New("not all of that could be allowed")
		}
	}
	return failures
}

// revertsFirst keeps a revert from hiding behind the hosts that an agent tries by itself.
func revertsFirst(events []journal.Event) []journal.Event {
	var reverts, others []journal.Event
	for _, e := range events {
		if e.Kind == journal.Reverted {
			reverts = append(reverts, e)
		} else {
			others = append(others, e)
		}
	}
	return append(reverts, others...)
}

func question(e journal.Event) string {
	if e.Kind == journal.Reverted {
		return "Put it back? Git will then act on it outside the box."
	}
	return "Allow " + grantText(plan.Option{Name: e.Option, Value: e.Value}) + "?"
}

func (b Running) tell(notices []control.Text, err error) error {
	for _, notice := range notices {
		b.Request.notify(errors.New(string(notice)))
	}
	return err
}

// saveOnly checks a grant as a start would, and saves it.
func (b Running) saveOnly(ctx context.Context, options []plan.Option) error {
	request := b.Request
	// A config that turns the network off does not rule out a grant for other runs.
	request.Args, request.Options = nil, []Option{{config.Net.Name, config.NetAllow}}
	p, err := request.plan()
	if err != nil {
		return err
	}
	widening, err := p.Widen(p.Cwd, options)
	if err != nil {
		return err
	}
	if err := state.Make(p.State); err != nil {
		return err
	}
	saved, err := saveGrant(ctx, widening)
	return b.tell(saved, err)
}

func saveGrant(ctx context.Context, w *plan.Widening) (notices []control.Text, err error) {
	p := w.Plan
	if p.Project.Path == "" {
		return nil, errors.New("the box has no project to save the grant for")
	}
	for _, option := range w.Options {
		if err := config.SaveGrant(ctx, p.State, p.Project.Path, option.Name, option.Value); err != nil {
			return nil, err
		}
	}
	return []control.Text{control.Text("saved for the project's later boxes, in " + config.GrantsPath(p.State, p.Project.Path))}, nil
}
