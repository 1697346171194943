package relay

import (
	"fmt"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox/internal/relay/netlink"
)

// rules returns the hosts that c allows. A host port is a port of localhost.
func (c Config) rules() allowlist.Hosts {
	rules := slices.Clone(c.Hosts)
	for _, port := range c.HostPorts {
		rules = append(rules, allowlist.HostRule{Host: "localhost", Port: port})
	}
	return rules
}

// hosts returns what the box may reach by now.
func (r *Relay) hosts() allowlist.Hosts { return *r.allowed.Load() }

// Widen adds the hosts and ports of more to a relay that has started. It must not
// run beside itself or Close.
func (r *Relay) Widen(more Config) error {
	if err := r.allow(more.rules()); err != nil {
		return err
	}
	if len(more.Publish) == 0 {
		return nil
	}
	r.mu.Lock()
	r.Publish = slices.Concat(r.Publish, more.Publish)
	r.mu.Unlock()
	return r.startPublishing()
}

// allow listens for what rules allow, and only then lets them count. The listeners
// that a failure leaves behind turn every connection away.
func (r *Relay) allow(rules allowlist.Hosts) error {
	s := &r.names
	s.mu.Lock()
	defer s.mu.Unlock()
	all := slices.Concat(r.hosts(), rules)
	if err := r.serveRules(rules, all); err != nil {
		return err
	}
	for name, addr := range s.byName {
		if _, covered := rules.Match(name, 0); !covered {
			continue
		}
		if err := r.listenFor(name, addr, all); err != nil {
			return err
		}
	}
	r.allowed.Store(&all)
	return nil
}

// serveRules listens for those of rules that need no lookup: the addresses, and
// localhost, which the box's /etc/hosts answers.
func (r *Relay) serveRules(rules, all allowlist.Hosts) error {
	for _, addr := range []netip.Addr{loopback4(), netip.IPv6Loopback()} {
		if err := r.listenFor("localhost", addr, all); err != nil && !noIPv6(addr, err) {
			return err
		}
	}
	for _, rule := range rules {
		addr, err := netip.ParseAddr(rule.Host)
		if err != nil {
			continue
		}
		switch name := r.names.byAddr[addr]; {
		case name == "" && !addr.IsLoopback() && !r.intercepts:
			if err := r.addAddress(netip.PrefixFrom(addr, addr.BitLen())); err != nil {
				return fmt.Errorf("%s: %w", addr, err)
			}
		case name != "" && name != rule.Host:
			return hint.Errorf("in this box, %s stands for %s", addr, name).Hint("allow the name")
		}
		r.names.byAddr[addr] = rule.Host
		if err := r.listenFor(rule.Host, addr, all); err != nil {
			return err
		}
	}
	return nil
}

// addAddress makes addresses local to the box.
func (r *Relay) addAddress(prefix netip.Prefix) error {
	route, err := netlink.Open(r.socket, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	defer route.Close()
	return route.AddAddress(prefix)
}
