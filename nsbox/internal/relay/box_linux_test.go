package relay

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/integration/nstest"
	"github.com/nsbox/nsbox/nsbox/internal/loopback"
	"github.com/nsbox/nsbox/nsbox/internal/relay/nettest"
)

var must = nettest.Must

// testBox is a network namespace with a relay, in which the test is the client.
type testBox struct {
	*Relay
	t      *testing.T
	inside func(func())

	mu     sync.Mutex
	events []Event
}

func newBox(t *testing.T, config Config, allow ...string) *testBox {
	b := &testBox{t: t, inside: nstest.NewNetwork(t)}
	var err error
	b.inside(func() { err = loopback.Up() })
	must(t, err)
	config.Hosts, err = allowlist.ParseHosts(allow)
	must(t, err)
	config.OnEvent = func(e Event) {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.events = append(b.events, e)
	}
	b.Relay = New(config)
	t.Cleanup(func() { b.conns.abort(); b.Close() })
	return b
}

func (b *testBox) start() *testBox {
	return b.startLacking(func(int, int) bool { return false })
}

// startLacking starts the relay on a kernel that cannot make some kinds of socket.
func (b *testBox) startLacking(lacks func(domain, proto int) bool) *testBox {
	socket := func(domain, typ, proto int) (fd int, err error) {
		if lacks(domain, proto) {
			return -1, unix.EPROTONOSUPPORT
		}
		b.inside(func() { fd, err = unix.Socket(domain, typ|unix.SOCK_CLOEXEC, proto) })
		return fd, err
	}
	must(b.t, b.Prepare(socket))
	must(b.t, b.Start(socket))
	return b
}

func (b *testBox) lookup(name string) (netip.Addr, error) {
	// Package net would take the answer from the world's /etc/hosts.
	var conn net.Conn
	var err error
	b.inside(func() { conn, err = net.Dial("udp", "127.0.0.1:53") })
	if err != nil {
		return netip.Addr{}, err
	}
	defer conn.Close()
	if _, err := conn.Write(query(name)); err != nil {
		return netip.Addr{}, err
	}
	reply := make([]byte, 512)
	n, err := conn.Read(reply)
	if err != nil || reply[3]&15 != 0 {
		return netip.Addr{}, fmt.Errorf("lookup %s: code %d, %w", name, reply[3]&15, err)
	}
	return netip.AddrFrom4([4]byte(reply[n-4:])), nil
}

func query(name string) []byte {
	packet := []byte{0, 1, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0}
	for label := range strings.SplitSeq(name, ".") {
		packet = append(append(packet, byte(len(label))), label...)
	}
	return append(packet, 0, 0, 1, 0, 1)
}

func (b *testBox) tryDial(address string) (conn net.Conn, err error) {
	host, port, _ := net.SplitHostPort(address)
	if !isAddress(host) {
		addr, err := b.lookup(host)
		if err != nil {
			return nil, err
		}
		host = addr.String()
	}
	b.inside(func() { conn, err = net.Dial("tcp", net.JoinHostPort(host, port)) })
	return conn, err
}

func (b *testBox) connect(address string) *net.TCPConn {
	b.t.Helper()
	conn, err := b.tryDial(address)
	must(b.t, err)
	b.t.Cleanup(func() { conn.Close() })
	must(b.t, conn.SetDeadline(time.Now().Add(30*time.Second)))
	return conn.(*net.TCPConn)
}

func (b *testBox) listen(network, address string) (l net.Listener) {
	b.t.Helper()
	var err error
	b.inside(func() { l, err = net.Listen(network, address) })
	must(b.t, err)
	return l
}

func (b *testBox) client() *http.Client {
	return &http.Client{Transport: &http.Transport{
		ForceAttemptHTTP2: true,
		DialContext:       func(_ context.Context, _, address string) (net.Conn, error) { return b.tryDial(address) },
	}}
}

// count returns how many events are like want, whose Reason may be a part.
func (b *testBox) count(want Event) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(b.events), func(e Event) bool {
		if strings.Contains(e.Reason, want.Reason) {
			e.Reason = want.Reason
		}
		return e != want
	}))
}

func (b *testBox) await(want Event) {
	b.t.Helper()
	nettest.Eventually(b.t, fmt.Sprintf("%+v", want), func() bool { return b.count(want) > 0 })
}

// talk sends text and an end of file, and returns all that comes back.
func talk(conn net.Conn, text string) string {
	defer conn.Close()
	_, _ = io.WriteString(conn, text)
	_ = conn.(stream).CloseWrite()
	answer, _ := io.ReadAll(conn)
	return string(answer)
}

func dialWorld(t *testing.T, address string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	must(t, err)
	return conn
}

// get returns the body at url, or the error's text.
func get(client *http.Client, url string) string {
	answer, err := client.Get(url)
	if err != nil {
		return err.Error()
	}
	defer answer.Body.Close()
	body, _ := io.ReadAll(answer.Body)
	return string(body)
}

// site answers with the site that was asked for, and the request's body.
func site(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	fmt.Fprintf(w, "site=%s %s%s", r.Host, r.Proto, body)
}

func wantText(t *testing.T, got, part string) {
	t.Helper()
	if !strings.Contains(got, part) {
		t.Errorf("got %q, want %q in it", got, part)
	}
}

func wantNoText(t *testing.T, got, part string) {
	t.Helper()
	if strings.Contains(got, part) {
		t.Errorf("got %q, want no %q in it", got, part)
	}
}
