package session

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/control"
	"github.com/nsbox/nsbox/session/internal/guest"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/journal"
	"github.com/nsbox/nsbox/session/internal/plan"
)

// grants takes the user's answers one at a time, and none once the clean-up has begun.
type grants struct {
	mu     sync.Mutex
	closed bool
}

func (g *grants) close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = true
}

// granting is one request to widen the box, while it has the turn.
type granting struct {
	*run
	live    *nsbox.Box
	notices []control.Text
}

// inTurn calls work while no other grant and no clean-up is under way.
func (r *run) inTurn(ctx context.Context, work func(*granting) error) ([]control.Text, error) {
	box, err := r.box(ctx)
	if err != nil {
		return nil, err
	}
	r.grants.mu.Lock()
	defer r.grants.mu.Unlock()
	if r.grants.closed {
		return nil, errEnding
	}
	g := &granting{run: r, live: box}
	err = work(g)
	return g.notices, err
}

func (r *run) allow(call *control.Call, grant control.Grant) ([]control.Text, error) {
	var options []plan.Option
	for _, option := range grant.Options {
		options = append(options, plan.Option{Name: option.Name, Value: string(option.Value)})
	}
	return r.inTurn(call.Context, func(g *granting) error { return g.grant(call.Context, string(grant.Dir), options, grant.Save) })
}

func (r *run) answer(call *control.Call, verdict control.Verdict) ([]control.Text, error) {
	return r.inTurn(call.Context, func(g *granting) (err error) {
		isMeant := func(e journal.Event) bool { return e.Number == verdict.Number }
		waiting := r.journal.Waiting()
		at := slices.IndexFunc(waiting, isMeant)
		switch {
		case at < 0:
			return errors.New("that no longer waits for an answer")
		case !verdict.Yes:
		case waiting[at].Accept != nil:
			if err = waiting[at].Accept(); err == nil {
				headline, _, _ := strings.Cut(waiting[at].Text, "\n")
				g.record("the user has put back what was " + headline)
				g.tell(errors.New("that is put back, and counts as yours"))
			}
		default:
			err = g.grant(call.Context, "", []plan.Option{{Name: waiting[at].Option, Value: waiting[at].Value}}, verdict.Save)
		}
		if err == nil {
			r.journal.Settle(isMeant)
		}
		return err
	})
}

// grant checks all of the options before it applies any.
func (g *granting) grant(ctx context.Context, dir string, options []plan.Option, save bool) error {
	whole, err := g.current().Widen(dir, options)
	if err != nil {
		return err
	}
	// Paths come together, so that no part of a folder is writable before its --ro.
	paths := slices.DeleteFunc(slices.Clone(whole.Options), func(o plan.Option) bool { return !o.IsPath() })
	if len(paths) > 0 {
		if err := g.addPaths(ctx, paths); err != nil {
			return err
		}
	}
	for _, option := range whole.Options {
		if !option.IsPath() {
			if err := g.openNetwork(option); err != nil {
				return err
			}
		}
	}
	if save {
		saved, err := saveGrant(ctx, whole)
		g.notices = append(g.notices, saved...)
		return err
	}
	return nil
}

func (g *granting) openNetwork(option plan.Option) error {
	if g.Spec.Network.Mode == nsbox.NetHost {
		g.tell(errors.New("the box has the host's whole network, so it needs no " + grantText(option)))
		return nil
	}
	w, err := g.current().Widen("", []plan.Option{option})
	if err != nil {
		return err
	}
	switch option.Name {
	case config.AllowHost.Name:
		err = g.live.Allow(option.Value)
	case config.HostPort.Name:
		err = g.live.AddHostPort(int(config.HostPort.In(w.Grant)[0]))
	case config.Publish.Name:
		err = g.publish(nsbox.PortMap(config.Publish.In(w.Grant)[0]))
	}
	if err == nil {
		g.commit(w)
	}
	return err
}

// publish tries the host's port first. The engine would report it only later, in the box's terminal.
func (g *granting) publish(port nsbox.PortMap) error {
	isOwn := slices.ContainsFunc(g.ports.list(), func(p control.Port) bool { return p.Host == port.Host })
	if err := probePort(port.Host); err != nil && !isOwn {
		return hint.Errorf("port %d of the box cannot appear on the host: %w", port.Box, err).Hint("%s", g.hintToMove(port))
	}
	return g.live.Publish(port)
}

// commit notes a widening that the box now has.
func (g *granting) commit(w *plan.Widening) {
	had := g.current()
	g.widened.Store(w.Plan)
	// The grant holds even where the kernel cannot replace the file, and why is always current.
	if readme := w.Plan.Brief(); readme != had.Brief() {
		_ = g.live.AddMounts(mounts.File(guest.Readme, readme))
	}
	g.journal.Settle(func(e journal.Event) bool { return e.Kind == journal.Refused && g.nowAllows(e.Option, e.Value) })
	for _, option := range w.Options {
		g.record("the user has allowed " + grantText(option))
		g.notices = append(g.notices, control.Text("box "+g.BoxID+" now has "+grantText(option)))
	}
	for _, note := range w.Notes {
		g.tell(note)
	}
}

func (g *granting) record(text string) {
	g.journal.Add(journal.Event{Kind: journal.Granted, Text: text})
}

func (g *granting) tell(notices ...error) {
	for _, notice := range notices {
		g.notices = append(g.notices, control.Text(notice.Error()))
	}
}

// nowAllows reports whether the grants so far cover the option that a refusal asked for.
func (r *run) nowAllows(option, value string) bool {
	p := r.widened.Load()
	if p == nil {
		return false
	}
	if option != config.AllowHost.Name {
		return slices.ContainsFunc(p.Rules, func(rule plan.Rule) bool { return rule.Name == option && rule.Value == value })
	}
	allowed, _ := allowlist.ParseHosts(p.Spec.Network.Allow) // the plan has checked them
	wanted, err := allowlist.ParseHosts([]string{value})
	if err != nil {
		return false
	}
	return !slices.ContainsFunc(wanted.Ports(wanted[0].Host), func(port int) bool {
		_, ok := allowed.Match(wanted[0].Host, port)
		return !ok
	})
}

func grantText(o plan.Option) string { return "--" + o.Name + " " + hostpath.Quote(o.Value) }
