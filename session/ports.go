package session

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"

	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/control"
)

// ports follows which of a box's ports are on the host.
type ports struct {
	mu        sync.Mutex
	published map[control.Port]bool
}

func (p *ports) note(e nsbox.NetEvent) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch port := (control.Port{Host: cmp.Or(e.HostPort, e.Port), Box: e.Port}); e.Kind {
	case nsbox.NetPublished:
		if p.published == nil {
			p.published = map[control.Port]bool{}
		}
		p.published[port] = true
	case nsbox.NetWithdrawn:
		delete(p.published, port)
	}
}

func (p *ports) list() []control.Port {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.SortedFunc(maps.Keys(p.published), func(a, b control.Port) int { return a.Host - b.Host })
}

// hintToMove suggests the next port of the host that is free.
func (r *run) hintToMove(taken nsbox.PortMap) string {
	const lowest, tries = 1024, 100
	free := max(taken.Host+1, lowest)
	if free+tries >= 1<<16 {
		free = lowest
	}
	for last := free + tries; free < last && probePort(free) != nil; {
		free++
	}
	return "free that port, or use another: " + r.AllowCommand(fmt.Sprintf("--publish %d:%d", free, taken.Box))
}

// probePort reports why this user cannot listen on a port of the host's loopback.
func probePort(port int) error {
	probe, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	if err != nil {
		return err
	}
	return probe.Close()
}
