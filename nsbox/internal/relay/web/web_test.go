package web

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
)

// tape is a connection that reads from in and records what is written.
type tape struct {
	net.Conn
	in  io.Reader
	out bytes.Buffer
}

func (t *tape) Read(p []byte) (int, error)  { return t.in.Read(p) }
func (t *tape) Write(p []byte) (int, error) { return t.out.Write(p) }

func clientHello(name string) []byte {
	conn := &tape{in: strings.NewReader("")}
	_ = tls.Client(conn, &tls.Config{ServerName: name, InsecureSkipVerify: true}).Handshake()
	return conn.out.Bytes()
}

func prefixed(size int, s string) string {
	return string([]byte{byte(len(s) >> 16), byte(len(s) >> 8), byte(len(s))}[3-size:]) + s
}

func helloWith(extensions string) string {
	body := "\x03\x03" + strings.Repeat("r", 32) + "\x00\x00\x02\x13\x01\x01\x00" + prefixed(2, extensions)
	return "\x16\x03\x01" + prefixed(2, "\x01"+prefixed(3, body))
}

func nameExtension(names ...string) (list string) {
	for _, name := range names {
		list += "\x00" + prefixed(2, name)
	}
	return "\x00\x00" + prefixed(2, prefixed(2, list))
}

func TestReadHello(t *testing.T) {
	// Browsers send such a decoy with every ClientHello.
	encryptedHello := "\xfe\x0d" + prefixed(2, "\x00\x00\x01\x00\x01\x07"+prefixed(2, strings.Repeat("k", 32))+prefixed(2, strings.Repeat("p", 144)))
	for hello, want := range map[string]string{
		string(clientHello("a.test")):                       "a.test",
		string(clientHello("")):                             "",
		helloWith(encryptedHello + nameExtension("a.test")): "a.test",
	} {
		raw, name, err := ReadHello(strings.NewReader(hello + "more"))
		if err != nil || name != want || !strings.HasPrefix(string(raw), hello) {
			t.Errorf("want %q: got %q, %v", want, name, err)
		}
	}
	for what, hello := range map[string]string{
		"two names":      helloWith(nameExtension("a.test", "b.test")),
		"two extensions": helloWith(nameExtension("a.test") + nameExtension("b.test")),
		"empty name":     helloWith(nameExtension("")),
		"empty record":   "\x16\x03\x01\x00\x00",
		"endless":        "\x16\x03\x01\x00\x04\x01\xff\xff\xff" + strings.Repeat("\x16\x03\x01\x00\x01x", 20000),
	} {
		if _, _, err := ReadHello(strings.NewReader(hello)); !errors.Is(err, errHello) {
			t.Errorf("%s: %v", what, err)
		}
	}
}

// FuzzReadHello checks that a real server sees the name that we do.
func FuzzReadHello(f *testing.F) {
	f.Add(clientHello("a.test"))
	f.Add([]byte(helloWith(nameExtension("a.test"))))
	f.Fuzz(func(t *testing.T, data []byte) {
		in := bufio.NewReader(bytes.NewReader(data))
		_ = IsTLS(in) || IsHTTP(in)
		raw, name, err := ReadHello(bytes.NewReader(data))
		if err != nil {
			return
		}
		if !bytes.HasPrefix(data, raw) {
			t.Error("the bytes changed")
		}
		_ = tls.Server(&tape{in: bytes.NewReader(data)}, &tls.Config{GetConfigForClient: func(h *tls.ClientHelloInfo) (*tls.Config, error) {
			if h.ServerName != name {
				t.Errorf("we saw %q, and the server %q", name, h.ServerName)
			}
			return nil, io.EOF
		}}).Handshake()
	})
}

const post = "POST / HTTP/1.1\r\nHost: a.test\r\n"

func unclearRequests() []string {
	return []string{
		"GET / HTTP/1.1\r\n\r\n",
		"PRI * HTTP/2.0\r\n\r\n",
		"\x00\x01",
		"CONNECT b.test:443 HTTP/1.1\r\nHost: a.test\r\n\r\n",
		"TRACE / HTTP/1.1\r\nHost: a.test\r\n\r\n",
		"GET http://a.test@b.test/ HTTP/1.1\r\nHost: a.test\r\n\r\n",
		post + "host: b.test\r\n\r\n",
		post + "Host : b.test\r\n\r\n",
		post + " folded\r\n\r\n",
		post + "X: y\rHost: b.test\r\n\r\n",
		post + "Connection: close, Host\r\n\r\n",
		post + "Content-Length: +1\r\n\r\nx",
		post + "Content-Length: 1\r\nContent-Length: 2\r\n\r\n",
		post + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n",
		post + "Transfer-Encoding: gzip, chunked\r\n\r\n",
		post + "Transfer-Encoding: chunked\r\n\r\n-1\r\n",
		post + "Transfer-Encoding: chunked\r\n\r\n1\r\nxy\r\n0\r\n\r\n",
	}
}

func pass(out io.Writer, in *bufio.Reader) (*Request, error) {
	req, err := ReadRequest(in)
	if err != nil {
		return nil, err
	}
	return req, req.Send(out, in)
}

func TestUnclearRequestsAreRefused(t *testing.T) {
	large := []string{post + "X: " + strings.Repeat("x", maxHead), post + strings.Repeat("X: y\r\n", maxFields), strings.Repeat("\r\n", maxHead)}
	for _, text := range append(unclearRequests(), large...) {
		_, err := pass(io.Discard, bufio.NewReader(strings.NewReader(text)))
		inBody := strings.HasPrefix(text, post+"Transfer-Encoding: chunked") // package httputil has errors of its own
		if _, ok := errors.AsType[SyntaxError](err); !ok && (!inBody || err == nil) {
			t.Errorf("%.80q: %v", text, err)
		}
	}
}

// FuzzRequests checks that a real server finds, in what we pass on, one request
// for the site that we saw.
func FuzzRequests(f *testing.F) {
	for _, text := range append(unclearRequests(), post+"Content-Length: 2\n\nhi", post+"Transfer-Encoding: chunked\r\n\r\n2;a\r\nhi\r\n0\r\nX: y\r\n\r\n") {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var sent bytes.Buffer
		ours, err := pass(&sent, bufio.NewReader(strings.NewReader(text)))
		if err != nil {
			return
		}
		in := bufio.NewReader(&sent)
		theirs, err := http.ReadRequest(in)
		if err != nil {
			return
		}
		if _, err := io.Copy(io.Discard, theirs.Body); err != nil {
			return
		}
		if rest, _ := io.ReadAll(in); theirs.Host != ours.Host || len(rest) > 0 {
			t.Errorf("we saw %q; the server saw %q and then %q", ours.Host, theirs.Host, rest)
		}
	})
}

func FuzzResponse(f *testing.F) {
	f.Add("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\nx\r\n0\r\n\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		in := strings.NewReader(text)
		head, _, err := ReadResponse(in)
		if err == nil && (string(head) != text[:len(text)-in.Len()] || !bytes.HasSuffix(head, []byte("\n"))) {
			t.Errorf("the head is %q, and %d bytes are left", head, in.Len())
		}
	})
}
