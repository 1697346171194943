package session

import (
	"cmp"
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/requests"
)

// maxProblems bounds the problems of each kind that the exit names. The record has the rest.
const maxProblems = 50

// network turns what happens on the box's network into events and requests.
type network struct {
	live    *liveBox
	missing *missingKeys

	mu        sync.Mutex
	published map[nsbox.PortMap]bool
	problems  []nsbox.NetEvent // each refusal, failure, limit and taken port, once
	unlisted  int              // refusals past maxProblems
}

func newNetwork(live *liveBox, spec *nsbox.Spec, missing *missingKeys) *network {
	n := &network{live: live, missing: missing, published: map[nsbox.PortMap]bool{}}
	spec.Network.OnEvent = n.onEvent
	return n
}

func (n *network) onEvent(e nsbox.NetEvent) {
	ctx, at := context.Background(), address(e)
	for _, solved := range n.dropSolved(e) {
		n.live.inbox.withdraw(ctx, func(r requests.Request) bool { return r.ID == requestFor(solved).ID })
	}
	switch e.Kind {
	case nsbox.NetConnected:
		n.live.log.Add(event.Event{Kind: event.Connected, Subject: at})
	case nsbox.NetPublished, nsbox.NetWithdrawn:
		n.notePort(e)
	case nsbox.NetPortTaken:
		// This cannot wait for the exit, since the user's browser would reach another server.
		if n.addProblem(e) {
			n.live.log.Say(hint.Errorf("port %d of the box cannot appear on the host: %s", e.Port, e.Reason).
				Hint("%s", n.hintToMove(nsbox.PortMap{Host: cmp.Or(e.HostPort, e.Port), Box: e.Port})))
		}
	case nsbox.NetLimit:
		n.addProblem(e)
		n.live.log.Add(event.Event{Kind: event.Limit, Text: problemText(e)})
	case nsbox.NetReduced:
		n.live.log.Add(event.Event{Kind: event.Limit, Text: e.Reason})
	case nsbox.NetFailed:
		if n.isWorthNaming(e) {
			n.addProblem(e)
		}
		n.live.log.Add(event.Event{Kind: event.Failed, Subject: at, Text: problemText(e)})
	case nsbox.NetRefused:
		refusal := event.Event{Kind: event.Refused, Subject: at, Text: problemText(e), Expected: n.isExpected(e)}
		worthTelling := !refusal.Expected
		if worthTelling && e.Rule != "" {
			r := requestFor(e)
			refusal.Request, refusal.Grant = r.ID, eventOption(optionOf(r))
			worthTelling = n.live.inbox.add(ctx, r)
		}
		if worthTelling {
			n.addProblem(e)
		}
		n.live.log.Add(refusal)
	}
}

func (n *network) isPublic() bool { return n.live.plan().Spec.Network.Mode == nsbox.NetPublic }

// isWorthNaming reports whether the exit should name a failure. Servers on the internet
// fail all the time, and the program in the box has seen the error. But it cannot see that
// nsbox itself or the user's proxy was the cause. For a proxy, one example is enough.
func (n *network) isWorthNaming(e nsbox.NetEvent) bool {
	if !n.isPublic() || e.Host == "" || e.Host == "localhost" {
		return true
	}
	n.mu.Lock()
	named := slices.ContainsFunc(n.problems, func(old nsbox.NetEvent) bool { return old.ByProxy })
	n.mu.Unlock()
	return e.ByProxy && !named && !n.isExpected(e)
}

// isExpected reports whether e needs no request: it refuses a host that the profile says the agent does
// without, and that no command in the box names. Or it refuses an SSH alias, which gets the hint for --ssh.
func (n *network) isExpected(e nsbox.NetEvent) bool {
	hosts, _ := allowlist.ParseHosts(n.live.plan().Profile.QuietHosts) // loading the profile has checked them
	_, listed := hosts.Match(e.Host, e.Port)
	return listed && !e.Named || e.Rule != "" && n.missing.isAlias(e.Host)
}

// addProblem reports whether e is new. Each kind has its own share, so that a flood of one cannot crowd out the others.
func (n *network) addProblem(e nsbox.NetEvent) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	alike := slices.DeleteFunc(slices.Clone(n.problems), func(old nsbox.NetEvent) bool { return old.Kind != e.Kind })
	switch {
	case slices.ContainsFunc(alike, func(old nsbox.NetEvent) bool { return sameProblem(old, e) }):
	case len(alike) < maxProblems:
		n.problems = append(n.problems, e)
		return true
	case e.Kind == nsbox.NetRefused:
		n.unlisted++
	}
	return false
}

