package relay

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/dns/dnsmessage"
)

const (
	// nameserverTime is how long one of the host's nameservers has for an answer.
	nameserverTime = 4 * time.Second

	// maxAnswered bounds the addresses whose names are remembered.
	maxAnswered = 4096
)

// resolvePublic returns the addresses that a public box gets for a name. They are the
// real ones, unless the relay has to know the name when the box connects: to see whether
// the user has allowed it, or whether a proxy is for it. Such a name gets a virtual address.
func (r *Relay) resolvePublic(name string) ([]netip.Addr, error) {
	ctx, proxied := r.closing, r.Proxies.inUse() && !r.Proxies.isDirect(destination{host: name})
	if proxied {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, proxyLookupTime)
		defer cancel()
	}
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	if dns, ok := errors.AsType[*net.DNSError](err); ok && dns.IsNotFound {
		err = errNoSuchName
	}
	if err != nil && !proxied {
		return nil, err
	}
	for i := range addrs {
		addrs[i] = addrs[i].Unmap()
	}
	all := func(is func(netip.Addr) bool) bool {
		return len(addrs) > 0 && !slices.ContainsFunc(addrs, func(a netip.Addr) bool { return !is(a) })
	}
	rule, allowed := r.hosts().Match(name, 0)
	switch {
	case (!allowed || rule.Wildcard) && all(func(a netip.Addr) bool { return a.IsLoopback() || a.IsUnspecified() }):
		return addrs, nil // which lead to the box itself
	case r.intercepts && !r.Proxies.inUse() && all(func(a netip.Addr) bool { return r.isPublic(a) && !virtualPrefix().Contains(a) }):
		r.answered.add(name, addrs)
		return addrs, nil
	}
	addr, err := r.virtualAddr(name, !allowed || rule.Wildcard)
	return []netip.Addr{addr}, err
}

// answered remembers the name that an address was last given for. It serves only to
// make events readable, since many names can share an address.
type answered struct {
	mu    sync.Mutex
	names map[string]string
}

func (a *answered) add(name string, addrs []netip.Addr) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.names == nil || len(a.names) >= maxAnswered {
		a.names = map[string]string{}
	}
	for _, addr := range addrs {
		a.names[addr.String()] = name
	}
}

// nameOf returns host itself if it knows no name for it.
func (a *answered) nameOf(host string) string {
	a.mu.Lock()
	defer a.mu.Unlock()
	if name, ok := a.names[host]; ok {
		return name
	}
	return host
}

// askNameservers returns the answer of the host's nameservers to a question, or nil. The
// query is made anew, so that a box can send them nothing else, such as an update.
func (r *Relay) askNameservers(network string, id uint16, q dnsmessage.Question) (reply []byte) {
	query, err := (&dnsmessage.Message{Header: dnsmessage.Header{ID: id, RecursionDesired: true}, Questions: []dnsmessage.Question{q}}).Pack()
	if err != nil || q.Type == dnsmessage.TypeAXFR {
		return nil
	}
	conf, _ := os.ReadFile("/etc/resolv.conf") // a missing file has a meaning too
	for _, server := range nameservers(string(conf)) {
		answer, err := r.askNameserver(network, server, query)
		if err != nil {
			continue
		}
		header, err := new(dnsmessage.Parser).Start(answer)
		if err != nil || header.ID != id || !header.Response {
			continue
		}
		if reply = answer; header.RCode == dnsmessage.RCodeSuccess || header.RCode == dnsmessage.RCodeNameError {
			break
		}
	}
	return reply
}

func (r *Relay) askNameserver(network string, server netip.Addr, query []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(r.closing, nameserverTime)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, network, netip.AddrPortFrom(server, 53).String())
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if network == "tcp" {
		if err := writeFramed(conn, query); err != nil {
			return nil, err
		}
		return readFramed(conn)
	}
	if _, err := conn.Write(query); err != nil {
		return nil, err
	}
	answer := make([]byte, maxPacket)
	n, err := conn.Read(answer)
	return answer[:n], err
}

// nameservers reads a resolv.conf as the C library does.
func nameservers(conf string) (servers []netip.Addr) {
	const most = 3
	for line := range strings.Lines(conf) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == "nameserver" && len(servers) < most {
			if addr, err := netip.ParseAddr(words[1]); err == nil {
				servers = append(servers, addr)
			}
		}
	}
	if servers == nil {
		return []netip.Addr{loopback4()}
	}
	return servers
}
