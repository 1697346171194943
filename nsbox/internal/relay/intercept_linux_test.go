package relay

import (
	"net"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/relay/nettest"
)

// startPublic starts a public box that can open so many netfilter sockets. The first
// is for the rules, and the second for the queue.
func startPublic(t *testing.T, netfilterSockets int, allow ...string) *testBox {
	b := newBox(t, Config{Public: true}, allow...)
	must(t, b.Prepare(func(domain, typ, proto int) (fd int, err error) {
		if domain == unix.AF_NETLINK && proto == unix.NETLINK_NETFILTER {
			if netfilterSockets--; netfilterSockets < 0 {
				return -1, unix.EPROTONOSUPPORT
			}
		}
		b.inside(func() { fd, err = unix.Socket(domain, typ|unix.SOCK_CLOEXEC, proto) })
		return fd, err
	}))
	return b.start()
}

func TestPublicWithoutTheQueue(t *testing.T) {
	if !nettest.Enter(t) {
		return
	}
	nettest.Serve(t, nettest.Listen(t, ":7000"), nettest.Echo)
	b := startPublic(t, 1, nettest.Private+":7000")
	wantText(t, talk(b.connect(nettest.Private+":7000"), "hello"), "hello")
	for _, host := range []string{nettest.Public, nettest.Private6} { // the first is the world's own
		if conn, err := b.tryDial(net.JoinHostPort(host, "7000")); err == nil {
			wantNoText(t, talk(conn, "hello"), "hello")
		}
		b.await(Event{Kind: Refused, Host: host, Port: 7000, Rule: net.JoinHostPort(host, "7000")})
	}
}

// A client that tries several addresses at once leaves all but one before they answer.
func TestAbandonedConnectionsAreClosed(t *testing.T) {
	if !nettest.Enter(t) {
		return
	}
	nettest.Serve(t, nettest.Listen(t, ":7000"), nettest.Echo)
	b := startPublic(t, 2, nettest.Private+":7000")
	before := nettest.Descriptors(t)
	const attempts = 50
	for range attempts {
		b.inside(func() {
			fd, _ := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_NONBLOCK, 0)
			_ = unix.Connect(fd, &unix.SockaddrInet4{Addr: [4]byte(net.ParseIP(nettest.Private).To4()), Port: 7000}) // it is in progress
			unix.Close(fd)
		})
	}
	nettest.Eventually(t, "the dials", func() bool { return b.count(Event{Kind: Connected, Host: nettest.Private, Port: 7000}) >= attempts })
	nettest.Eventually(t, "their end", func() bool { return nettest.Descriptors(t) <= before })
}
