package relay

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/allowlist"
)

// ResolvConf is the /etc/resolv.conf of a box with a relay. The search list keeps
// glibc from adding the host's domain, and ndots keeps musl from using that list,
// which would fail every name without a dot.
const ResolvConf = "nameserver 127.0.0.1\nsearch .\noptions ndots:0\n"

const (
	maxLookups   = 256 // at once, in a public box
	maxUDPAnswer = 512 // bytes; a client asks again over TCP for a longer one
)

var errNoSuchName = errors.New("no such name")

// resolver is the box's DNS server.
type resolver struct {
	box       *boxSockets
	policy    *policy
	forwarder *forwarder
	addresses *addresses
	lookups   chan struct{} // has an element for each lookup in progress
	guessPort atomic.Pointer[func(name string) (port int, named bool)]
}

func resolverAddress() netip.AddrPort { return netip.AddrPortFrom(loopback4(), 53) }

func (r *resolver) serveUDP() error {
	domain, sa := sockaddr(resolverAddress())
	file, err := r.box.open(domain, unix.SOCK_DGRAM, 0, func(fd int) error { return unix.Bind(fd, sa) })
	if err != nil {
		return err
	}
	respond := func(query []byte, from unix.Sockaddr) {
		if reply := r.respond("udp", query); reply != nil {
			_ = control(file, func(fd int) error { return unix.Sendto(fd, reply, 0, from) }) // the client asks again
		}
	}
	r.box.servePackets(file, func(packet []byte, from unix.Sockaddr) {
		if !r.policy.public {
			respond(packet, from)
			return
		}
		// A public box's lookups go to the network, and one slow name must not hold up the others.
		query := slices.Clone(packet)
		r.lookups <- struct{}{}
		r.box.conns.running.Go(func() {
			respond(query, from)
			<-r.lookups
		})
	})
	return nil
}

// serveTCP does nothing if port 53 is a host port.
func (r *resolver) serveTCP() error {
	if r.box.isOwn(resolverAddress()) {
		return nil
	}
	return r.box.listen(resolverAddress(), func(c client) {
		c.doneSending() // the end of the box need not wait for a query
		for {
			_ = c.SetDeadline(time.Now().Add(headTimeout))
			query, err := readFramed(c)
			if err != nil || len(query) > maxPacket {
				return
			}
			if reply := r.respond("tcp", query); reply == nil || writeFramed(c, reply) != nil {
				return
			}
		}
	})
}

// respond returns the answer to a DNS query that came over network, or nil if it is no query.
func (r *resolver) respond(network string, query []byte) []byte {
	var parser dnsmessage.Parser
	header, err := parser.Start(query)
	if err != nil || header.Response {
		return nil
	}
	reply := dnsmessage.Message{Header: dnsmessage.Header{
		ID: header.ID, Response: true, Authoritative: true, RecursionDesired: header.RecursionDesired, RecursionAvailable: true,
		RCode: dnsmessage.RCodeFormatError,
	}}
	if q, err := parser.Question(); err == nil && header.OpCode == 0 && q.Class == dnsmessage.ClassINET {
		reply.Questions, reply.RCode = []dnsmessage.Question{q}, dnsmessage.RCodeServerFailure
		if wantsAddress := q.Type == dnsmessage.TypeA || q.Type == dnsmessage.TypeAAAA; wantsAddress || !r.policy.public {
			switch addrs, err := r.resolve(q.Name.String(), wantsAddress); {
			case err == nil:
				reply.RCode, reply.Answers = dnsmessage.RCodeSuccess, addressRecords(q, addrs)
			case errors.Is(err, errNoSuchName):
				reply.RCode = dnsmessage.RCodeNameError
			}
		} else if answer := askNameservers(r.box.conns.closing, network, header.ID, q); answer != nil {
			return answer
		}
	}
	packet, _ := reply.Pack() // nil if it fails
	if network == "udp" && len(packet) > maxUDPAnswer {
		reply.Truncated, reply.Answers = true, nil
		packet, _ = reply.Pack()
	}
	return packet
}

