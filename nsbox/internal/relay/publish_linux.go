package relay

import (
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/relay/netlink"
	"github.com/nsbox/nsbox/nsbox/poll"
)

const (
	maxPublished = 256
	portSearch   = 100 // how many ports NextFreePort tries

	// The kernel sends no notice of a new listener, so the publisher lists the box's listeners at
	// every publishInterval. Once the box has been quiet for idleAfter, it does so at every idleInterval.
	publishInterval = 100 * time.Millisecond
	idleInterval    = 700 * time.Millisecond
	idleAfter       = 3 * time.Second
)

// publisher puts the ports on which the box listens on the host's loopback.
type publisher struct {
	box               *boxSockets
	all, nextFreePort bool // as in Config
	limit             int
	hostPorts         sync.Map // has each port of the host that is in use for a publication
	named             atomic.Pointer[[]PortMap]
	stopPolling       func() // nil until there is something to publish

	mu        sync.Mutex
	diag      *netlink.Conn        // lists the box's listeners; nil once closed
	published map[int]*publication // by the box's port
	lastBusy  time.Time
}

// publication is one port of the box.
type publication struct {
	wanted, port int                // on the host: the port that was asked for, and the one in use
	listeners    []*net.TCPListener // none while the port is taken
	saidTaken    bool
	targets      atomic.Pointer[[]netip.AddrPort] // the addresses that reach the box's server
}

// add names more ports to publish, and starts polling if that is needed.
func (p *publisher) add(ports []PortMap) error {
	named := slices.Concat(*p.named.Load(), ports)
	if p.named.Store(&named); p.stopPolling != nil || !p.all && len(named) == 0 {
		return nil
	}
	var err error
	if p.diag, err = netlink.Open(p.box.socket, unix.NETLINK_SOCK_DIAG); errors.Is(err, unix.EPROTONOSUPPORT) {
		p.reportCannotList(err)
		return nil
	} else if err != nil {
		return fmt.Errorf("network: watch for ports to publish: %w", err)
	}
	p.lastBusy = time.Now()
	p.stopPolling = poll.Start(poll.Job{First: publishInterval, Look: p.update}).Stop
	return nil
}

// close stops the polling. The listeners end with the relay's other ones.
func (p *publisher) close() {
	if p.stopPolling != nil {
		p.stopPolling()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.diag.Close()
	p.diag, p.stopPolling = nil, nil
}

func (p *publisher) reportCannotList(err error) {
	p.box.conns.report(Event{Kind: Failed, Reason: "cannot list the box's ports, so none is published (is the kernel module tcp_diag missing?): " + cause(err)})
}

// update publishes new listeners and withdraws closed ones. It returns when to look again.
func (p *publisher) update() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.diag == nil {
		return time.Hour
	}
	listening, err := p.diag.Listeners()
	if err != nil {
		p.reportCannotList(err)
		return time.Hour
	}
	before, targets := len(p.published), p.targets(listening)
	for port, old := range p.published {
		if targets[port] == nil || old.wanted != p.hostPortFor(port) {
			p.withdraw(port, old)
		}
	}
	for port, addrs := range targets {
		p.publish(port, addrs)
	}
	if p.box.conns.pipes.used.Swap(false) || len(p.published) != before {
		p.lastBusy = time.Now()
	}
	if time.Since(p.lastBusy) < idleAfter {
		return publishInterval
	}
	return idleInterval
}

// hostPortFor returns where a port of the box is to appear, or zero.
func (p *publisher) hostPortFor(port int) int {
	for _, named := range slices.Backward(*p.named.Load()) {
		if named.Box == port {
			return named.Host
		}
	}
	if p.all {
		return port
	}
	return 0
}

// targets returns, for each port to publish, the addresses that reach it in the box.
func (p *publisher) targets(listening []netip.AddrPort) map[int][]netip.AddrPort {
	targets := map[int][]netip.AddrPort{}
	for _, at := range listening {
		port := int(at.Port())
		if p.box.isOwn(at) || p.hostPortFor(port) == 0 {
			continue
		}
		switch at.Addr() {
		case netip.IPv4Unspecified():
			at = netip.AddrPortFrom(loopback4(), at.Port())
		case netip.IPv6Unspecified():
			at = netip.AddrPortFrom(netip.IPv6Loopback(), at.Port())
		}
		targets[port] = append(targets[port], at)
	}
	return targets
}

func (p *publisher) withdraw(port int, old *publication) {
	delete(p.published, port)
	if old.listeners != nil {
		closeAll(old.listeners)
		p.hostPorts.Delete(old.port)
		p.box.conns.report(old.event(Withdrawn, port, ""))
	}
}

// publish listens on the host for a port of the box, unless it does so already.
func (p *publisher) publish(port int, targets []netip.AddrPort) {
	conns, pub := p.box.conns, p.published[port]
	if pub == nil {
		if len(p.published) == p.limit {
			conns.report(Event{Kind: Limit, Reason: fmt.Sprintf("more than %d ports to publish", p.limit)})
			return
		}
		pub = &publication{wanted: p.hostPortFor(port)}
		p.published[port] = pub
	}
	if pub.targets.Store(&targets); pub.listeners != nil {
		return
	}
	var err error
	for pub.port = pub.wanted; ; pub.port++ {
		pub.listeners, err = listenOnHost(pub.port)
		if !p.nextFreePort || !errors.Is(err, unix.EADDRINUSE) || pub.port == min(pub.wanted+portSearch, math.MaxUint16) {
			break
		}
	}
	if err != nil {
		if pub.port = pub.wanted; !pub.saidTaken {
			conns.report(pub.event(PortTaken, port, cause(err)))
		}
		pub.saidTaken = true
		return
	}
	for _, l := range pub.listeners {
		conns.serve(l, func(c client) { p.forward(c, *pub.targets.Load()) })
	}
	p.hostPorts.Store(pub.port, true)
	conns.report(pub.event(Published, port, ""))
}

// forward relays a connection from the host to the box's listener on the same
// address, or else to any listener on that port.
func (p *publisher) forward(c client, targets []netip.AddrPort) {
	conns, local := p.box.conns, c.LocalAddr().(*net.TCPAddr).AddrPort().Addr()
	target := targets[max(0, slices.IndexFunc(targets, func(at netip.AddrPort) bool { return at.Addr() == local }))]
	box, err := p.box.dial(target)
	if err != nil {
		if !errors.Is(err, unix.ECONNREFUSED) && !errors.Is(err, unix.ECONNRESET) { // the listener has just closed
			conns.reportFailure("", int(target.Port()), err)
		}
		reset(c.TCPConn)
		return
	}
	conns.hold(box)
	defer conns.release(box)
	join(conns, box, c.TCPConn, func() error { return conns.pipes.copy(c.TCPConn, box) }, c.doneSending)
}

func (pub *publication) event(kind Kind, port int, reason string) Event {
	e := Event{Kind: kind, Port: port, Reason: reason}
	if pub.port != port {
		e.HostPort = pub.port
	}
	return e
}

// listenOnHost takes a port on both loopbacks or on neither. With only one, the
// box would get some of the connections that are meant for the host's service.
func listenOnHost(port int) (listeners []*net.TCPListener, err error) {
	for _, addr := range loopbacks() {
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
