package relay

import (
	"cmp"
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/relay/netlink"
)

// refusalWatcher reports the connections to a port that is not allowed, on a virtual address or on
// the host's loopback. The kernel refuses those, since nothing listens there. A raw socket sees its reply.
type refusalWatcher struct {
	box       *boxSockets
	addresses *addresses
	publisher *publisher

	// The host's listeners are kept for a moment, since the box decides how often they are needed.
	hostListeners []netip.AddrPort
	listedAt      time.Time
}

func watchRefusals(box *boxSockets, a *addresses, p *publisher) error {
	watch := func(domain int) error { return (&refusalWatcher{box: box, addresses: a, publisher: p}).start(domain) }
	return cmp.Or(watch(unix.AF_INET), watch(unix.AF_INET6))
}

func (w *refusalWatcher) start(domain int) error {
	// The reply to a SYN for a closed port is RST and ACK with sequence number zero (RFC 9293, 3.10.7.1).
	filter := []unix.SockFilter{
		{Code: unix.BPF_LDX | unix.BPF_B | unix.BPF_MSH},       // the length of the IP header
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_IND, K: 13}, // the flags
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: 0x14, Jf: 3},
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_IND, K: 4}, // the sequence number
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: 0, Jf: 1},
		{Code: unix.BPF_RET, K: 64},
		{Code: unix.BPF_RET, K: 0},
	}
	if domain == unix.AF_INET6 { // a raw socket of IPv6 gets no IP header
		filter[0] = unix.SockFilter{Code: unix.BPF_LDX | unix.BPF_IMM}
	}
	file, err := w.box.open(domain, unix.SOCK_RAW, unix.IPPROTO_TCP, func(fd int) error {
		return unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})
	})
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.EAFNOSUPPORT) || errors.Is(err, unix.EPROTONOSUPPORT) {
		return nil // without a raw socket the ports are still refused, but not reported
	}
	if err != nil {
		return err
	}
	w.box.servePackets(file, func(packet []byte, sender unix.Sockaddr) {
		from, _ := netlink.Endpoints(packet)
		if sender, is6 := sender.(*unix.SockaddrInet6); is6 && len(packet) >= 2 {
			from = netip.AddrPortFrom(netip.AddrFrom16(sender.Addr), binary.BigEndian.Uint16(packet))
		}
		w.report(from.Addr(), int(from.Port()))
	})
	return nil
}

func (w *refusalWatcher) report(addr netip.Addr, port int) {
	switch {
	case slices.Contains(loopbacks(), addr):
		// Most such connections wait for a server of the box's own, and are no refusal of nsbox's.
		if _, isPublished := w.publisher.hostPorts.Load(port); !isPublished && w.hostListensOn(port) {
			w.box.conns.report(Event{Kind: Refused, Host: "localhost", Port: port, Rule: destination{host: "localhost", port: port}.String(), Reason: "not a host port"})
		}
	case !w.addresses.intercepted && !addr.IsLoopback():
		name := w.addresses.hostAt(addr)
		if _, allowed := w.addresses.policy.hosts().Match(name, port); name != "" && !allowed {
			w.box.conns.refused(name, port, notAllowed)
		}
	}
}

// hostListensOn reports whether a host port would lead to a server. It does not connect to find out.
func (w *refusalWatcher) hostListensOn(port int) bool {
	if time.Since(w.listedAt) > publishInterval {
		w.hostListeners, w.listedAt = nil, time.Now()
		if diag, err := netlink.Open(hostSocket, unix.NETLINK_SOCK_DIAG); err == nil {
			w.hostListeners, _ = diag.Listeners() // without tcp_diag the port is still refused, but not reported
			diag.Close()
		}
	}
	return slices.ContainsFunc(w.hostListeners, func(at netip.AddrPort) bool {
		return int(at.Port()) == port && (at.Addr().IsUnspecified() || slices.Contains(loopbacks(), at.Addr()))
	})
}
