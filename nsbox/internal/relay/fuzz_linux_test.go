package relay

import (
	"bufio"
	"fmt"
	"net/http"
	"net/http/httputil"
	"path"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/nsbox/nsbox/nsbox/internal/relay/netlink"
)

func FuzzAnswerQuery(f *testing.F) {
	for _, name := range []string{"example.com", "a.localhost", "\x1b[2J.test", "1.2.3.4", "a:80"} {
		f.Add(query(name))
	}
	f.Fuzz(func(t *testing.T, packet []byte) {
		r := New(Config{OnEvent: func(e Event) {
			if strings.Trim(e.Host, "abcdefghijklmnopqrstuvwxyz0123456789.-_") != "" {
				t.Errorf("reported %q", e.Host)
			}
		}})
		defer r.Close()
		reply := r.resolver.respond("udp", packet)
		if reply == nil {
			return
		}
		var m dnsmessage.Message
		must(t, m.Unpack(reply))
		if len(reply) > 512 || len(m.Answers) > 0 && m.Answers[0].Body.(*dnsmessage.AResource).A != loopback4().As4() {
			t.Errorf("with nothing allowed: %v", m)
		}
	})
}

func FuzzEndpoints(f *testing.F) {
	f.Add([]byte("\x45\x00\x00\x28\x00\x00\x00\x00\x40\x06\x00\x00\xc6\x12\x00\x02\xc6\x12\x00\x01\x00\x16"))
	f.Fuzz(func(t *testing.T, packet []byte) {
		if from, _ := netlink.Endpoints(packet); from.Addr().Is4() && string(from.Addr().AsSlice()) != string(packet[12:16]) {
			t.Error(from)
		}
	})
}

func FuzzRedactor(f *testing.F) {
	f.Add("a sk-key sk-sk-keysk-ke", "sk-key", uint8(1))
	f.Add("aaaaab aab", "aab", uint8(2))
	f.Fuzz(func(t *testing.T, text, key string, step uint8) {
		if key == "" || step == 0 || strings.ContainsFunc(key, func(c rune) bool { return c <= ' ' }) {
			return
		}
		var got strings.Builder
		w, flush := redacting(&got, []credential{{key, "<>"}})
		for rest := text; rest != ""; rest = rest[min(int(step), len(rest)):] {
			_, err := w.Write([]byte(rest[:min(int(step), len(rest))]))
			must(t, err)
		}
		must(t, flush())
		if want := strings.ReplaceAll(text, key, "<>"); got.String() != want {
			t.Errorf("got %q, want %q", got.String(), want)
		}
	})
}

func TestRedactorTreatsGuessesAlike(t *testing.T) {
	for _, guess := range []string{"sk-dummy", "sk-wrong"} {
		var got strings.Builder
		w, _ := redacting(&got, []credential{{realKey, "<>"}})
		_, err := w.Write([]byte("text " + guess))
		if err != nil || got.String() != "text " {
			t.Errorf("%s: %q, %v", guess, got.String(), err)
		}
	}
}

func FuzzSecretRequest(f *testing.F) {
	f.Add("GET /v1/a HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer stand-in\r\n\r\n")
	f.Add("GET /v1/../a HTTP/1.1\r\nHost: x\r\nX-Api-Key: stand-in\r\n\r\n")
	s := &secretServer{upstream: upstream{authority: "api.test"}, path: "/v1", credentials: []credential{{realKey, "stand-in"}}}
	f.Fuzz(func(t *testing.T, text string) {
		sent, _ := passOn(s.admit, text)
		if sent != nil && (sent.URL.Host != "api.test" || !strings.Contains(text, "stand-in") || !strings.HasPrefix(path.Clean(sent.URL.Path)+"/", "/v1/")) {
			t.Errorf("sent %v", sent)
		}
	})
}

// passOn returns what a key proxy would send for the text of a request, if anything, and to whom.
func passOn(admit gate, text string) (*http.Request, upstream) {
	req, err := http.ReadRequest(bufio.NewReader(strings.NewReader(text)))
	if err != nil {
		return nil, upstream{}
	}
	to, refused := (&keyProxy{gate: admit}).admit(req)
	if refused != nil {
		return nil, to
	}
	out := req.Clone(req.Context())
	to.rewrite(&httputil.ProxyRequest{In: req, Out: out})
	return out, to
}

func FuzzProxies(f *testing.F) {
	f.Add("http://me:pw@proxy.test:3128", "*.example.com, 10.0.0.0/8")
	f.Fuzz(func(t *testing.T, url, noProxy string) {
		p, err := ParseProxies(url, url, noProxy)
		if way := p.tunnelFor(destination{host: "example.com", port: 443}); err == nil && way.proxy != nil &&
			(way.proxy.port == 0 || strings.ContainsAny(way.proxy.host, "\r\n")) {
			t.Errorf("%+v", way.proxy)
		}
	})
}

func FuzzNameservers(f *testing.F) {
	const conf = "# a comment\r\nnameserver 10.0.0.53\r\n\n  nameserver\tfe80::1%eth0 \nnameserver bad\n"
	if got := fmt.Sprint(nameservers(conf)); got != "[10.0.0.53 fe80::1%eth0]" {
		f.Fatalf("got %s", got)
	}
	f.Add(conf)
	f.Fuzz(func(t *testing.T, conf string) {
		if servers := nameservers(conf); len(servers) < 1 || len(servers) > 3 {
			t.Errorf("got %v", servers)
		}
	})
}
