package relay

import (
	"fmt"
	"net"
	"net/http"
	"testing"

	"github.com/nsbox/nsbox/nsbox/internal/relay/nettest"
)

// proxyOrSite is a proxy that knows one more name than the world's resolver.
func proxyOrSite(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.Method != "CONNECT" && !r.URL.IsAbs():
		site(w, r)
	case r.Header.Get("Proxy-Authorization") != "Basic bWU6cEBzcw==":
		w.WriteHeader(http.StatusProxyAuthRequired)
	case r.Method == "CONNECT":
		conn, in, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
		_, port, _ := net.SplitHostPort(r.Host)
		pipeTo(conn, in, "127.0.0.1:"+port)
	default:
		fmt.Fprint(w, "proxied ", r.URL)
	}
}

func TestProxy(t *testing.T) {
	if !nettest.Enter(t) {
		return
	}
	nettest.Web(t, http.HandlerFunc(proxyOrSite))
	nettest.Serve(t, nettest.Listen(t, "127.0.0.1:22"), nettest.Echo)
	through := func(url string) *testBox {
		proxies, err := ParseProxies(url, url, "example.com, .inner.test")
		must(t, err)
		return newBox(t, Config{Proxies: proxies}, "allowed.test", "allowed.test:22", "inner.test", "*.wild.test").start()
	}
	for _, url := range []string{"me:p%40ss@proxy.test", "https://me:p%40ss@proxy.test/"} {
		b := through(url)
		client := b.client()
		for range 2 {
			wantText(t, get(client, "http://allowed.test/a?b"), "proxied http://allowed.test/a?b")
		}
		wantText(t, get(client, "https://unlisted.wild.test"), "site=unlisted.wild.test HTTP/2.0")
		wantText(t, talk(b.connect("allowed.test:22"), "raw"), "raw")
		wantText(t, get(client, "http://inner.test"), "site=inner.test")
		wantText(t, get(client, "http://inner.wild.test"), "public address")
	}
	b := through("http://me:wrong@proxy.test")
	wantNoText(t, get(b.client(), "https://allowed.test"), "site=")
	b.await(Event{Kind: Failed, Host: "allowed.test", Port: 443, Reason: "proxy proxy.test:80: answered with status 407", ByProxy: true})
}

func TestNoProxy(t *testing.T) {
	for list, want := range map[string]bool{
		"": false, "*": true, "example.com": true, ".example.com": true, "*.example.com": true, "x, EXAMPLE.com": true,
		"ample.com": false, "a.example.com:443": true, "a.example.com:80": false, "b.a.example.com": false, "<local>,.": false,
	} {
		p, err := ParseProxies("", "", list)
		must(t, err)
		if got := p.isDirect(destination{host: "a.example.com", port: 443}); got != want {
			t.Errorf("%q: %v", list, got)
		}
	}
	p, _ := ParseProxies("", "", "10.0.0.0/8,fd00::1")
	for host, want := range map[string]bool{"10.1.2.3": true, "192.0.2.1": false, "fd00::1": true, "127.0.0.1": true, "localhost": true} {
		if got := p.isDirect(destination{host: host}); got != want {
			t.Errorf("%s: %v", host, got)
		}
	}
}

func TestBadProxyKeepsItsPassword(t *testing.T) {
	for _, url := range []string{"socks4://me:hunter2@proxy.test", "http://me:hunter2@", "http://me:hunter2%@proxy.test"} {
		_, err := ParseProxies("", url, "")
		wantText(t, fmt.Sprint(err), "bad HTTPS_PROXY")
		wantNoText(t, fmt.Sprint(err), "hunter2")
	}
}
