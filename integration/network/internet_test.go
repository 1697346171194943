//go:build linux

package network

import (
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// Every site has one address, as behind a CDN. It is on the throwaway host's
// loopback, and httptest's certificate is valid for the names.
const (
	address = "11.0.0.1"
	allowed = "allowed.example.com"
	other   = "other.example.com"
	api     = "api.example.com"

	certFile = "/etc/ssl/certs/nsbox-test.pem"
)

// online returns a user of a host where handler serves every site, on ports 80
// and 8080, and with TLS and HTTP/2 on 443.
func online(t testing.TB, handler http.HandlerFunc) *rig.World {
	t.Helper()
	rig.Need(t, "ip", "curl")
	rig.Check(t, exec.Command("ip", "address", "replace", address, "dev", "lo").Run())
	serveHTTP(t, ":80", handler)
	serveHTTP(t, ":8080", handler)
	secure := &httptest.Server{Listener: listen(t, ":443"), Config: newServer(handler), EnableHTTP2: true}
	secure.StartTLS()
	t.Cleanup(func() { secure.Config.Close() })

	rig.CopyEtc(t)
	rig.Check(t, os.MkdirAll("/etc/ssl/certs", 0o755))
	for path, content := range map[string]string{
		"/etc/hosts":         fmt.Sprintln("127.0.0.1 localhost\n::1 localhost\n"+address, allowed, other, api, "registry.npmjs.org"),
		"/etc/resolv.conf":   "nameserver 127.0.0.1\n", // where nothing listens
		"/etc/nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
		certFile:             string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})),
	} {
		rig.Check(t, os.RemoveAll(path)) // it may be a link out of /etc
		rig.Check(t, os.WriteFile(path, []byte(content), 0o644))
	}
	w := rig.New(t)
	for _, name := range []string{"SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO", "NODE_EXTRA_CA_CERTS"} {
		w.Setenv(name, certFile)
	}
	return w
}

// site answers with the site that was asked for.
func site(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, r.Host, r.Proto) }

func listen(t testing.TB, at string) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", at)
	rig.Check(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

func newServer(handler http.HandlerFunc) *http.Server {
	return &http.Server{Handler: handler, ErrorLog: log.New(io.Discard, "", 0)}
}

func serveHTTP(t testing.TB, at string, handler http.HandlerFunc) {
	t.Helper()
	server, l := newServer(handler), listen(t, at)
	t.Cleanup(func() { server.Close() })
	go func() { _ = server.Serve(l) }()
}

// say is a server that speaks first, and then leaves.
func say(text string) func(net.Conn) {
	return func(conn net.Conn) { fmt.Fprint(conn, text) }
}

// hear returns what the server at an address says, or the error's text.
func hear(at string) string {
	conn, err := net.Dial("tcp", at)
	if err != nil {
		return err.Error()
	}
	defer conn.Close()
	text, err := io.ReadAll(conn)
	if err != nil {
		return err.Error()
	}
	return string(text)
}
