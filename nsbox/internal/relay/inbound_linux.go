package relay

import (
	"errors"
	"net"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"
)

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
	local := c.LocalAddr().(*net.TCPAddr).AddrPort().Addr()
	target := targets[max(0, slices.IndexFunc(targets, func(at netip.AddrPort) bool { return at.Addr() == local }))]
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
