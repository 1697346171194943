// Package web reads the two protocols in which a client names the site that
// it wants: the start of TLS, and HTTP/1. Its input comes from a box, so it
// refuses whatever two servers might read in two ways.
package web

import (
	"bufio"
	"cmp"
	"crypto/tls"
	"io"
	"net"
)

// maxHello bounds a ClientHello with its record headers. Real ones take 2 KiB.
const maxHello = 64 << 10

// AccessDenied is the TLS alert that refuses a ClientHello.
const AccessDenied = "\x15\x03\x03\x00\x02\x02\x31"

const errHello = SyntaxError("malformed TLS ClientHello")

// IsTLS reports whether in starts like a ClientHello. It waits for another byte
// only while those before it fit, since another protocol's client may send no more.
func IsTLS(in *bufio.Reader) bool {
	const recordHandshake, typeClientHello = 22, 1
	lowest := [...]byte{recordHandshake, 3, 0, 0, 0, typeClientHello}
	highest := [...]byte{recordHandshake, 3, 255, 255, 255, typeClientHello}
	for i := range lowest {
		b, err := in.Peek(i + 1)
		if err != nil || b[i] < lowest[i] || b[i] > highest[i] {
			return false
		}
	}
	return true
}

// ReadHello reads a ClientHello, in however many records it comes. It returns the bytes
// that it read, which may be more, and the server name, which is empty if there is none.
//
// It starts a handshake with crypto/tls, and gives that up once the message is parsed.
// That parser refuses a second name, which a server might take in place of the checked one.
func ReadHello(in io.Reader) (raw []byte, name string, err error) {
	conn, parsed := &recorder{in: in}, false
	_ = tls.Server(conn, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		name, parsed = hello.ServerName, true
		return nil, io.EOF
	}}).Handshake()
	if !parsed {
		return nil, "", cmp.Or(conn.err, error(errHello))
	}
	return conn.raw, name, nil
}

// recorder is a connection that keeps what is read from it, and discards what is written.
type recorder struct {
	net.Conn // nil: a handshake only reads and writes
	in       io.Reader
	raw      []byte
	err      error // of in
}

func (r *recorder) Read(p []byte) (n int, err error) {
	if len(r.raw) > maxHello {
		return 0, errHello
	}
	n, r.err = r.in.Read(p)
	r.raw = append(r.raw, p[:n]...)
	return n, r.err
}

func (*recorder) Write(p []byte) (int, error) { return len(p), nil }
