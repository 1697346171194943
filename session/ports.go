package session

import (
	"cmp"
	"maps"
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
