package relay

import (
	"encoding/binary"
	"errors"
	"net/netip"

	"golang.org/x/sys/unix"
)

// startRefusals reports connections to a port of a virtual address that is not
// allowed. The kernel refuses them, since nothing listens there; a raw socket
// only sees it do so.
func (r *Relay) startRefusals() error {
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
	file, err := r.boxSocket(unix.AF_INET, unix.SOCK_RAW, unix.IPPROTO_TCP, func(fd int) error {
		return unix.SetsockoptSockFprog(fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})
	})
	if errors.Is(err, unix.EPERM) {
		return nil // without CAP_NET_RAW the ports are refused all the same, unreported
	}
	if err != nil {
		return err
	}
	return r.servePackets(file, func(packet []byte) []byte {
		from := packetSource(packet)
		if host, port := r.names.host(from.Addr()), int(from.Port()); host != "" && !from.Addr().IsLoopback() {
			if _, allowed := r.Hosts.Match(host, port); !allowed {
				r.reportNotAllowed(host, port)
			}
		}
		return nil
	})
}

// packetSource returns the sender of a TCP segment in an IPv4 packet, or zero.
func packetSource(packet []byte) netip.AddrPort {
	if len(packet) < 20 {
		return netip.AddrPort{}
	}
	segment := int(packet[0]&15) * 4
	if len(packet) < segment+2 {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte(packet[12:])), binary.BigEndian.Uint16(packet[segment:]))
}
