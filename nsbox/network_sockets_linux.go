package nsbox

import (
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/wire"
)

// socketStock holds sockets of the box's namespace that init has made in advance.
// Asking for each by itself would add a millisecond to a start.
type socketStock struct {
	mu    sync.Mutex
	kinds []wire.Socket
	fds   []int
}

// askForSockets asks for what the relay needs at every start, and returns a function that
// waits for it. Init makes the sockets beside its mounts, so this is its first request.
func askForSockets(init *initConn, mode NetMode) (wait func() *socketStock) {
	if !mode.Relayed() {
		return func() *socketStock { return new(socketStock) }
	}
	socket := func(domain, typ, protocol int) wire.Socket {
		return wire.Socket{Domain: domain, Type: typ, Protocol: protocol}
	}
	wanted := []wire.Socket{
		socket(unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_ROUTE), socket(unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_SOCK_DIAG),
		socket(unix.AF_INET, unix.SOCK_STREAM, 0), socket(unix.AF_INET, unix.SOCK_DGRAM, 0),
		socket(unix.AF_INET, unix.SOCK_RAW, unix.IPPROTO_TCP), socket(unix.AF_INET6, unix.SOCK_RAW, unix.IPPROTO_TCP),
	}
	if netfilter := socket(unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_NETFILTER); mode == NetPublic {
		wanted = append(wanted, netfilter, netfilter, socket(unix.AF_INET6, unix.SOCK_STREAM, 0))
	}
	request := &wire.Message{Op: wire.OpSocket, Sockets: wanted}
	inbox, err := init.send(request)
	return sync.OnceValue(func() *socketStock {
		defer init.forget(request.ID)
		if err == nil {
			if reply, err := init.await(inbox); err == nil {
				return &socketStock{kinds: reply.Sockets[:len(reply.Files)], fds: reply.Files}
			}
		}
		return new(socketStock) // the build says what is wrong with init
	})
}

// take hands a socket over. If there is none, the kernel could not make that kind.
func (s *socketStock) take(domain, typ, protocol int) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := slices.Index(s.kinds, wire.Socket{Domain: domain, Type: typ, Protocol: protocol})
	if i < 0 {
		return -1, unix.EPROTONOSUPPORT
	}
	fd := s.fds[i]
	s.kinds, s.fds = slices.Delete(s.kinds, i, i+1), slices.Delete(s.fds, i, i+1)
	return fd, nil
}

func (s *socketStock) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	wire.CloseAll(s.fds)
	s.kinds, s.fds = nil, nil
}
