package relay

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nsbox/nsbox/nsbox/internal/relay/nettest"
)

const realKey = "sk-dummy-0123456789abcdef"

// secretBox returns a box whose upstream is handler, and a function that asks it.
func secretBox(t *testing.T, handler http.HandlerFunc) (b *testBox, placeholder string, ask func(path string, body io.Reader, header ...string) *http.Response) {
	nettest.Web(t, handler)
	b = newBox(t, Config{})
	base, placeholders, err := b.AddSecrets("https://api.test/v1", []string{realKey}, false)
	must(t, err)
	client := b.start().client()
	return b, placeholders[0], func(path string, body io.Reader, header ...string) *http.Response {
		t.Helper()
		req, err := http.NewRequest("POST", base+path, body)
		must(t, err)
		req.Host = "other.test"
		for i := 0; i < len(header); i += 2 {
			req.Header.Set(header[i], header[i+1])
		}
		answer, err := client.Transport.RoundTrip(req)
		must(t, err)
		return answer
	}
}

func whole(t *testing.T, answer *http.Response) string {
	t.Helper()
	defer answer.Body.Close()
	text, err := httputil.DumpResponse(answer, true)
	must(t, err)
	return string(text)
}

func TestSecretIsAddedForThePlaceholder(t *testing.T) {
	if !nettest.Enter(t) {
		return
	}
	seen := make(chan string, 10)
	b, placeholder, ask := secretBox(t, func(_ http.ResponseWriter, r *http.Request) {
		text, _ := httputil.DumpRequest(r, true)
		seen <- string(text)
	})
	whole(t, ask("/messages?beta=true", strings.NewReader(placeholder), "X-Api-Key", placeholder, "X-Other", placeholder, "Expect", "100-continue"))
	got := <-seen
	for _, want := range []string{"POST /v1/messages?beta=true ", "Host: api.test\r", "X-Api-Key: " + realKey, "X-Other: " + placeholder, "\r\n\r\n" + placeholder} {
		wantText(t, got, want)
	}
	whole(t, ask("", io.MultiReader(strings.NewReader("chunked body")), "Authorization", "Bearer "+placeholder))
	got = <-seen
	wantText(t, got, "Authorization: Bearer "+realKey)
	wantText(t, got, "chunked body")
	if n := b.count(Event{Kind: Connected, Host: "api.test", Port: 443}); n != 1 {
		t.Errorf("%d connections for two requests", n)
	}

	wantText(t, whole(t, ask("/messages", nil)), "401")
	wantText(t, whole(t, ask("/messages", nil, "X-Api-Key", placeholder+"x")), "401")
	for _, path := range []string{"0", "/../admin", "/%2e%2E/admin"} {
		wantText(t, whole(t, ask(path, nil, "X-Api-Key", placeholder)), "403")
	}
	wantText(t, whole(t, ask("", nil, "X-Api-Key", placeholder, "Upgrade", "websocket")), "426")
	if len(seen) > 0 {
		t.Errorf("a refused request arrived: %s", <-seen)
	}
}

func TestSecretDoesNotComeBack(t *testing.T) {
	if !nettest.Enter(t) {
		return
	}
	var followed atomic.Bool
	b, placeholder, ask := secretBox(t, func(w http.ResponseWriter, r *http.Request) {
		key := r.Header.Get("X-Api-Key")
		switch r.URL.Path {
		case "/v1/header":
			w.Header().Set("X-Echo", "["+key+"]")
		case "/v1/interim":
			w.Header().Set("Link", key)
			w.WriteHeader(http.StatusEarlyHints)
			w.Header().Set("Trailer", "X-Late")
			w.Header().Set(key, "in a name")
			fmt.Fprint(w, "early")
			w.Header().Set("X-Late", key)
			w.Header().Set(http.TrailerPrefix+"X-Unannounced", key)
		case "/v1/body":
			fmt.Fprint(w, "["+key+"]")
		case "/v1/split":
			for _, c := range "[" + key + "]" {
				fmt.Fprintf(w, "%c", c)
				w.(http.Flusher).Flush()
			}
		case "/v1/away":
			http.Redirect(w, r, "https://other.test/["+key+"]", http.StatusTemporaryRedirect)
		case "/v1/near":
			http.Redirect(w, r, "https://api.test/v1/body", http.StatusTemporaryRedirect)
		case "/v1/compressed":
			w.Header().Set("Content-Encoding", "br")
			fmt.Fprint(w, "x")
		default:
			followed.Store(true)
		}
	})
	for _, path := range []string{"/header", "/body", "/split", "/away"} {
		answer := ask(path, nil, "X-Api-Key", placeholder)
		body, err := io.ReadAll(answer.Body)
		must(t, err)
		got := fmt.Sprint(answer.Header, string(body))
		wantText(t, got, "["+placeholder+"]")
		wantNoText(t, got, realKey)
	}
	wantText(t, whole(t, ask("/near", nil, "X-Api-Key", placeholder)), "Location: http://127.0.0.1:800/v1/body")
	wantText(t, whole(t, ask("/compressed", nil, "X-Api-Key", placeholder)), "502")
	old := fetch(b.connect("127.0.0.1:800"), "GET /v1/body HTTP/1.0\r\nHost: x\r\nX-Api-Key: "+placeholder+"\r\n\r\n")
	wantText(t, old, "\r\n\r\n["+placeholder+"]")
	raw := fetch(b.connect("127.0.0.1:800"), "GET /v1/interim HTTP/1.1\r\nHost: x\r\nConnection: close\r\nX-Api-Key: "+placeholder+"\r\n\r\n")
	wantText(t, raw, "Link: "+placeholder)
	wantNoText(t, strings.ToLower(raw), realKey)
	if followed.Load() {
		t.Error("a redirect was followed")
	}
}

