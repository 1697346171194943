package plan

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/mounts/secret"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/follow"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/requests"
)

// RequestStore returns the project's requests.
func (in *Inputs) RequestStore() requests.Store {
	return requests.Store{StateDir: in.State, Project: in.Project.Path}
}

// ask returns the user's answer to a request, and lists the request in the plan if
// there is none yet. The step that asks widens the box only for [requests.Allowed].
func (p *planner) ask(r requests.Request) requests.State {
	state := p.answerTo(r)
	if state == requests.Waiting && !slices.ContainsFunc(p.Requests, func(other requests.Request) bool { return other.ID == r.ID }) {
		r.Credential = r.Credential || !p.isHarmless(r)
		p.Requests = append(p.Requests, r)
	}
	return state
}

// isHarmless reports whether a yes is known to give the box no credential.
func (p *planner) isHarmless(r requests.Request) bool {
	switch r.Option {
	case config.AllowHost.Name, config.HostPort.Name, config.Nested.Name:
		return true
	case config.Env.Name: // a pattern has no value, and also passes what is exported later
		at := slices.IndexFunc(p.Host.Env, func(entry string) bool { return strings.HasPrefix(entry, r.Value+"=") })
		return at >= 0 && secret.HarmlessVariable(r.Value, p.Host.Env[at][len(r.Value)+1:])
	case config.RO.Name:
		path, _, _ := strings.Cut(r.Value, ":")
		return filepath.IsAbs(path) && p.tools != nil && !p.tools.HoldsCredentials(p.Real(path)) && follow.IsPlainText(p.Real(path))
	}
	return false
}

// answerTo is [planner.ask] for a request that may turn out not to be needed.
func (p *planner) answerTo(r requests.Request) requests.State {
	if p.answers == nil {
		all, err := p.RequestStore().All()
		if p.answers = append([]requests.Request{}, all...); err != nil {
			p.note(hint.Of(err)) // without its answers, the box is only narrower
		}
	}
	same := func(other requests.Request) bool { return other.ID == r.ID }
	if at := slices.IndexFunc(p.answers, same); at >= 0 && p.answers[at].State != requests.Waiting {
		return p.answers[at].State
	}
	// An agent with its own home path gets a folder at another place, and so by another request.
	if r.Kind == requests.Path && slices.ContainsFunc(p.answers, func(old requests.Request) bool {
		return old.Everywhere && old.State == requests.Denied && old.Option == r.Option && old.Subject == r.Subject
	}) {
		return requests.Denied
	}
	return requests.Waiting
}

// WithAnswers plans again, after the user has answered requests and before the box starts.
func (p *Plan) WithAnswers() (*Plan, error) {
	in := *p.Inputs
	in.resolver = hostpath.NewResolver()
	if err := in.addSavedGrants(); err != nil {
		return nil, err
	}
	return New(&in)
}
