package relay

import (
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/relay/netlink"
)

// maxWildcardNames bounds the listeners that a box can cause by making up names.
const maxWildcardNames = 1024

// firstUserPort is the lowest port that a box, having no capabilities, can bind.
const firstUserPort = 1024

// virtualPrefix is the box's own address within the range of the virtual addresses,
// which RFC 2544 keeps off the internet. Without an address outside 127/8,
// lookups with AI_ADDRCONFIG find nothing.
func virtualPrefix() netip.Prefix {
	return netip.PrefixFrom(netip.AddrFrom4([4]byte{198, 18, 0, 1}), 15)
}

// virtualAddrs records which address of the box stands for which host.
type virtualAddrs struct {
	mu        sync.Mutex
	byName    map[string]netip.Addr
	byAddr    map[netip.Addr]string // the allowed addresses too, which stand for themselves
	last      netip.Addr
	wildcards int
	nftables  *netlink.Conn
}

// startAddresses makes the virtual addresses and the allowed addresses local to the box.
func (r *Relay) startAddresses() error {
	route, err := netlink.Open(r.socket, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer route.Close()
	if err := route.AddAddress(virtualPrefix()); err != nil {
		return err
	}
	s := &r.names
	s.byName, s.byAddr, s.last = map[string]netip.Addr{}, map[netip.Addr]string{}, virtualPrefix().Addr()
	for _, rule := range r.Hosts {
		addr, err := netip.ParseAddr(rule.Host)
		if err != nil || s.byAddr[addr] != "" {
			continue
		}
		s.byAddr[addr] = rule.Host
		if !addr.IsLoopback() {
			if err := route.AddAddress(netip.PrefixFrom(addr, addr.BitLen())); err != nil {
				return fmt.Errorf("%s: %w", addr, err)
			}
		}
		if err := r.listenFor(rule.Host, addr); err != nil {
			return err
		}
	}
	return nil
}

// virtualAddr returns the address of an allowed name, which is listening by then.
func (r *Relay) virtualAddr(name string, wildcard bool) (netip.Addr, error) {
	s := &r.names
	s.mu.Lock()
	defer s.mu.Unlock()
	if addr, ok := s.byName[name]; ok {
		return addr, nil
	}
	if wildcard {
		if s.wildcards == maxWildcardNames {
			err := fmt.Errorf("more than %d names matched by wildcards", maxWildcardNames)
			r.report(Event{Kind: Limit, Reason: err.Error()})
			return netip.Addr{}, err
		}
		s.wildcards++
	}
	for s.last = s.last.Next(); s.byAddr[s.last] != ""; {
		s.last = s.last.Next()
	}
	// A port that fails is not tried again, or each query would add listeners.
	s.byName[name], s.byAddr[s.last] = s.last, name
	if err := r.listenFor(name, s.last); err != nil {
		r.reportFailure(name, 0, err)
	}
	return s.last, nil
}

func (s *virtualAddrs) host(addr netip.Addr) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byAddr[addr]
}

// listenFor serves each allowed port of host on addr.
//
// The kernel lets nothing bind 0.0.0.0:P beside a listener on addr:P. So for a
// port that the box might want, the listener takes one that the box cannot
// bind, and an address translation leads there. A kernel without nftables
// leaves the port to whoever binds it first.
func (r *Relay) listenFor(host string, addr netip.Addr) error {
	var errs []error
	ports := r.Hosts.Ports(host)
	spare := firstUserPort
	for _, port := range ports {
		at := netip.AddrPortFrom(addr, uint16(port))
		if _, served := r.own.Load(at); served {
			continue // a host port
		}
		if port >= firstUserPort && !addr.IsLoopback() {
			for spare--; slices.Contains(ports, spare); {
				spare--
			}
			if spare > 0 && r.movePort(at, uint16(spare)) == nil {
				at = netip.AddrPortFrom(addr, uint16(spare))
			}
		}
		rule, _ := r.Hosts.Match(host, port)
		to := destination{host: host, port: port, publicOnly: rule.Wildcard}
		errs = append(errs, r.listenInBox(at, func(c client) { r.forward(c, to) }))
	}
	return errors.Join(errs...)
}

func (r *Relay) movePort(from netip.AddrPort, to uint16) (err error) {
	// Closing this socket waits for the kernel's cleanup, so it stays open.
	if r.names.nftables == nil {
		if r.names.nftables, err = netlink.Open(r.socket, unix.NETLINK_NETFILTER); err != nil {
			return err
		}
	}
	return r.names.nftables.MovePort(from, to)
}

func (s *virtualAddrs) close() {
	if s.nftables != nil {
		s.nftables.Close()
		s.nftables = nil
	}
}

// startHostPorts serves the host ports, and the rules for localhost: the box's
// /etc/hosts answers that name, so it never gets a virtual address.
func (r *Relay) startHostPorts() error {
	ports := slices.Concat(r.HostPorts, r.Hosts.Ports("localhost"))
	slices.Sort(ports)
	for _, port := range slices.Compact(ports) {
		to := destination{host: "localhost", port: port}
		for _, addr := range []netip.Addr{loopback4(), netip.IPv6Loopback()} {
			err := r.listenInBox(netip.AddrPortFrom(addr, uint16(port)), func(c client) { r.forward(c, to) })
			if err != nil && !noIPv6(addr, err) {
				return err
			}
		}
	}
	return nil
}
