package relay

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/relay/netlink"
)

const (
	maxPublished = 256

	// publishInterval is how often the box's listeners are listed. The kernel
	// sends no notice of a new one.
	publishInterval = 100 * time.Millisecond
)

// publication is a port of the box on the host's loopback.
type publication struct {
	listeners []*net.TCPListener // none while the port is taken
	reported  bool               // that it is taken
	targets   atomic.Pointer[[]netip.AddrPort]
}

func (r *Relay) startPublishing() error {
	if !r.PublishAll && len(r.Publish) == 0 {
		return nil
	}
	diag, err := netlink.Open(r.socket, unix.NETLINK_SOCK_DIAG)
	if errors.Is(err, unix.EPROTONOSUPPORT) {
		r.reportUnlisted(err)
		return nil
	}
	if err != nil {
		return err
	}
	r.sending.Go(func() {
		defer diag.Close()
		ticker := time.NewTicker(publishInterval)
		defer ticker.Stop()
		published := map[int]*publication{}
		for {
			select {
			case <-r.closing.Done():
				return
			case <-ticker.C:
			}
			listening, err := diag.Listeners()
			if err != nil {
				r.reportUnlisted(err)
				return
			}
			r.updatePublished(published, r.publishable(listening))
		}
	})
	return nil
}

func (r *Relay) reportUnlisted(err error) {
	r.report(Event{Kind: Failed, Reason: "cannot list the box's ports, so none is published (is the kernel module tcp_diag missing?): " + cause(err)})
}

// publishable returns, for each port to publish, the addresses that reach it in the box.
func (r *Relay) publishable(listening []netip.AddrPort) map[int][]netip.AddrPort {
	ports := map[int][]netip.AddrPort{}
	for _, at := range listening {
		port := int(at.Port())
		_, isRelays := r.own.Load(at)
		wanted := r.PublishAll || slices.Contains(r.Publish, port)
		if isRelays || !wanted {
			continue
		}
		switch at.Addr() {
		case netip.IPv4Unspecified():
			at = netip.AddrPortFrom(loopback4(), at.Port())
		case netip.IPv6Unspecified():
			at = netip.AddrPortFrom(netip.IPv6Loopback(), at.Port())
		}
		ports[port] = append(ports[port], at)
	}
	return ports
}

func (r *Relay) updatePublished(published map[int]*publication, ports map[int][]netip.AddrPort) {
	for port, p := range published {
		if ports[port] != nil {
			continue
		}
		delete(published, port)
		if p.listeners != nil {
			closeAll(p.listeners)
			r.report(Event{Kind: Withdrawn, Port: port})
		}
	}
	for port, targets := range ports {
		p := published[port]
		if p == nil {
			if len(published) == maxPublished {
				r.report(Event{Kind: Limit, Reason: fmt.Sprintf("more than %d ports to publish", maxPublished)})
				continue
			}
			p = &publication{}
			published[port] = p
		}
		p.targets.Store(&targets)
		if p.listeners == nil {
			r.publish(p, port)
		}
	}
}

func (r *Relay) publish(p *publication, port int) {
	var err error
	if p.listeners, err = listenOnHost(port); err != nil {
		if !p.reported {
			r.report(Event{Kind: PortTaken, Port: port, Reason: cause(err)})
		}
		p.reported = true
		return
	}
	for _, l := range p.listeners {
		r.serve(l, func(c client) { r.forwardIn(c, *p.targets.Load()) })
	}
	r.report(Event{Kind: Published, Port: port})
}

// listenOnHost takes a port on both loopbacks or on neither. With only one, the
// box would get some of the connections that are meant for the host's service.
func listenOnHost(port int) (listeners []*net.TCPListener, err error) {
	for _, addr := range []netip.Addr{loopback4(), netip.IPv6Loopback()} {
		l, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(addr, uint16(port))))
		switch {
		case err == nil:
			listeners = append(listeners, l)
		case !noIPv6(addr, err):
			closeAll(listeners)
			return nil, err
		}
	}
	return listeners, nil
}

func closeAll(listeners []*net.TCPListener) {
	for _, l := range listeners {
		l.Close()
	}
}

// forwardIn relays a connection from the host to the box's listener on the same
// address, or else to any on that port.
func (r *Relay) forwardIn(c client, targets []netip.AddrPort) {
	target := targets[max(0, slices.Index(targets, c.LocalAddr().(*net.TCPAddr).AddrPort()))]
	box, err := r.dialBox(target)
	if err != nil {
		if !errors.Is(err, unix.ECONNREFUSED) && !errors.Is(err, unix.ECONNRESET) { // the listener has just closed
			r.reportFailure("", int(target.Port()), err)
		}
		reset(c.TCPConn)
		return
	}
	r.hold(box)
	defer r.release(box)
	r.join(box, c.TCPConn, func() error { return r.copy(c.TCPConn, box) }, c.sent)
}