// resolve returns the addresses for name. In allow mode it asks nobody, so a query
// carries nothing out of the box. An allowed name then has one A record and no other,
// so clients use neither IPv6 nor the HTTPS record's encrypted ClientHello.
func (r *resolver) resolve(name string, wantsAddress bool) ([]netip.Addr, error) {
	host, port, err := allowlist.SplitHost(name)
	if err != nil || port != 0 || isAddress(host) {
		return nil, errNoSuchName
	}
	if host == "localhost" || strings.HasSuffix(host, ".localhost") { // RFC 6761
		return []netip.Addr{loopback4()}, nil
	}
	to, allowed := r.policy.destination(host, 0)
	if !allowed {
		if addrs := loopbackAddresses(host); addrs != nil {
			return addrs, nil // they lead to the box itself, as they do in a public box
		}
		if wantsAddress {
			r.reportRefused(host)
		}
		return nil, errNoSuchName
	}
	if r.policy.public {
		if addrs, err := r.realAddresses(to); addrs != nil || err != nil {
			return addrs, err
		}
	}
	addr, err := r.addresses.assign(to)
	return []netip.Addr{addr}, err
}

// realAddresses looks a name up for a public box. It returns neither addresses nor an error if the
// name needs a virtual address. That is so whenever the relay has to know the name at the time of the
// connection: to see whether a private host is allowed, to tell a proxy, or to add a login.
func (r *resolver) realAddresses(to destination) ([]netip.Addr, error) {
	ctx, proxies := r.box.conns.closing, r.forwarder.proxies
	proxied := proxies.inUse() && !proxies.isDirect(to)
	if proxied {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, proxyLookupTime)
		defer cancel()
	}
	addrs, err := net.DefaultResolver.LookupNetIP(ctx, "ip", to.host)
	switch dns, _ := errors.AsType[*net.DNSError](err); {
	case err == nil:
	case proxied:
		return nil, nil // the proxy may know the name
	case dns != nil && dns.IsNotFound:
		return nil, errNoSuchName
	default:
		return nil, err
	}
	allLoopback, allPublic := true, r.addresses.intercepted && !proxies.inUse() && !r.forwarder.logins.hasHost(to.host)
	for i := range addrs {
		addrs[i] = addrs[i].Unmap()
		allLoopback = allLoopback && (addrs[i].IsLoopback() || addrs[i].IsUnspecified())
		allPublic = allPublic && r.policy.isPublic(addrs[i]) && !virtualPrefix().Contains(addrs[i])
	}
	switch {
	case allLoopback && to.publicOnly:
		return addrs, nil // they lead to the box itself
	case allPublic:
		r.forwarder.names.add(to.host, addrs)
		return addrs, nil
	}
	return nil, nil
}

// reportRefused reports a lookup. DNS does not tell the port, which the rule in the hint needs.
func (r *resolver) reportRefused(name string) {
	port, named := 0, false
	if guess := r.guessPort.Load(); guess != nil {
		port, named = (*guess)(name)
	}
	r.box.conns.report(Event{Kind: Refused, Host: name, Rule: allowlist.HostEntry(name, port), Reason: notAllowed, Named: named})
}

// loopbackAddresses returns the loopback addresses that the host's /etc/hosts has for a name.
func loopbackAddresses(name string) (addrs []netip.Addr) {
	hosts, _ := os.ReadFile("/etc/hosts") // without it there are none
	for line := range strings.Lines(string(hosts)) {
		line, _, _ = strings.Cut(strings.ToLower(line), "#")
		if !strings.Contains(line, name) {
			continue
		}
		fields := strings.Fields(line)
		if addr, _ := netip.ParseAddr(fields[0]); addr.IsLoopback() && slices.Contains(fields[1:], name) {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}

// addressRecords returns those of addrs that q asks for.
func addressRecords(q dnsmessage.Question, addrs []netip.Addr) (records []dnsmessage.Resource) {
	const seconds = 30 // the host's resolver does not tell the real time to live
	header := dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class, TTL: seconds}
	for _, addr := range addrs {
		switch {
		case q.Type == dnsmessage.TypeA && addr.Is4():
			records = append(records, dnsmessage.Resource{Header: header, Body: &dnsmessage.AResource{A: addr.As4()}})
		case q.Type == dnsmessage.TypeAAAA && addr.Is6():
			records = append(records, dnsmessage.Resource{Header: header, Body: &dnsmessage.AAAAResource{AAAA: addr.As16()}})
		}
	}
	return records
}
