// Package relay is the only way in and out of a box whose network namespace
// has nothing but loopback. It runs in the supervisor, on sockets that were
// made inside that namespace.
//
// An outgoing connection passes these parts in order:
//
//   - The resolver answers the box's DNS queries.
//   - In allow mode, addresses gives each allowed name a virtual address on the box's loopback,
//     and listens there. In a public box, the interceptor brings every connection to one listener.
//   - The forwarder checks which site the connection asks for, where that matters.
//   - The dialer connects from outside the box, to an address that the policy accepts.
//   - connections copies the bytes, and ends everything when the relay closes.
//
// In the other direction, the publisher puts the box's listeners on the host's loopback.
// A keyProxy adds one of the user's keys to HTTP requests, so that the box never holds it.
package relay

import (
	"sync"

	"github.com/nsbox/nsbox/allowlist"
)

// Kind says what an event reports. The values are those of nsbox.NetEventKind.
type Kind uint8

// The kinds of event.
const (
	Refused Kind = iota
	Connected
	Failed
	Published
	Withdrawn
	PortTaken
	Limit
	Reduced
)

// Event is what nsbox.NetEvent describes.
type Event struct {
	Kind           Kind
	Host           string
	Port, HostPort int
	Rule, Reason   string
	Named, ByProxy bool
}

// maxRefusals bounds how many different refusals the reporter remembers.
const maxRefusals = 1024

// reporter passes events on one at a time. It passes each refusal and each limit only once.
type reporter struct {
	onEvent func(Event)

	mu   sync.Mutex
	seen map[Event]bool
}

func (r *reporter) report(e Event) {
	if r.onEvent == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if e.Kind == Refused && !r.seen[e] && len(r.seen) >= maxRefusals {
		e = Event{Kind: Limit, Reason: "more than 1024 different refusals; the rest are not reported"}
	}
	if e.Kind == Refused || e.Kind == Limit {
		if r.seen[e] {
			return
		}
		r.seen[e] = true
	}
	r.onEvent(e)
}

// notAllowed is the reason for refusing a host that no rule names.
const notAllowed = "not an allowed host"

// refused reports a refusal together with the rule that would allow it.
func (r *reporter) refused(host string, port int, reason string) {
	r.report(Event{Kind: Refused, Host: host, Port: port, Rule: allowlist.HostEntry(host, port), Reason: reason})
}