func TestSecretStreams(t *testing.T) {
	if !nettest.Enter(t) {
		return
	}
	events, cancelled := make(chan string), make(chan bool)
	b, placeholder, ask := secretBox(t, func(w http.ResponseWriter, r *http.Request) {
		for {
			w.(http.Flusher).Flush()
			select {
			case event := <-events:
				if event == "" {
					panic(http.ErrAbortHandler)
				}
				fmt.Fprint(w, event)
			case <-r.Context().Done():
				close(cancelled)
				return
			}
		}
	})
	answer := ask("", nil, "X-Api-Key", placeholder)
	in := bufio.NewReader(answer.Body)
	for _, event := range []string{"data: one\n", "data: sk-dummy\n"} {
		events <- event // the next is not sent until this one has arrived
		got, err := in.ReadString('\n')
		must(t, err)
		wantText(t, got, event)
	}
	answer.Body.Close()
	<-cancelled

	answer = ask("", nil, "X-Api-Key", placeholder)
	events <- ""
	if _, err := io.ReadAll(answer.Body); err == nil {
		t.Error("a cut answer looks whole")
	}
	nettest.Eventually(t, "the connections to end", func() bool { return b.conns.count.Load() == 0 })
}

func TestSecretNeedsATrustedUpstream(t *testing.T) {
	if !nettest.Enter(t) {
		return
	}
	nettest.Web(t, http.HandlerFunc(site))
	b := newBox(t, Config{})
	for upstream, want := range map[string]string{"https://api.test": "site=api.test", "https://localhost": "certificate", "http://localhost:7000": "refused"} {
		base, placeholders, err := b.AddSecrets(upstream, []string{realKey}, true)
		must(t, err)
		wantText(t, fetch(dialWorld(t, strings.TrimPrefix(base, "http://")), "GET / HTTP/1.0\r\nHost: x\r\nApi-Key: "+placeholders[0]+"\r\n\r\n"), want)
	}
}

func TestShortKeyLeavesAnswersAlone(t *testing.T) {
	if !nettest.Enter(t) {
		return
	}
	nettest.Web(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "go test, with the key ", r.Header.Get("Api-Key"))
	}))
	b := newBox(t, Config{})
	_, placeholders, err := b.AddSecrets("http://api.test", []string{"test"}, false)
	must(t, err)
	got := fetch(b.start().connect("127.0.0.1:800"), "GET / HTTP/1.0\r\nHost: x\r\nApi-Key: "+placeholders[0]+"\r\n\r\n")
	wantText(t, got, "go test, with the key test")
}

func TestEndOfTheBoxIsNoFailure(t *testing.T) {
	if !nettest.Enter(t) {
		return
	}
	silent := nettest.Listen(t, ":443")
	for _, upstreamLeaves := range []bool{true, false} {
		b := newBox(t, Config{})
		_, placeholders, err := b.AddSecrets("https://api.test", []string{realKey}, false)
		must(t, err)
		fmt.Fprint(b.start().connect("127.0.0.1:800"), "GET / HTTP/1.1\r\nHost: x\r\nApi-Key: "+placeholders[0]+"\r\n\r\n")
		handshake, err := silent.Accept()
		must(t, err)
		failure := Event{Kind: Failed, Host: "api.test", Port: 443}
		if upstreamLeaves {
			handshake.Close()
			b.await(failure)
		} else if b.Close(); b.count(failure) > 0 {
			t.Errorf("events: %v", b.events)
		}
		handshake.Close()
	}
}

// fetch sends a request and reads to the end. It keeps its side open, since to close that gives the request up.
func fetch(conn net.Conn, request string) string {
	defer conn.Close()
	fmt.Fprint(conn, request)
	text, _ := io.ReadAll(conn)
	return string(text)
}
