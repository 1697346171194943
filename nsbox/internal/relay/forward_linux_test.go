package relay

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/relay/nettest"
	"github.com/nsbox/nsbox/nsbox/internal/relay/web"
)

func TestNamesAndPorts(t *testing.T) {
	if !nettest.Enter(t) {
		return
	}
	nettest.Web(t, http.HandlerFunc(site))
	nettest.Serve(t, nettest.Listen(t, ":7000"), nettest.Echo)
	b := newBox(t, Config{}, "allowed.test", "*.wild.test", "inner.test", "absent.test", nettest.Private+":7000", "["+nettest.Private6+"]:7000").start()

	wantText(t, get(b.client(), "http://allowed.test"), "site=allowed.test HTTP/1.1")
	wantText(t, get(b.client(), "https://ALLOWED.test"), "HTTP/2.0")
	wantText(t, get(b.client(), "https://a.wild.test"), "site=a.wild.test")
	wantText(t, get(b.client(), "https://inner.test"), "site=inner.test")
	wantText(t, talk(b.connect(nettest.Private+":7000"), "four"), "four")
	wantText(t, talk(b.connect("["+nettest.Private6+"]:7000"), "six"), "six")
	b.await(Event{Kind: Connected, Host: "allowed.test", Port: 443})

	wantText(t, get(b.client(), "http://absent.test"), "nsbox: absent.test:80")
	b.await(Event{Kind: Failed, Host: "absent.test", Port: 80})

	for url, want := range map[string]Event{
		"http://other.test":         {Host: "other.test", Rule: "other.test"},
		"http://inner.wild.test":    {Host: "inner.wild.test", Port: 80, Rule: "inner.wild.test", Reason: "public"},
		"https://loop.wild.test":    {Host: "loop.wild.test", Port: 443, Rule: "loop.wild.test", Reason: "public"},
		"http://" + nettest.Private: {Host: nettest.Private, Port: 80, Rule: nettest.Private},
	} {
		wantText(t, get(http.DefaultClient, url), "site=")
		wantNoText(t, get(b.client(), url), "site=")
		b.await(want)
	}
	for _, address := range []string{"allowed.test:7000", nettest.Public + ":7000", "127.0.0.1:7000", "127.0.0.1:80", "[::1]:7000"} {
		dialWorld(t, address).Close()
		if _, err := b.tryDial(address); !errors.Is(err, unix.ECONNREFUSED) && !errors.Is(err, unix.ENETUNREACH) {
			t.Errorf("%s: %v", address, err)
		}
	}
	b.await(Event{Host: "allowed.test", Port: 7000, Rule: "allowed.test:7000"})
}

func TestLookupsStayInside(t *testing.T) {
	if !nettest.Enter(t) {
		return
	}
	dns, err := net.ListenPacket("udp", "127.0.0.1:53")
	must(t, err)
	b := newBox(t, Config{}, "*.wild.test").start()
	for range 2 {
		if _, err := b.lookup("refused.test"); err == nil {
			t.Error("a refused name resolved")
		}
	}
	_, err = b.lookup("unused.wild.test")
	must(t, err)
	go talk(b.connect("used.wild.test:80"), "GET / HTTP/1.1\r\nHost: used.wild.test\r\n\r\n")

	first := make([]byte, 512)
	_, _, err = dns.ReadFrom(first)
	must(t, err)
	wantText(t, string(first), "\x04used\x04wild")
	if n := b.count(Event{Host: "refused.test", Rule: "refused.test"}); n != 1 {
		t.Errorf("the refusal was reported %d times", n)
	}
}

// dribble sends a ClientHello as records of one byte each.
type dribble struct {
	net.Conn
	done bool
}