// dropSolved forgets the problems that e shows to be over, and returns the refusals among them.
func (n *network) dropSolved(e nsbox.NetEvent) (refusals []nsbox.NetEvent) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.problems = slices.DeleteFunc(n.problems, func(old nsbox.NetEvent) bool {
		solved := solves(e, old)
		if solved && old.Kind == nsbox.NetRefused {
			refusals = append(refusals, old)
		}
		return solved
	})
	return refusals
}

// solves reports whether e shows that an older problem is over.
func solves(e, old nsbox.NetEvent) bool {
	allowable := old.Kind == nsbox.NetRefused && old.Rule != ""
	switch e.Kind {
	case nsbox.NetPublished, nsbox.NetPortTaken: // a client was waiting for the box's own server
		return allowable && old.Host == "localhost" && old.Port == e.Port
	case nsbox.NetConnected: // the server has come up, or the user has allowed it
		if allowable {
			return old.Host == e.Host && (old.Port == e.Port || old.Rule == allowlist.HostEntry(e.Host, e.Port))
		}
		return old.Kind == nsbox.NetFailed && old.Host == e.Host && old.Port == e.Port
	}
	return false
}

func sameProblem(a, b nsbox.NetEvent) bool {
	switch a.Kind {
	case nsbox.NetLimit:
		return a.Reason == b.Reason
	case nsbox.NetFailed:
		return a.Host == b.Host && a.Port == b.Port
	}
	return a == b || a.Rule != "" && a.Rule == b.Rule
}

// report names, at exit, the problems that are left.
func (n *network) report(context.Context) {
	p, log := n.live.plan(), n.live.log
	answers := sync.OnceValue(n.live.inbox.answers)
	var refused, options []string
	for _, e := range n.problems {
		switch {
		case e.Kind == nsbox.NetPortTaken, e.Kind == nsbox.NetRefused && n.isExpected(e):
		case e.Kind == nsbox.NetFailed && e.Host == "" && e.Port == 0: // such as bytes that were not delivered
			log.SayAtExit(errors.New(problemText(e)))
		case e.Kind != nsbox.NetRefused || e.Rule == "":
			log.SayIfRoom(errors.New(problemText(e)))
		case !p.Grants(grantFor(e)) && answers()(requestFor(e).ID) != requests.Denied:
			refused, options = append(refused, address(e)), append(options, grantFor(e).String())
		}
	}
	if n.unlisted > 0 {
		log.SayIfRoom(hint.Errorf("%d more refusals are not listed", n.unlisted).Hint("see %s", hostpath.Quote(event.Path(p.State, p.BoxID))))
	}
	if n.isPublic() && slices.ContainsFunc(options, func(o string) bool { return strings.HasPrefix(o, "--"+config.AllowHost.Name) }) {
		options = slices.Insert(options, 0, "--net public") // or the box would lose the internet
	}
	if len(refused) > 0 {
		log.SayIfRoom(hint.Errorf("refused %s", strings.Join(refused, ", ")).Hint("allow what you trust: %s", strings.Join(options, " ")))
	}
}

func problemText(e nsbox.NetEvent) string {
	switch {
	case e.Kind == nsbox.NetLimit:
		return "the network refused the box: " + e.Reason
	case e.Kind == nsbox.NetFailed && e.Host == "" && e.Port == 0:
		return e.Reason
	case e.Kind == nsbox.NetFailed:
		return "cannot reach " + address(e) + ": " + e.Reason
	case e.Rule == "":
		return "refused " + address(e) + ": " + e.Reason
	}
	return "refused " + address(e)
}

// grantFor returns the option that would allow what e refused.
func grantFor(e nsbox.NetEvent) plan.Option {
	if e.Host == "localhost" {
		return plan.Option{Name: config.HostPort.Name, Value: strconv.Itoa(e.Port)}
	}
	return plan.Option{Name: config.AllowHost.Name, Value: e.Rule}
}

func requestFor(e nsbox.NetEvent) requests.Request {
	grant := grantFor(e)
	return requests.ForOption(grant.Name, grant.Value, problemText(e))
}

// address returns HOST, HOST:PORT or :PORT.
func address(e nsbox.NetEvent) string {
	if e.Port == 0 && e.Host != "" {
		return e.Host
	}
	return net.JoinHostPort(e.Host, strconv.Itoa(e.Port))
}
