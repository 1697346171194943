package session

import (
	"os"
	"slices"

	"golang.org/x/term"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/caller"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/guest"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/requests"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// host returns the facts about the host and the caller from which a plan is made.
func (r *Request) host() plan.Host {
	host := caller.Host(r.Dir, r.Env)
	// A trace runs the calling program in the box, so it needs that even if it is not nsbox.
	host.Embedded = !r.ownsProcess() && !slices.Contains(r.Args, guest.Program)
	for fd, inherited := range [...]bool{r.Stdin == nil, r.Stdout == nil, r.Stderr == nil} {
		if inherited && term.IsTerminal(fd) {
			host.Terminal, _ = os.Readlink(safefs.ProcPath(fd))
			break
		}
	}
	return host
}

// wish returns the part of the request that decides the policy.
func (r *Request) wish() plan.Request {
	wish := plan.Request{Profile: r.Profile, Agent: r.Agent, Args: r.Args, Project: r.Project}
	for _, option := range r.Options {
		wish.Options = append(wish.Options, plan.Option(option))
	}
	return wish
}

func (r *Request) plan() (*plan.Plan, error) { return plan.For(r.host(), r.wish()) }

// ownsProcess reports whether the process exists only to run this session, which may then take over its signals.
func (r *Request) ownsProcess() bool { return r.Stdin == nil && r.Stdout == nil && r.Stderr == nil }

// notify tells the user of each message that is not nil.
func (r *Request) notify(messages ...error) {
	for _, message := range messages {
		if message != nil && r.OnNotice != nil {
			r.OnNotice(hint.Of(message))
		}
		if message != nil && r.Notify != nil {
			r.Notify(hint.Text(message))
		}
	}
}

// newLog returns a session's log, which passes events and notices to the request's callbacks.
func (r *Request) newLog() *event.Log {
	listen := func(e event.Event) {
		if r.OnEvent != nil {
			r.OnEvent(publicEvent(e))
		}
	}
	return event.NewLog(listen, func(e event.Event) { r.notify(e.Message()) })
}

// asker returns Ask for the internal form of requests, or nil if Ask is nil.
func (r *Request) asker() func([]requests.Request) ([]bool, error) {
	if r.Ask == nil {
		return nil
	}
	return func(list []requests.Request) ([]bool, error) { return r.Ask(publicRequests(list)) }
}

func publicRequests(list []requests.Request) []AccessRequest {
	public := make([]AccessRequest, len(list))
	for i, r := range list {
		public[i] = AccessRequest{r.ID, string(r.Kind), r.Subject, string(r.State), r.Text, r.Detail, r.Option, r.Everywhere, r.Credential, r.IsChange()}
	}
	return public
}
