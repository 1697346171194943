package netlink

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"

	"golang.org/x/sys/unix"
)

// The methods in this file need the protocol NETLINK_ROUTE.

const loopbackIndex = 1

// AddAddress gives the loopback device an address. On that device, the whole
// of an IPv4 prefix becomes local.
func (c *Conn) AddAddress(prefix netip.Prefix) error { return c.change(newAddress(prefix)) }

func newAddress(prefix netip.Prefix) message {
	body := []byte{family(prefix.Addr()), byte(prefix.Bits()), unix.IFA_F_NODAD, unix.RT_SCOPE_UNIVERSE} // struct ifaddrmsg
	body = binary.NativeEndian.AppendUint32(body, loopbackIndex)
	return message{unix.RTM_NEWADDR, unix.NLM_F_CREATE | unix.NLM_F_REPLACE, append(body, attribute(unix.IFA_LOCAL, prefix.Addr().AsSlice())...)}
}

// RouteAllToLoopback delivers the packets for every address locally. Sources has the
// namespace's own address for each family, of which the first is added here:
//
//	ip address add FIRST dev lo
//	ip route add local default dev lo src SOURCE table main
//
// In the table local, the route would also let programs bind every address.
func (c *Conn) RouteAllToLoopback(sources []netip.Addr) error {
	messages := []message{newAddress(netip.PrefixFrom(sources[0], sources[0].BitLen()))}
	for _, source := range sources {
		body := []byte{family(source), 0, 0, 0, unix.RT_TABLE_MAIN, unix.RTPROT_STATIC, unix.RT_SCOPE_HOST, unix.RTN_LOCAL, 0, 0, 0, 0} // struct rtmsg
		body = slices.Concat(body, attribute(unix.RTA_OIF, binary.NativeEndian.AppendUint32(nil, loopbackIndex)), attribute(unix.RTA_PREFSRC, source.AsSlice()))
		messages = append(messages, message{unix.RTM_NEWROUTE, unix.NLM_F_CREATE | unix.NLM_F_REPLACE, body})
	}
	return c.change(messages...)
}

// change sends messages in one round trip. The kernel answers each one that fails, and the last.
func (c *Conn) change(messages ...message) error {
	messages[len(messages)-1].flags |= unix.NLM_F_ACK
	return c.exchange(nil, messages...)
}

// IsLocal reports whether addr is one of the namespace's own addresses. A default
// route does not make it so: that is how a box looks to an nsbox inside it.
func (c *Conn) IsLocal(addr netip.Addr) (local bool, err error) {
	body := binary.NativeEndian.AppendUint32([]byte{family(addr), byte(addr.BitLen()), 0, 0, 0, 0, 0, 0}, unix.RTM_F_FIB_MATCH) // struct rtmsg
	err = c.exchange(func(route []byte) {
		prefixBits, kind := route[1], route[7]
		local = kind != unix.RTN_UNICAST && prefixBits > 0
	}, message{unix.RTM_GETROUTE, unix.NLM_F_ACK, append(body, attribute(unix.RTA_DST, addr.AsSlice())...)})
	// These stand for no route, for the three kinds that lead nowhere, and for a kernel without IPv6.
	for _, unrouted := range []error{unix.ENETUNREACH, unix.EHOSTUNREACH, unix.EACCES, unix.EINVAL, unix.EOPNOTSUPP} {
		if errors.Is(err, unrouted) {
			return false, nil
		}
	}
	return local, err
}
