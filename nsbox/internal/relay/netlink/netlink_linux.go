// Package netlink makes the relay's requests to the kernel: about addresses and routes,
// listeners, nftables rules, and the queue in which new connections wait.
package netlink

import (
	"encoding/binary"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// Conn is a netlink socket, for one goroutine at a time.
type Conn struct {
	fd       int
	sequence uint32
	buffer   []byte
}

// Open makes a connection for protocol with a socket from socket.
func Open(socket func(domain, typ, proto int) (int, error), protocol int) (*Conn, error) {
	fd, err := socket(unix.AF_NETLINK, unix.SOCK_RAW, protocol)
	if err != nil {
		return nil, err
	}
	return &Conn{fd: fd, buffer: make([]byte, 8192)}, nil
}

// Close closes the socket. It does nothing if c is nil or closed.
func (c *Conn) Close() {
	if c != nil && c.fd >= 0 {
		unix.Close(c.fd)
		c.fd = -1
	}
}

type message struct {
	kind, flags uint16
	body        []byte
}

func encode(sequence uint32, messages ...message) (packet []byte) {
	for _, m := range messages {
		packet = binary.NativeEndian.AppendUint32(packet, uint32(unix.SizeofNlMsghdr+len(m.body)))
		packet = binary.NativeEndian.AppendUint16(packet, m.kind)
		packet = binary.NativeEndian.AppendUint16(packet, m.flags|unix.NLM_F_REQUEST)
		packet = binary.NativeEndian.AppendUint32(packet, sequence)
		packet = append(append(packet, 0, 0, 0, 0), m.body...)
	}
	return packet
}

// exchange sends messages in one packet, and calls each for every reply. It returns
// at the first acknowledgement, error or end of a dump.
func (c *Conn) exchange(each func(body []byte), messages ...message) error {
	c.sequence++
	if err := unix.Sendto(c.fd, encode(c.sequence, messages...), 0, &unix.SockaddrNetlink{}); err != nil {
		return err
	}
	for {
		// The kernel has answered by the time that sendto returns.
		n, _, err := unix.Recvfrom(c.fd, c.buffer, unix.MSG_DONTWAIT)
		if err != nil {
			return err
		}
		replies, err := syscall.ParseNetlinkMessage(c.buffer[:n])
		if err != nil {
			return err
		}
		for _, reply := range replies {
			switch {
			case reply.Header.Seq != c.sequence: // left by an exchange that failed
			case reply.Header.Type == unix.NLMSG_ERROR, reply.Header.Type == unix.NLMSG_DONE:
				if code := int32(binary.NativeEndian.Uint32(reply.Data)); code < 0 {
					return unix.Errno(-code)
				}
				return nil
			case each != nil:
				each(reply.Data)
			}
		}
	}
}

func attribute(kind uint16, parts ...[]byte) []byte {
	b := make([]byte, unix.SizeofNlAttr)
	for _, part := range parts {
		b = append(b, part...)
	}
	binary.NativeEndian.PutUint16(b, uint16(len(b)))
	binary.NativeEndian.PutUint16(b[2:], kind)
	return append(b, make([]byte, -len(b)&3)...)
}

func family(addr netip.Addr) byte {
	if addr.Is4() {
		return unix.AF_INET
	}
	return unix.AF_INET6
}

// Listeners returns the addresses of the listening TCP sockets. The protocol
// of c is NETLINK_SOCK_DIAG.
func (c *Conn) Listeners() (found []netip.AddrPort, err error) {
	for _, af := range []byte{unix.AF_INET, unix.AF_INET6} {
		request := make([]byte, 56) // struct inet_diag_req_v2
		request[0], request[1] = af, unix.IPPROTO_TCP
		binary.NativeEndian.PutUint32(request[4:], 1<<unix.BPF_TCP_LISTEN)
		err := c.exchange(func(reply []byte) { // struct inet_diag_msg
			addr := netip.AddrFrom16([16]byte(reply[8:])).Unmap()
			if af == unix.AF_INET {
				addr = netip.AddrFrom4([4]byte(reply[8:]))
			}
			found = append(found, netip.AddrPortFrom(addr, binary.BigEndian.Uint16(reply[4:])))
		}, message{unix.SOCK_DIAG_BY_FAMILY, unix.NLM_F_DUMP, request})
		if err != nil {
			return nil, err
		}
	}
	return found, nil
}
