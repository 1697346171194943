package relay

import (
	"encoding/binary"
	"errors"
	"io"
	"net/netip"
	"strings"
	"time"

	"golang.org/x/net/dns/dnsmessage"
	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/allowlist"
)

// ResolvConf is the /etc/resolv.conf of a box with a relay. The search list keeps
// glibc from adding the host's domain, and ndots keeps musl from using that list,
// which would fail every name without a dot.
const ResolvConf = "nameserver 127.0.0.1\nsearch .\noptions ndots:0\n"

func (r *Relay) startResolver() error {
	at := netip.AddrPortFrom(loopback4(), 53)
	if _, isHostPort := r.own.Load(at); !isHostPort {
		if err := r.listenInBox(at, r.resolveOverTCP); err != nil {
			return err
		}
	}
	domain, sa := sockaddr(at)
	file, err := r.boxSocket(domain, unix.SOCK_DGRAM, 0, func(fd int) error { return unix.Bind(fd, sa) })
	if err != nil {
		return err
	}
	return r.servePackets(file, func(query []byte) []byte { return respondToQuery(query, r.resolve) })
}

// resolveOverTCP answers queries that each follow their length (RFC 1035, 4.2.2).
func (r *Relay) resolveOverTCP(c client) {
	c.sent() // a query carries nothing out
	for {
		_ = c.SetDeadline(time.Now().Add(headTimeout))
		var size uint16
		if binary.Read(c, binary.BigEndian, &size) != nil || size > maxPacket {
			return
		}
		query := make([]byte, size)
		if _, err := io.ReadFull(c, query); err != nil {
			return
		}
		reply := respondToQuery(query, r.resolve)
		if reply == nil {
			return
		}
		if _, err := c.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(reply))), reply...)); err != nil {
			return
		}
	}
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
	rule, ok := r.hosts().Match(host, 0)
	if !ok {
		if wantsAddress {
			r.reportLookup(host)
		}
		return netip.Addr{}, errNotAllowed
	}
	return r.virtualAddr(host, rule.Wildcard)
}

func (r *Relay) reportLookup(name string) {
	port, named := 0, false
	if r.GuessPort != nil && r.onEvent != nil {
		port, named = r.GuessPort(name)
	}
	r.report(Event{Kind: Refused, Host: name, Rule: allowlist.HostEntry(name, port), Reason: errNotAllowed.Error(), Named: named})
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
