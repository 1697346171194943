package relay

import (
	"fmt"
	"net"
	"net/http"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/relay/nettest"
)

// startPublic starts a public box that can open so many netfilter sockets. The first
// is for the rules, and the second for the queue.
func startPublic(t *testing.T, netfilterSockets int, allow ...string) *testBox {
	return newBox(t, Config{Public: true}, allow...).startLacking(func(domain, proto int) bool {
		if domain == unix.AF_NETLINK && proto == unix.NETLINK_NETFILTER {
			netfilterSockets--
			return netfilterSockets < 0
		}
		return false
	})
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
	for i := range attempts {
		b.inside(func() {
			fd, _ := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_NONBLOCK, 0)
			// Two attempts from one port would look like a repeated packet.
			_ = unix.Bind(fd, &unix.SockaddrInet4{Port: 20000 + i})
			_ = unix.Connect(fd, &unix.SockaddrInet4{Addr: [4]byte(net.ParseIP(nettest.Private).To4()), Port: 7000}) // it is in progress
			unix.Close(fd)
		})
	}
	nettest.Eventually(t, "the dials", func() bool { return b.count(Event{Kind: Connected, Host: nettest.Private, Port: 7000}) >= attempts })
	nettest.Eventually(t, "their end", func() bool {
		// Under load an attempt can connect before it is closed, and the pipe that served it is kept.
		b.conns.pipes.mu.Lock()
		defer b.conns.pipes.mu.Unlock()
		return nettest.Descriptors(t)-2*len(b.conns.pipes.idle) <= before
	})
}

// The box connects to most names by their real address, which does not tell the relay the name.
func TestPublicBoxGetsLoginsForPublicServers(t *testing.T) {
	if !nettest.Enter(t) {
		return
	}
	for _, withLogin := range []bool{false, true} {
		b := newBox(t, Config{Public: true}, "far.test")
		if withLogin {
			must(t, b.AddLogin(Login{URL: "http://far.test", Authorization: "Bearer dummy"}))
		}
		addr, err := b.start().lookup("far.test")
		must(t, err)
		if isReal := addr.String() == nettest.Unreachable; isReal == withLogin {
			t.Errorf("with a login: %v; the address is %s", withLogin, addr)
		}
	}
	nettest.Web(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, "got ", r.Header.Get("Authorization")) }))
	b := newBox(t, Config{Public: true}, nettest.Private)
	must(t, b.AddLogin(Login{URL: "http://" + nettest.Private, Authorization: "Bearer dummy"}))
	wantText(t, get(b.start().client(), "http://"+nettest.Private), "got Bearer dummy")
}
