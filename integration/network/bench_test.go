//go:build linux

package network

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

const downloadSize = 256 << 20

// timed returns a measurement that the puppet takes.
func (p *puppet) timed(verb, argument string) func() time.Duration {
	return func() time.Duration {
		took, err := time.ParseDuration(p.do(verb, argument))
		rig.Check(p.w.T, err)
		return took
	}
}

func timeDownload(at string) (string, error) {
	start := time.Now()
	conn, err := net.Dial("tcp", at)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	buffer := make([]byte, 128<<10)
	for range downloadSize / len(buffer) {
		if _, err := io.ReadFull(conn, buffer); err != nil {
			return "", err
		}
	}
	return time.Since(start).String(), nil
}

// timeConnection times one request on a new connection. The lookup is left
// out, as outside a box it would be the DNS server's time.
func timeConnection(host string) (string, error) {
	at, err := net.ResolveTCPAddr("tcp", host+":80")
	if err != nil {
		return "", err
	}
	start := time.Now()
	conn, err := net.DialTCP("tcp", nil, at)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	fmt.Fprintf(conn, "GET / HTTP/1.1\r\nHost: %s\r\n\r\n", host)
	const want = "HTTP/1.1 200"
	got := make([]byte, len(want))
	if _, err := io.ReadFull(conn, got); string(got) != want {
		return "", fmt.Errorf("got %q: %w", got, err)
	}
	return time.Since(start).String(), nil
}

// BenchmarkThroughput should report at least 0.5.
func BenchmarkThroughput(b *testing.B) {
	const at = allowed + ":7000"
	w := online(b, site)
	block := make([]byte, 128<<10)
	go rig.ServeTCP(listen(b, ":7000"), func(conn net.Conn) {
		for range downloadSize / len(block) {
			_, _ = conn.Write(block) // the client notices a failure
		}
	})
	ms := rig.Medians(21, startPuppet(w).timed("download", at), startPuppet(w, "--allow-host", at).timed("download", at))
	b.ReportMetric(ms[0]/ms[1], "x-direct")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkNewConnection should report at most 0.5.
func BenchmarkNewConnection(b *testing.B) {
	w := online(b, func(http.ResponseWriter, *http.Request) {})
	ms := rig.Medians(2001, startPuppet(w).timed("connect", allowed), startPuppet(w, "--allow-host", allowed).timed("connect", allowed))
	b.ReportMetric(ms[1]-ms[0], "ms-over-direct")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkStart should report at most 3.
func BenchmarkStart(b *testing.B) {
	w := rig.New(b)
	ms := rig.Medians(201,
		w.Timed(rig.Binary, "run", "--net", "none", "true"),
		w.Timed(rig.Binary, "run", "--allow-host", "@npm", "--allow-host", "@github", "true"))
	b.ReportMetric(ms[1]-ms[0], "ms-over-none")
	b.ReportMetric(0, "ns/op")
}
