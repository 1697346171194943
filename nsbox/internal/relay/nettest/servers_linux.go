package nettest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Serve runs handle for each connection to l, until the test ends.
func Serve(t testing.TB, l net.Listener, handle func(*net.TCPConn)) {
	t.Cleanup(func() { l.Close() })
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				handle(conn.(*net.TCPConn))
			}()
		}
	}()
}

// Listen listens in the world.
func Listen(t testing.TB, address string) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", address)
	Must(t, err)
	t.Cleanup(func() { l.Close() })
	return l
}

// Echo sends back what it reads.
func Echo(conn *net.TCPConn) {
	_, _ = io.CopyBuffer(struct{ io.Writer }{conn}, struct{ io.Reader }{conn}, make([]byte, 4096))
}

// Web serves handler on ports 80 and 443 of every address, with TLS and HTTP/2
// on the second. It makes this process trust the certificate.
func Web(t testing.TB, handler http.Handler) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "nsbox test"},
		DNSNames:  []string{"allowed.test", "other.test", "api.test", "inner.test", "proxy.test", "*.wild.test"},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	Must(t, err)
	certFile := filepath.Join(t.TempDir(), "cert.pem")
	Must(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o644))
	t.Setenv("SSL_CERT_FILE", certFile)

	quiet := log.New(io.Discard, "", 0)
	plain, secure := &http.Server{Handler: handler, ErrorLog: quiet}, &http.Server{Handler: handler, ErrorLog: quiet}
	secure.TLSConfig = &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}}}
	port80, port443 := Listen(t, ":80"), Listen(t, ":443")
	go func() { _ = plain.Serve(port80) }()
	go func() { _ = secure.ServeTLS(port443, "", "") }()
}

// Eventually waits for ok, and ends the test if that takes ten seconds.
func Eventually(t testing.TB, what string, ok func() bool) {
	t.Helper()
	for start := time.Now(); !ok(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > 10*time.Second {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

// Descriptors counts the open descriptors of this process.
func Descriptors(t testing.TB) int {
	entries, err := os.ReadDir("/proc/self/fd")
	Must(t, err)
	return len(entries)
}
