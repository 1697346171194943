package relay

import (
	"net"
	"net/netip"
	"strconv"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/nsbox/internal/relay/netlink"
)

// destination is where a connection may go.
type destination struct {
	host string
	port int

	// publicOnly is set for a host that the user has not named exactly. Whoever
	// controls such a name could point it at the user's own machines.
	publicOnly bool
}

func (d destination) String() string { return net.JoinHostPort(d.host, strconv.Itoa(d.port)) }

// isWeb reports whether the port carries nothing but TLS and HTTP.
func (d destination) isWeb() bool { return d.port == 80 || d.port == 443 }

func isAddress(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

// notPublic is the error for an address that is closed.
type notPublic netip.Addr

func (e notPublic) Error() string { return netip.Addr(e).String() + " is not a public address" }

// policy decides which hosts and addresses a box may reach.
type policy struct {
	public bool // the box may reach the whole internet
	rules  atomic.Pointer[allowlist.Hosts]

	mu         sync.Mutex
	hostRoutes *netlink.Conn // opened at first use
}

func newPolicy(public bool) *policy {
	p := &policy{public: public}
	p.rules.Store(new(allowlist.Hosts))
	return p
}

// hosts returns the rules as they are now. A grant can add to them.
func (p *policy) hosts() allowlist.Hosts { return *p.rules.Load() }

// destination reports whether the box may connect to a host, and on what terms.
// Port zero asks about any port.
func (p *policy) destination(host string, port int) (to destination, allowed bool) {
	rule, listed := p.hosts().Match(host, port)
	return destination{host: host, port: port, publicOnly: !listed || rule.Wildcard}, listed || p.public
}

// check returns an error unless a destination that is publicOnly may lead to addr.
func (p *policy) check(addr netip.Addr, port int) error {
	addr = addr.Unmap()
	// In a public box, a rule for a private address also opens it to the names that point
	// there. A rule for a loopback address does not.
	if _, listed := p.hosts().Match(addr.String(), port); listed && p.public && !addr.IsLoopback() || p.isPublic(addr) {
		return nil
	}
	return notPublic(addr)
}

// isPublic reports whether addr is on the internet. A public box must not reach this
// machine by a public address either.
func (p *policy) isPublic(addr netip.Addr) bool {
	behind := allowlist.BehindNAT64(addr)
	isOwn := func() bool { return p.isThisMachine(addr) || behind != addr && p.isThisMachine(behind) }
	return allowlist.IsPublic(addr) && (!p.public || !isOwn())
}

// isThisMachine asks the kernel each time, since a laptop's addresses change with every
// network that it joins. It returns true if it cannot tell.
func (p *policy) isThisMachine(addr netip.Addr) bool {
	if virtualPrefix().Contains(addr) && addr != virtualPrefix().Addr() {
		return false // nsbox runs in a box itself, and that box's relay serves the address
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	var err error
	if p.hostRoutes == nil {
		if p.hostRoutes, err = netlink.Open(hostSocket, unix.NETLINK_ROUTE); err != nil {
			return true
		}
	}
	local, err := p.hostRoutes.IsLocal(addr)
	return local || err != nil
}

func (p *policy) close() { p.hostRoutes.Close() }

func hostSocket(domain, typ, proto int) (int, error) {
	return unix.Socket(domain, typ|unix.SOCK_CLOEXEC, proto)
}
