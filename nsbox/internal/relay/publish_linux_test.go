package relay

import (
	"fmt"
	"net"
	"testing"

	"github.com/nsbox/nsbox/nsbox/internal/relay/nettest"
)

func wantClosed(t *testing.T, address string) {
	t.Helper()
	if conn, err := net.Dial("tcp", address); err == nil {
		conn.Close()
		t.Errorf("%s is open", address)
	}
}

func TestPublish(t *testing.T) {
	if !nettest.Enter(t) {
		return
	}
	b := newBox(t, Config{PublishAll: true, HostPorts: []int{7000}}, nettest.Private).start()
	for port, on := range map[int][2]string{
		3000: {"tcp4", "127.0.0.1"}, 3001: {"tcp4", ""}, 3002: {"tcp6", "[::1]"}, 3003: {"tcp6", ""}, 3004: {"tcp", ""},
	} {
		l := b.listen(on[0], fmt.Sprint(on[1], ":", port))
		nettest.Serve(t, l, nettest.Echo)
		b.await(Event{Kind: Published, Port: port})
		wantText(t, talk(dialWorld(t, fmt.Sprint("127.0.0.1:", port)), "four"), "four")
		wantClosed(t, fmt.Sprint(nettest.Public, ":", port))
		open := dialWorld(t, fmt.Sprint("[::1]:", port))
		fmt.Fprint(open, "x")
		_, err := open.Read(make([]byte, 1))
		must(t, err)

		l.Close()
		b.await(Event{Kind: Withdrawn, Port: port})
		wantClosed(t, fmt.Sprint("127.0.0.1:", port))
		wantClosed(t, fmt.Sprint("[::1]:", port))
		wantText(t, talk(open, "still open"), "still open")
	}
	wantClosed(t, "127.0.0.1:7000") // the relay's own listeners
	wantClosed(t, "127.0.0.1:80")
}

func TestPublishNamedAndTaken(t *testing.T) {
	if !nettest.Enter(t) {
		return
	}
	taken := nettest.Listen(t, "[::1]:3000")
	b := newBox(t, Config{Publish: []PortMap{{3000, 3000}}}).start()
	nettest.Serve(t, b.listen("tcp", ":3001"), nettest.Echo)
	nettest.Serve(t, b.listen("tcp", ":3000"), nettest.Echo)
	b.await(Event{Kind: PortTaken, Port: 3000, Reason: "in use"})
	wantClosed(t, "127.0.0.1:3000")
	taken.Close()
	b.await(Event{Kind: Published, Port: 3000})
	wantText(t, talk(dialWorld(t, "127.0.0.1:3000"), "hello"), "hello")
	wantClosed(t, "127.0.0.1:3001")
}

func TestPublishLimit(t *testing.T) {
	if !nettest.Enter(t) {
		return
	}
	b := newBox(t, Config{PublishAll: true}).start()
	for i := range maxPublished + 10 {
		defer b.listen("tcp", fmt.Sprint(":", 3000+i)).Close()
	}
	b.await(Event{Kind: Limit, Reason: "ports to publish"})
	if b.Close(); len(b.events) != maxPublished+1 {
		t.Errorf("%d events", len(b.events))
	}
}

func TestHostPorts(t *testing.T) {
	if !nettest.Enter(t) {
		return
	}
	for _, address := range []string{"127.0.0.1:7000", "[::1]:7001", "127.0.0.1:7002", "127.0.0.1:7003"} {
		nettest.Serve(t, nettest.Listen(t, address), nettest.Echo)
	}
	b := newBox(t, Config{HostPorts: []int{7000, 7001, 7000}}, "localhost:7002", "127.0.0.1:7000").start()
	for _, address := range []string{"127.0.0.1:7000", "[::1]:7000", "127.0.0.1:7001", "localhost:7002"} {
		wantText(t, talk(b.connect(address), "hello"), "hello")
	}
	if _, err := b.tryDial("127.0.0.1:7003"); err == nil {
		t.Error("another port of the host is open")
	}
}
