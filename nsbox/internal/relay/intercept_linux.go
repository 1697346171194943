package relay

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/relay/netlink"
)

// A public box's connections all go to interceptPort, and the refused ones to
// closedPort, where nothing listens. IANA has assigned neither, and a box cannot bind them.
const interceptPort, closedPort = 4, 6

// claimTime is how long a connection to a server waits for the box's half. The kernel
// makes that at once, unless the client has given up meanwhile.
const claimTime = 2 * time.Second

// boxAddress6 is the box's own IPv6 address. It is a private one, so that clients try IPv4 first.
func boxAddress6() netip.Addr { return netip.MustParseAddr("fd6e:7362:6f78::1") }

// attempt names a connection as the box made it.
type attempt struct{ from, to netip.AddrPort }

// dialed holds the connections to servers whose other half has not been accepted yet.
type dialed struct {
	mu    sync.Mutex
	conns map[attempt]stream // nil during the dial
}

// startIntercepting brings a public box's connections to every address and port to one
// listener. Without nftables it does nothing, and the box reaches only names.
func (r *Relay) startIntercepting() error {
	if !r.Public {
		return nil
	}
	route, err := netlink.Open(r.socket, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer route.Close()
	own, wildcard := []netip.Addr{virtualPrefix().Addr()}, netip.IPv4Unspecified()
	if route.AddAddress(netip.PrefixFrom(boxAddress6(), 128)) == nil { // the kernel may have no IPv6
		own, wildcard = append(own, boxAddress6()), netip.IPv6Unspecified()
	}
	var queued bool
	if err = r.openNftables(); err == nil {
		queued, err = r.names.nftables.Intercept(own, interceptPort, closedPort)
	}
	if err != nil {
		r.report(Event{Kind: Reduced, Reason: "nftables is not available (" + cause(err) + "), so the box reaches the internet only by name, on the usual ports"})
		return nil
	}
	r.intercepts = true
	errs := []error{route.AddAddress(netip.PrefixFrom(own[0], 32))}
	for _, addr := range own {
		errs = append(errs, route.RouteAllToLoopback(addr))
	}
	if queued {
		r.startDialingFirst()
	}
	return errors.Join(append(errs, r.listenInBox(netip.AddrPortFrom(wildcard, interceptPort), r.forwardIntercepted))...)
}

// startDialingFirst holds each connection's first packet until the server has answered.
// So connect fails in the box if it fails outside, and a client goes on to the server's
// next address. Without the queue, such a connection is accepted and then reset.
func (r *Relay) startDialingFirst() {
	queue, err := netlink.OpenQueue(r.socket)
	if err != nil {
		return
	}
	r.dialed.conns = map[attempt]stream{}
	context.AfterFunc(r.closing, func() { queue.Close() })
	r.running.Go(func() {
		defer queue.Close()
		for {
			next, err := queue.Next()
			if err != nil {
				return
			}
			r.dialFirst(queue, next)
		}
	})
}

func (r *Relay) dialFirst(queue *netlink.Queue, next netlink.Attempt) {
	key := attempt{next.From, next.To}
	to := r.interceptedDestination(next.To)
	if !next.To.IsValid() || !r.isOpaque(to) {
		queue.Accept(next)
		return
	}
	if !r.dialed.begin(key) { // the kernel repeats a packet that has no answer
		queue.Drop(next)
		return
	}
	if !r.takeSlot() {
		r.dialed.end(key, nil)
		queue.Refuse(next)
		return
	}
	r.running.Go(func() {
		defer r.connections.Add(-1)
		upstream, err := r.dial(to, r.Proxies.byPort(to))
		if err != nil {
			r.dialed.end(key, nil)
			queue.Refuse(next)
			return
		}
		r.dialed.end(key, upstream)
		queue.Accept(next)
		time.AfterFunc(claimTime, func() {
			if r.dialed.claim(key, upstream) != nil {
				r.release(upstream)
			}
		})
	})
}

// begin reports whether a is new, and there is room for it.
func (d *dialed) begin(a attempt) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, known := d.conns[a]; known || len(d.conns) >= 2*maxConnections {
		return false
	}
	d.conns[a] = nil
	return true
}

// end notes what came of a dial, which is nil if it failed.
func (d *dialed) end(a attempt, conn stream) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.conns[a] = conn; conn == nil {
		delete(d.conns, a)
	}
}

// claim hands over the connection for a, or nil. If only is set, no other will do.
func (d *dialed) claim(a attempt, only stream) stream {
	d.mu.Lock()
	defer d.mu.Unlock()
	conn := d.conns[a]
	if conn == nil || only != nil && conn != only {
		return nil
	}
	delete(d.conns, a)
	return conn
}

func (r *Relay) forwardIntercepted(c client) {
	at, err := originalDestination(c.TCPConn)
	if err != nil || at.Addr().IsLoopback() || at.Addr() == virtualPrefix().Addr() || at.Addr() == boxAddress6() {
		reset(c.TCPConn) // it was meant for the box's own port
		return
	}
	from := c.RemoteAddr().(*net.TCPAddr).AddrPort()
	upstream := r.dialed.claim(attempt{netip.AddrPortFrom(from.Addr().Unmap(), from.Port()), at}, nil)
	if upstream != nil {
		r.forwardOpaque(c, upstream)
	} else {
		r.forwardPublic(c, r.interceptedDestination(at))
	}
}

func (r *Relay) interceptedDestination(at netip.AddrPort) destination {
	host := r.names.host(at.Addr())
	if host == "" {
		host = at.Addr().Unmap().String()
	}
	return r.publicDestination(host, int(at.Port()))
}

// originalDestination returns what the box connected to. Only the port was changed.
func originalDestination(conn *net.TCPConn) (netip.AddrPort, error) {
	addr := conn.LocalAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()
	level := unix.SOL_IP
	if addr.Is6() {
		level = unix.SOL_IPV6
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return netip.AddrPort{}, err
	}
	// This structure starts with room for an address of either family, and both have the port in one place.
	var info *unix.IPv6MTUInfo
	controlErr := raw.Control(func(fd uintptr) { info, err = unix.GetsockoptIPv6MTUInfo(int(fd), level, unix.SO_ORIGINAL_DST) })
	if err = errors.Join(controlErr, err); err != nil {
		return netip.AddrPort{}, err
	}
	return netip.AddrPortFrom(addr, binary.BigEndian.Uint16(binary.NativeEndian.AppendUint16(nil, info.Addr.Port))), nil
}
