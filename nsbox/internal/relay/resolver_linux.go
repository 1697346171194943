package relay

import (
	"errors"
	"net/netip"
	"strings"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/allowlist"
)

// ResolvConf is the /etc/resolv.conf of a box with a relay.
const ResolvConf = "nameserver 127.0.0.1\nsearch .\n"

func (r *Relay) startResolver() error {
	domain, sa := sockaddr(netip.AddrPortFrom(loopback4(), 53))
	file, err := r.boxSocket(domain, unix.SOCK_DGRAM, 0, func(fd int) error { return unix.Bind(fd, sa) })
	if err != nil {
		return err
	}
	return r.servePackets(file, func(query []byte) []byte { return respondToQuery(query, r.resolve) })
}

var errNotAllowed = errors.New("not an allowed host")

// resolve returns the virtual address for name. It asks nobody, so a query carries
// nothing out of the box.
func (r *Relay) resolve(name string, wantsAddress bool) (netip.Addr, error) {
	host, port, err := allowlist.SplitHost(name)
	if err != nil || port != 0 || isAddress(host) {
		return netip.Addr{}, errNotAllowed
	}
	if host == "localhost" || strings.HasSuffix(host, ".localhost") { // RFC 6761
		return loopback4(), nil
	}
	rule, ok := r.Hosts.Match(host, 0)
	if !ok {
		if wantsAddress {
			r.reportNotAllowed(host, 0)
		}
		return netip.Addr{}, errNotAllowed
	}
	return r.virtualAddr(host, rule.Wildcard)
}

func (r *Relay) reportNotAllowed(host string, port int) {
	r.report(Event{Kind: Refused, Host: host, Port: port, Rule: allowlist.HostEntry(host, port), Reason: errNotAllowed.Error()})
}

func isAddress(host string) bool {
	_, err := netip.ParseAddr(host)
	return err == nil
}

// respondToQuery returns the answer to a DNS query, or nil if it is none. An
// allowed name has one A record and no other, so clients use neither IPv6 nor
// the HTTPS record's encrypted ClientHello.
func respondToQuery(query []byte, resolve func(name string, wantsAddress bool) (netip.Addr, error)) []byte {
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
		reply.Questions, reply.RCode = []dnsmessage.Question{q}, dnsmessage.RCodeSuccess
		addr, err := resolve(q.Name.String(), q.Type == dnsmessage.TypeA || q.Type == dnsmessage.TypeAAAA)
		switch {
		case errors.Is(err, errNotAllowed):
			reply.RCode = dnsmessage.RCodeNameError
		case err != nil:
			reply.RCode = dnsmessage.RCodeServerFailure
		case q.Type == dnsmessage.TypeA:
			reply.Answers = []dnsmessage.Resource{{
				Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class, TTL: 3600},
				Body:   &dnsmessage.AResource{A: addr.As4()},
			}}
		}
	}
	packet, _ := reply.Pack() // nil if it fails
	return packet
}
