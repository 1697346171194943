package relay

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// maxPacket is more than any DNS query needs.
const maxPacket = 1500

// SocketFunc is socket(2) in the network namespace of a box.
type SocketFunc = func(domain, typ, proto int) (int, error)

// boxSockets listens and connects inside the box's network namespace.
type boxSockets struct {
	conns  *connections
	source atomic.Pointer[SocketFunc]
	own    sync.Map // has each netip.AddrPort on which the relay listens
}

func (b *boxSockets) socket(domain, typ, proto int) (int, error) {
	return (*b.source.Load())(domain, typ, proto)
}

// isOwn reports whether the listener on an address is the relay's, and not the box's.
func (b *boxSockets) isOwn(at netip.AddrPort) bool {
	_, own := b.own.Load(at)
	return own
}

// open returns a non-blocking socket on which setUp has run.
func (b *boxSockets) open(domain, typ, proto int, setUp func(fd int) error) (*os.File, error) {
	fd, err := b.socket(domain, typ, proto)
	if err != nil {
		return nil, err
	}
	if typ == unix.SOCK_STREAM {
		// Where BBR is the default, its pacing halves the speed of a loopback.
		_ = unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno")
	}
	if err := cmp.Or(unix.SetNonblock(fd, true), setUp(fd)); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), "socket"), nil
}

// listen runs handle for each connection to an address of the box.
func (b *boxSockets) listen(at netip.AddrPort, handle func(client)) error {
	_, wasOwn := b.own.Swap(at, true) // first, or the publisher could take the listener for the box's
	domain, sa := sockaddr(at)
	file, err := b.open(domain, unix.SOCK_STREAM, 0, func(fd int) error {
		// The connections of an earlier server in the box may linger on the port.
		if err := cmp.Or(unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_REUSEADDR, 1), unix.Bind(fd, sa)); err != nil {
			return err
		}
		return unix.Listen(fd, maxConnections)
	})
	if err != nil {
		if !wasOwn {
			b.own.Delete(at)
		}
		return fmt.Errorf("listen on %s in the box: %w", at, err)
	}
	defer file.Close()
	l, err := net.FileListener(file)
	if err != nil {
		return err
	}
	b.conns.serve(l.(*net.TCPListener), handle)
	return nil
}

// dial connects to a listener of the box.
func (b *boxSockets) dial(to netip.AddrPort) (*net.TCPConn, error) {
	domain, sa := sockaddr(to)
	file, err := b.open(domain, unix.SOCK_STREAM, 0, func(int) error { return nil })
	if err != nil {
		return nil, err
	}
	b.conns.hold(file)
	defer b.conns.release(file)
	raw, _ := file.SyscallConn() // it fails only for a nil file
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

// servePackets calls handle for each packet, whose bytes are valid only during the call.
// When the relay closes, it handles the packets that are still queued, and closes file.
func (b *boxSockets) servePackets(file *os.File, handle func(packet []byte, from unix.Sockaddr)) {
	raw, _ := file.SyscallConn() // it fails only for a nil file
	buffer := make([]byte, maxPacket)
	next := func(fd uintptr) bool {
		n, from, err := unix.Recvfrom(int(fd), buffer, 0)
		if err == nil {
			handle(buffer[:n], from)
		}
		return err == nil
	}
	b.conns.sending.Go(func() {
		defer file.Close()
		defer context.AfterFunc(b.conns.closing, func() { _ = file.SetDeadline(time.Unix(1, 0)) })()
		for raw.Read(next) == nil {
		}
		_ = raw.Control(func(fd uintptr) {
			for b.conns.aborted.Err() == nil && next(fd) {
			}
		})
	})
}

// control runs f on the descriptor of a socket that is still open.
func control(socket syscall.Conn, f func(fd int) error) error {
	raw, err := socket.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Control(func(fd uintptr) { err = f(int(fd)) })
	return cmp.Or(closed, err)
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

func loopback4() netip.Addr { return netip.AddrFrom4([4]byte{127, 0, 0, 1}) }

// loopbacks returns the two addresses of localhost.
func loopbacks() []netip.Addr { return []netip.Addr{loopback4(), netip.IPv6Loopback()} }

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
