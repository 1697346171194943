// Package relay is the only way in and out of a box whose network namespace
// has nothing but loopback. It runs in the supervisor, on sockets that were
// made inside that namespace.
//
// The resolver answers an allowed name with a virtual address on the box's
// loopback. A listener there accepts the box's connections, and the relay
// checks the site that they ask for, dials the real host and copies the bytes.
// A box with the public internet gets real addresses, and nftables brings its
// connections to all of them to one listener.
// In the other direction the relay publishes the box's listeners on the host.
package relay

import "sync"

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

// maxRefusals bounds the memory of what has been reported.
const maxRefusals = 1024

// reporter passes events on one at a time, and each refusal and limit once.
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
		if r.seen == nil {
			r.seen = map[Event]bool{}
		}
		r.seen[e] = true
	}
	r.onEvent(e)
}
