package relay

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// maxPacket is more than any DNS query needs.
const maxPacket = 1500

func loopback4() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }

func sockaddr(at netip.AddrPort) (domain int, sa unix.Sockaddr) {
	if at.Addr().Is4() {
		return unix.AF_INET, &unix.SockaddrInet4{Addr: at.Addr().As4(), Port: int(at.Port())}
	}
	return unix.AF_INET6, &unix.SockaddrInet6{Addr: at.Addr().As16(), Port: int(at.Port())}
}

// noIPv6 reports whether using addr failed because the machine has IPv6 turned off.
func noIPv6(addr netip.Addr, err error) bool {
	return addr.Is6() && (errors.Is(err, unix.EAFNOSUPPORT) || errors.Is(err, unix.EADDRNOTAVAIL))
}

// boxSocket returns a socket of the box's namespace, which set has prepared.
func (r *Relay) boxSocket(domain, typ, proto int, set func(fd int) error) (*os.File, error) {
	fd, err := r.socket(domain, typ, proto)
	if err != nil {
		return nil, err
	}
	if typ == unix.SOCK_STREAM {
		// Where BBR is the default, its pacing halves the speed of a loopback.
		_ = unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno")
	}
	if err = unix.SetNonblock(fd, true); err == nil {
		err = set(fd)
	}
	if err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), "socket"), nil
}

// listenInBox serves an address of the box.
func (r *Relay) listenInBox(at netip.AddrPort, handle func(client)) error {
	_, wasOurs := r.own.Swap(at, true) // first, or it could be published as the box's
	domain, sa := sockaddr(at)
	file, err := r.boxSocket(domain, unix.SOCK_STREAM, 0, func(fd int) error {
		// The connections of an earlier server in the box may linger on the port.
		if err := unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1); err != nil {
			return err
		}
		if err := unix.Bind(fd, sa); err != nil {
			return err
		}
		return unix.Listen(fd, maxConnections)
	})
	if err != nil {
		if !wasOurs {
			r.own.Delete(at)
		}
		return fmt.Errorf("listen on %s in the box: %w", at, err)
	}
	defer file.Close()
	l, err := net.FileListener(file)
	if err != nil {
		return err
	}
	r.serve(l.(*net.TCPListener), handle)
	return nil
}

// dialBox connects to a listener of the box.
func (r *Relay) dialBox(to netip.AddrPort) (*net.TCPConn, error) {
	domain, sa := sockaddr(to)
	file, err := r.boxSocket(domain, unix.SOCK_STREAM, 0, func(int) error { return nil })
	if err != nil {
		return nil, err
	}
	r.hold(file)
	defer r.release(file)
	raw, err := file.SyscallConn()
	if err != nil {
		return nil, err
	}
	_ = file.SetDeadline(time.Now().Add(dialTime))
	var result error
	err = raw.Write(func(fd uintptr) bool {
		// A repeated connect returns the outcome of the first.
		result = unix.Connect(int(fd), sa)
		if errors.Is(result, unix.EINPROGRESS) {
			result = unix.Connect(int(fd), sa)
		}
		return !errors.Is(result, unix.EALREADY)
	})
	if err = errors.Join(err, result); err != nil {
		return nil, err
	}
	return tcpConn(file)
}

// tcpConn turns file into a connection, and closes file.
func tcpConn(file *os.File) (*net.TCPConn, error) {
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return conn.(*net.TCPConn), nil
}

// servePackets calls handle for each packet, whose bytes last only for the call.
// It takes in what is waiting when the relay closes, and closes file.
func (r *Relay) servePackets(file *os.File, handle func(packet []byte, from unix.Sockaddr)) error {
	raw, err := file.SyscallConn()
	if err != nil {
		file.Close()
		return err
	}
	buffer := make([]byte, maxPacket)
	next := func(fd uintptr) bool {
		n, from, err := unix.Recvfrom(int(fd), buffer, 0)
		if err != nil {
			return false
		}
		handle(buffer[:n], from)
		return true
	}
	r.sending.Go(func() {
		defer file.Close()
		defer context.AfterFunc(r.closing, func() { _ = file.SetDeadline(time.Unix(1, 0)) })()
		for raw.Read(next) == nil {
		}
		_ = raw.Control(func(fd uintptr) {
			for r.aborted.Err() == nil && next(fd) {
			}
		})
	})
	return nil
}
