package relay

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/relay/netlink"
)

// startRefusals reports connections to a port that is not allowed, of a virtual
// address or of the host's loopback.
// The kernel refuses them, since nothing listens there; a raw socket
// only sees it do so.
func (r *Relay) startRefusals() error {
	if err := r.watchResets(unix.AF_INET); err != nil {
		return err
	}
	return r.watchResets(unix.AF_INET6)
}

func (r *Relay) watchResets(domain int) error {
	// The reply to such a SYN is RST and ACK with sequence number zero (RFC 9293, 3.10.7.1).
	filter := []unix.SockFilter{
		{Code: unix.BPF_LDX | unix.BPF_B | unix.BPF_MSH},       // the length of the IP header
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_IND, K: 13}, // the flags
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: 0x14, Jf: 3},
		{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_IND, K: 4}, // the sequence number
		{Code: unix.BPF_JMP | unix.BPF_JEQ, K: 0, Jf: 1},
		{Code: unix.BPF_RET, K: 64},
		{Code: unix.BPF_RET, K: 0},
	}
	if domain == unix.AF_INET6 { // whose raw sockets get no IP header
		filter[0] = unix.SockFilter{Code: unix.BPF_LDX | unix.BPF_IMM}
	}
	file, err := r.boxSocket(domain, unix.SOCK_RAW, unix.IPPROTO_TCP, func(fd int) error {
		return unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})
	})
	if errors.Is(err, unix.EPERM) || errors.Is(err, unix.EAFNOSUPPORT) {
		return nil // without CAP_NET_RAW the ports are refused all the same, unreported
	}
	if err != nil {
		return err
	}
	var host hostListeners
	return r.servePackets(file, func(packet []byte, sender unix.Sockaddr) {
		from, _ := netlink.Endpoints(packet)
		if sender, is6 := sender.(*unix.SockaddrInet6); is6 && len(packet) >= 2 {
			from = netip.AddrPortFrom(netip.AddrFrom16(sender.Addr), binary.BigEndian.Uint16(packet))
		}
		r.reportReset(from, &host)
	})
}

func (r *Relay) reportReset(from netip.AddrPort, host *hostListeners) {
	addr, port := from.Addr(), int(from.Port())
	switch {
	case addr == loopback4() || addr == netip.IPv6Loopback():
		// Most such connections wait for a server of the box's own.
		if _, isOurs := r.onHost.Load(port); !isOurs && host.has(port) {
			r.report(Event{Kind: Refused, Host: "localhost", Port: port, Rule: destination{host: "localhost", port: port}.String(), Reason: "not a host port"})
		}
	case !r.intercepts && !addr.IsLoopback():
		name := r.names.host(addr)
		if _, allowed := r.hosts().Match(name, port); name != "" && !allowed {
			r.reportNotAllowed(name, port)
		}
	}
}

// hostListeners knows what the host listens on without connecting to it. It keeps
// the list for a moment, since the box decides how often it is asked.
type hostListeners struct {
	list []netip.AddrPort
	read time.Time
}

// has reports whether a host port would lead to a server.
func (h *hostListeners) has(port int) bool {
	if time.Since(h.read) > publishInterval {
		h.list, h.read = nil, time.Now()
		if diag, err := netlink.Open(hostSocket, unix.NETLINK_SOCK_DIAG); err == nil {
			h.list, _ = diag.Listeners() // without tcp_diag the port is refused all the same, unreported
			diag.Close()
		}
	}
	return slices.ContainsFunc(h.list, func(at netip.AddrPort) bool {
		addr := at.Addr()
		return int(at.Port()) == port && (addr.IsUnspecified() || addr == loopback4() || addr == netip.IPv6Loopback())
	})
}
