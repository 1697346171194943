package session

import (
	"cmp"
	"fmt"
	"maps"
	"net"
	"slices"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/event"
)

// notePort follows which of the box's ports are on the host.
func (n *network) notePort(e nsbox.NetEvent) {
	port, kind := nsbox.PortMap{Host: cmp.Or(e.HostPort, e.Port), Box: e.Port}, event.Withdrawn
	n.mu.Lock()
	defer n.mu.Unlock()
	delete(n.published, port)
	if e.Kind == nsbox.NetPublished {
		n.published[port], kind = true, event.Published
		if n.live.entry != nil {
			n.live.entry.MarkBusy()
		}
		// The address that the box's server prints leads to another server, so this cannot wait for the exit.
		if p := n.live.plan(); port.Host != port.Box && p.Fork == nil && !slices.Contains(p.Spec.Network.PublishAt, port) {
			n.live.log.SayOnce(fmt.Errorf("port %d is in use on the host, so the box's is at localhost:%d", port.Box, port.Host))
		}
	}
	n.live.log.Add(event.Event{Kind: kind, Subject: config.PortMap(port).String()})
}

func (n *network) ports() []nsbox.PortMap {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.SortedFunc(maps.Keys(n.published), func(a, b nsbox.PortMap) int { return a.Host - b.Host })
}

// publish tries the host's port first. The engine would report it only later, in the box's terminal.
func (n *network) publish(box *nsbox.Box, port nsbox.PortMap) error {
	isOwn := slices.ContainsFunc(n.ports(), func(p nsbox.PortMap) bool { return p.Host == port.Host })
	if err := probePort(port.Host); err != nil && !isOwn {
		return hint.Errorf("port %d of the box cannot appear on the host: %w", port.Box, err).Hint("%s", n.hintToMove(port))
	}
	return box.Publish(port)
}

// hintToMove suggests the next port of the host that is free.
func (n *network) hintToMove(taken nsbox.PortMap) string {
	const lowest, tries = 1024, 100
	free := max(taken.Host+1, lowest)
	if free+tries >= 1<<16 {
		free = lowest
	}
	for last := free + tries; free < last && probePort(free) != nil; {
		free++
	}
	return "free that port, or use another: " + n.live.plan().AllowCommand(fmt.Sprintf("--publish %d:%d", free, taken.Box))
}

// probePort reports why this user cannot listen on a port of the host's loopback.
func probePort(port int) error {
	probe, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
	if err != nil {
		return err
	}
	return probe.Close()
}
