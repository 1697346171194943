package relay

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox/internal/relay/netlink"
)

// A box can make up any number of names. Each costs listeners, or only memory if the
// interceptor is at work.
const (
	maxWildcardNames    = 1024
	maxInterceptedNames = 1 << 16
)

// firstUserPort is the lowest port that a box can bind, since it has no capabilities.
const firstUserPort = 1024

// usualPorts are those that a public box reaches without nftables: SSH, HTTP and HTTPS.
var usualPorts = []int{22, 80, 443}

// virtualPrefix is the box's own address, with the range of the virtual addresses.
// Clients that guard against request forgery refuse every reserved range, so this
// is an ordinary one that offers no service. No packet for it leaves the box. The box
// needs an address outside 127/8, or lookups with AI_ADDRCONFIG find nothing.
func virtualPrefix() netip.Prefix {
	return netip.PrefixFrom(netip.AddrFrom4([4]byte{28, 0, 0, 1}), 15)
}

// addresses records which address of the box stands for which host, and listens there.
type addresses struct {
	box         *boxSockets
	forwarder   *forwarder
	policy      *policy
	intercepted bool // the interceptor gets all connections that are not for the loopback

	mu               sync.Mutex
	byName           map[string]netip.Addr
	byAddr           map[netip.Addr]string   // has the allowed addresses too, which stand for themselves
	served           map[netip.AddrPort]bool // by the address that the box dials
	last             netip.Addr              // the newest virtual address
	unlisted, limit  int                     // names that no rule has exactly, and how many there may be
	routes, nftables *netlink.Conn           // opened at first use
}

func newAddresses(box *boxSockets, f *forwarder, limit int) *addresses {
	return &addresses{
		box: box, forwarder: f, policy: f.policy, limit: limit, last: virtualPrefix().Addr(),
		byName: map[string]netip.Addr{}, byAddr: map[netip.Addr]string{}, served: map[netip.AddrPort]bool{},
	}
}

// start makes every address local to a public box, and the virtual ones to any other.
func (a *addresses) start() (err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.routes, err = netlink.Open(a.box.socket, unix.NETLINK_ROUTE); err != nil {
		return err
	}
	if a.policy.public {
		i := &interceptor{box: a.box, forwarder: a.forwarder, addresses: a, dialled: map[attempt]stream{}}
		if a.intercepted, err = i.start(a.routes); a.intercepted {
			a.limit = maxInterceptedNames
			return err
		}
	}
	return a.routes.AddAddress(virtualPrefix())
}

func (a *addresses) close() {
	a.routes.Close()
	a.nftables.Close()
}

// hostAt returns the host that an address of the box stands for, or "".
func (a *addresses) hostAt(addr netip.Addr) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.byAddr[addr]
}

// assign returns the virtual address of an allowed name. It is listening by then.
func (a *addresses) assign(to destination) (netip.Addr, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if addr, ok := a.byName[to.host]; ok {
		return addr, nil
	}
	if to.publicOnly {
		if a.unlisted == a.limit {
			err := fmt.Errorf("more than %d names matched by wildcards", a.limit)
			if a.policy.public {
				err = fmt.Errorf("more than %d names that are private, behind a proxy or reached without nftables", a.limit)
			}
			a.box.conns.report(Event{Kind: Limit, Reason: err.Error()})
			return netip.Addr{}, err
		}
		a.unlisted++
	}
	for a.last = a.last.Next(); a.byAddr[a.last] != ""; {
		a.last = a.last.Next()
	}
	// A port that fails is not tried again, or each query would add listeners.
	a.byName[to.host], a.byAddr[a.last] = a.last, to.host
	if err := a.listen(to.host, a.last, a.policy.hosts()); err != nil {
		a.box.conns.reportFailure(to.host, 0, err)
	}
	return a.last, nil
}

// allow listens for what the rules allow, and only then adds them to the policy. So the
// listeners that a failure leaves behind turn every connection away.
func (a *addresses) allow(rules allowlist.Hosts) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	all := slices.Concat(a.policy.hosts(), rules)

	// The box sends no query for localhost or for an address, so those need their listeners now.
	for _, addr := range loopbacks() {
		if err := a.listen("localhost", addr, all); err != nil && !noIPv6(addr, err) {
			return err
		}
	}
	for _, rule := range rules {
		if addr, err := netip.ParseAddr(rule.Host); err == nil {
			if err := a.allowAddress(addr, all); err != nil {
				return err
			}
		}
	}
	// A name that has been looked up already may get more ports.
	for name, addr := range a.byName {
		if _, covered := rules.Match(name, 0); covered {
			if err := a.listen(name, addr, all); err != nil {
				return err
			}
		}
	}
	a.policy.rules.Store(&all)
	return nil
}

func (a *addresses) allowAddress(addr netip.Addr, rules allowlist.Hosts) error {
	switch name := a.byAddr[addr]; {
	case name == "" && !addr.IsLoopback() && !a.intercepted:
		if err := a.routes.AddAddress(netip.PrefixFrom(addr, addr.BitLen())); err != nil {
			return fmt.Errorf("%s: %w", addr, err)
		}
	case name != "" && name != addr.String():
		return hint.Errorf("in this box, %s stands for %s", addr, name).Hint("allow the name")
	}
	a.byAddr[addr] = addr.String()
	return a.listen(addr.String(), addr, rules)
}

// listen serves each allowed port of host on addr.
func (a *addresses) listen(host string, addr netip.Addr, rules allowlist.Hosts) error {
	if a.intercepted && !addr.IsLoopback() {
		return nil
	}
	var errs []error
	ports := rules.Ports(host)
	if a.policy.public && !addr.IsLoopback() {
		ports = append(ports, usualPorts...)
	}
	for _, port := range ports {
		if at := netip.AddrPortFrom(addr, uint16(port)); !a.served[at] {
			err := a.box.listen(a.leavePortFree(at, ports), func(c client) { a.forward(c, host, port) })
			a.served[at], errs = err == nil, append(errs, err)
		}
	}
	return errors.Join(errs...)
}

// leavePortFree returns where to listen for the connections to an address.
//
// The kernel lets nothing bind 0.0.0.0:P beside a listener on ADDRESS:P. So for a port that the
// box might want, the relay takes one that the box cannot bind, and nftables redirects there.
// A kernel without nftables leaves the port to whoever binds it first.
func (a *addresses) leavePortFree(at netip.AddrPort, allowedPorts []int) netip.AddrPort {
	if at.Port() < firstUserPort || at.Addr().IsLoopback() {
		return at
	}
	if a.nftables == nil {
		a.nftables, _ = netlink.Open(a.box.socket, unix.NETLINK_NETFILTER)
	}
	for port := firstUserPort - 1; port > 0 && a.nftables != nil; port-- {
		if spare := netip.AddrPortFrom(at.Addr(), uint16(port)); !a.box.isOwn(spare) && !slices.Contains(allowedPorts, port) {
			if a.nftables.MovePort(at, spare.Port()) != nil {
				break
			}
			return spare
		}
	}
	return at
}

// forward asks the policy anew for each connection, since a grant can change the answer.
func (a *addresses) forward(c client, host string, port int) {
	a.mu.Lock() // allow may have made this listener, and be about to add its rule
	to, allowed := a.policy.destination(host, port)
	a.mu.Unlock()
	if !allowed {
		reset(c.TCPConn)
		return
	}
	a.forwarder.forward(c, to)
}
