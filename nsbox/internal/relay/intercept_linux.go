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
// completes that half at once, unless the client has given up meanwhile.
const claimTime = 2 * time.Second

// boxAddress6 is the box's own IPv6 address. It is a private one, so that clients try IPv4 first.
func boxAddress6() netip.Addr { return netip.MustParseAddr("fd6e:7362:6f78::1") }

// attempt names a connection as the box made it.
type attempt struct{ from, to netip.AddrPort }

// interceptor brings a public box's connections to every address and port to one listener.
//
// The kernel holds each first packet in a queue until the relay has dialled the server. So connect
// fails in the box if it fails outside, and a client goes on to the server's next address. On a
// kernel without the queue, such a connection is accepted and then reset.
type interceptor struct {
	box       *boxSockets
	forwarder *forwarder
	addresses *addresses

	mu      sync.Mutex
	dialled map[attempt]stream // until the box's half is accepted; nil during the dial
}

// start returns false if the kernel has no nftables. The box then reaches only names.
func (i *interceptor) start(routes *netlink.Conn) (started bool, err error) {
	own, anyAddress := []netip.Addr{virtualPrefix().Addr()}, netip.IPv4Unspecified()
	if routes.AddAddress(netip.PrefixFrom(boxAddress6(), 128)) == nil { // the kernel may have no IPv6
		own, anyAddress = append(own, boxAddress6()), netip.IPv6Unspecified()
	}
	var queued bool
	if i.addresses.nftables, err = netlink.Open(i.box.socket, unix.NETLINK_NETFILTER); err == nil {
		queued, err = i.addresses.nftables.Intercept(own, interceptPort, closedPort)
	}
	if err != nil {
		i.box.conns.report(Event{Kind: Reduced, Reason: "nftables is not available (" + cause(err) + "), so the box reaches the internet only by name, on the usual ports"})
		return false, nil
	}
	if queued {
		i.serveQueue()
	}
	return true, errors.Join(routes.RouteAllToLoopback(own), i.box.listen(netip.AddrPortFrom(anyAddress, interceptPort), i.forward))
}

func (i *interceptor) serveQueue() {
	queue, err := netlink.OpenQueue(i.box.socket)
	if err != nil {
		return // the rules let a packet pass if nobody reads the queue
	}
	context.AfterFunc(i.box.conns.closing, func() { queue.Close() })
	i.box.conns.running.Go(func() {
		defer queue.Close()
		for next, err := queue.Next(); err == nil; next, err = queue.Next() {
			i.dialFirst(queue, next)
		}
	})
}

// dialFirst gives the verdict on a first packet, once it knows whether the server answers.
func (i *interceptor) dialFirst(queue *netlink.Queue, next netlink.Attempt) {
	conns, key, to := i.box.conns, attempt{next.From, next.To}, i.destination(next.To)
	switch {
	case !next.To.IsValid() || !i.forwarder.isOpaque(to):
		queue.Accept(next)
	case !i.beginDial(key): // the kernel repeats a packet that has no answer
		queue.Drop(next)
	case !conns.takeSlot():
		i.endDial(key, nil)
		queue.Refuse(next)
	default:
		conns.running.Go(func() {
			defer conns.count.Add(-1)
			upstream, err := i.forwarder.dial(to, i.forwarder.proxies.byPort(to))
			if i.endDial(key, upstream); err != nil {
				queue.Refuse(next)
				return
			}
			queue.Accept(next)
			time.AfterFunc(claimTime, func() {
				if i.claim(key, upstream) != nil {
					conns.release(upstream)
				}
			})
		})
	}
}

// beginDial reports whether an attempt is new, and there is room for it.
func (i *interceptor) beginDial(a attempt) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	if _, known := i.dialled[a]; known || len(i.dialled) >= 2*maxConnections {
		return false
	}
	i.dialled[a] = nil
	return true
}

// endDial stores the connection for an attempt, or forgets the attempt if conn is nil.
func (i *interceptor) endDial(a attempt, conn stream) {
	i.mu.Lock()
	defer i.mu.Unlock()
	if i.dialled[a] = conn; conn == nil {
		delete(i.dialled, a)
	}
}

// claim hands over the connection for an attempt, or nil. If only is not nil, it hands over no other.
func (i *interceptor) claim(a attempt, only stream) stream {
	i.mu.Lock()
	defer i.mu.Unlock()
	conn := i.dialled[a]
	if conn == nil || only != nil && conn != only {
		return nil
	}
	delete(i.dialled, a)
	return conn
}

// forward serves a connection that has arrived at interceptPort.
func (i *interceptor) forward(c client) {
	at, err := originalDestination(c.TCPConn)
	if err != nil || at.Addr().IsLoopback() || at.Addr() == virtualPrefix().Addr() || at.Addr() == boxAddress6() {
		reset(c.TCPConn) // it was meant for that port of the box itself
		return
	}
	from := c.RemoteAddr().(*net.TCPAddr).AddrPort()
	upstream := i.claim(attempt{netip.AddrPortFrom(from.Addr().Unmap(), from.Port()), at}, nil)
	if upstream == nil {
		i.forwarder.forward(c, i.destination(at))
		return
	}
	conns := i.box.conns
	defer conns.release(upstream)
	join(conns, c.TCPConn, upstream, func() error { return conns.pipes.copy(upstream, c.TCPConn) }, c.doneSending)
}

// destination translates an address that the box dialled, which may be a virtual one.
func (i *interceptor) destination(at netip.AddrPort) destination {
	host := i.addresses.hostAt(at.Addr())
	if host == "" {
		host = at.Addr().Unmap().String()
	}
	to, _ := i.forwarder.policy.destination(host, int(at.Port())) // a public box may try any host
	return to
}

// originalDestination returns what the box connected to. The rules changed only the port.
func originalDestination(conn *net.TCPConn) (at netip.AddrPort, err error) {
	addr := conn.LocalAddr().(*net.TCPAddr).AddrPort().Addr().Unmap()
	level := unix.SOL_IP
	if addr.Is6() {
		level = unix.SOL_IPV6
	}
	err = control(conn, func(fd int) error {
		// x/sys has no call for this option. This structure starts with room for an
		// address of either family, and both families have the port in the same place.
		info, err := unix.GetsockoptIPv6MTUInfo(fd, level, unix.SO_ORIGINAL_DST)
		at = netip.AddrPortFrom(addr, binary.BigEndian.Uint16(binary.NativeEndian.AppendUint16(nil, info.Addr.Port)))
		return err
	})
	return at, err
}