func (d *dribble) Write(p []byte) (int, error) {
	if d.done {
		return d.Conn.Write(p)
	}
	d.done = true
	for _, b := range p[5:] {
		if _, err := d.Conn.Write([]byte{22, 3, 1, 0, 1, b}); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}

func TestServerName(t *testing.T) {
	if !nettest.Enter(t) {
		return
	}
	nettest.Web(t, http.HandlerFunc(site))
	nettest.Serve(t, nettest.Listen(t, ":8443"), func(c *net.TCPConn) { pipeTo(c, c, "127.0.0.1:443") })
	b := newBox(t, Config{}, "allowed.test", "allowed.test:8443").start()
	shake := func(conn net.Conn, name string) error {
		defer conn.Close()
		return tls.Client(conn, &tls.Config{ServerName: name, InsecureSkipVerify: name == ""}).Handshake()
	}
	for _, address := range []string{"allowed.test:443", "allowed.test:8443"} {
		must(t, shake(b.connect(address), "allowed.test"))
		must(t, shake(&dribble{Conn: b.connect(address)}, "allowed.test"))
		must(t, shake(&dribble{Conn: dialWorld(t, address)}, "other.test"))
		if shake(b.connect(address), "other.test") == nil || shake(&dribble{Conn: b.connect(address)}, "other.test") == nil {
			t.Errorf("%s led to another site", address)
		}
	}
	b.await(Event{Host: "allowed.test", Port: 443, Reason: "another site, other.test"})
	must(t, shake(dialWorld(t, "allowed.test:443"), ""))
	wantText(t, fmt.Sprint(shake(b.connect("allowed.test:443"), "")), "access denied")
}

func pipeTo(c net.Conn, in io.Reader, address string) {
	up, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	defer up.Close()
	go func() {
		_, _ = io.Copy(up, in)
		_ = up.(stream).CloseWrite()
	}()
	_, _ = io.Copy(c, up)
}

func TestHostHeader(t *testing.T) {
	if !nettest.Enter(t) {
		return
	}
	nettest.Web(t, http.HandlerFunc(site))
	nettest.Serve(t, nettest.Listen(t, ":8080"), func(c *net.TCPConn) { pipeTo(c, c, "127.0.0.1:80") })
	b := newBox(t, Config{}, "allowed.test", "allowed.test:8080").start()
	const post, other = "POST / HTTP/1.1\r\nHost: allowed.test\r\n", "GET / HTTP/1.1\r\nHost: other.test\r\n\r\n"
	for _, address := range []string{"allowed.test:80", "allowed.test:8080"} {
		for request, want := range map[string]string{
			other: "",
			"GET http://other.test/ HTTP/1.1\r\nHost: allowed.test\r\n\r\n":                    "",
			post + "Content-Length: 2\r\n\r\nhi" + other:                                       "HTTP/1.1hi",
			post + "Transfer-Encoding: chunked\r\n\r\n1;x\r\nh\r\n1\r\no\r\n0\r\n\r\n" + other: "HTTP/1.1ho",
			post + "Transfer-Encoding: chunked\r\nContent-Length: 42\r\n\r\n0\r\n\r\n" + other: "",
		} {
			wantText(t, talk(dialWorld(t, address), request), "site=other.test")
			got := talk(b.connect(address), request)
			wantNoText(t, got, "site=other.test")
			wantText(t, got, want)
		}
	}
	wantText(t, talk(b.connect("allowed.test:80"), other), "403 Forbidden")
	wantText(t, talk(b.connect("allowed.test:443"), "SSH-2.0-client\r\n"), "neither TLS nor HTTP/1")
	if got := talk(b.connect("allowed.test:80"), strings.Repeat(post+"\r\n", 50)); strings.Count(got, "site=") != 50 {
		t.Errorf("50 requests on one connection: %q", got)
	}
}

func TestWebSocket(t *testing.T) {
	if !nettest.Enter(t) {
		return
	}
	nettest.Web(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/switch" || r.Header.Get("Upgrade") == "" {
			site(w, r)
			return
		}
		conn, in, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\n\r\n")
		_, _ = io.Copy(conn, in)
	}))
	b := newBox(t, Config{}, "allowed.test").start()
	upgrade := func(conn net.Conn, path, protocol string) (status int, rest string) {
		fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: allowed.test\r\nUpgrade: %s\r\n\r\n", path, protocol)
		_, status, err := web.ReadResponse(conn)
		must(t, err)
		return status, talk(conn, "GET / HTTP/1.1\r\nHost: other.test\r\n\r\n")
	}
	if status, rest := upgrade(b.connect("allowed.test:80"), "/switch", "websocket"); status != 101 || !strings.HasPrefix(rest, "GET") {
		t.Errorf("a WebSocket: %d %q", status, rest)
	}
	for path, protocol := range map[string]string{"/declined": "websocket", "/switch": "h2c"} {
		_, rest := upgrade(dialWorld(t, "allowed.test:80"), path, protocol)
		wantText(t, rest, "other.test")
		_, rest = upgrade(b.connect("allowed.test:80"), path, protocol)
		wantNoText(t, rest, "other.test")
	}
}

func TestBoxCanListenOnAnAllowedPort(t *testing.T) {
	if !nettest.Enter(t) {
		return
	}
	say := func(text string) func(*net.TCPConn) { return func(c *net.TCPConn) { fmt.Fprint(c, text) } }
	b := newBox(t, Config{}, "allowed.test:5432", "allowed.test:6379", "["+nettest.Private6+"]:5432").start()
	nettest.Serve(t, b.listen("tcp", ":6379"), say("box")) // before the lookup
	_, err := b.lookup("allowed.test")
	must(t, err)
	nettest.Serve(t, b.listen("tcp", ":5432"), say("box")) // and after
	for _, port := range []string{":5432", ":6379"} {
		nettest.Serve(t, nettest.Listen(t, port), say("world"))
		conn := b.connect("allowed.test" + port)
		must(t, conn.SetDeadline(time.Now().Add(5*time.Second)))
		got, _ := io.ReadAll(conn) // the server speaks first
		wantText(t, string(got), "world")
		wantText(t, talk(b.connect("127.0.0.1"+port), ""), "box")
	}
	wantText(t, talk(b.connect("["+nettest.Private6+"]:5432"), ""), "world")
}

func TestWithoutOptionalModules(t *testing.T) {
	if !nettest.Enter(t) {
		return
	}
	nettest.Serve(t, nettest.Listen(t, ":5432"), nettest.Echo)
	b := newBox(t, Config{PublishAll: true}, "allowed.test:5432", "other.test:6379")
	b.startLacking(func(domain, proto int) bool { return domain == unix.AF_NETLINK && proto != unix.NETLINK_ROUTE })
	wantText(t, talk(b.connect("allowed.test:5432"), "hello"), "hello")
	defer b.listen("tcp", ":6379").Close()
	_, err := b.lookup("other.test")
	must(t, err)
	b.await(Event{Kind: Failed, Host: "other.test", Reason: "address already in use"})
	b.await(Event{Kind: Failed, Reason: "tcp_diag"})
}
