// Package web reads the two protocols in which a client names the site that
// it wants: the start of TLS, and HTTP/1. Its input comes from a box, so it
// refuses whatever two servers might read in two ways.
package web

import (
	"bufio"
	"io"
)

// maxHello bounds a ClientHello with its record headers. Real ones take 2 KiB.
const maxHello = 64 << 10

const (
	recordHandshake = 22
	typeClientHello = 1
)

// AccessDenied is the TLS alert that refuses a ClientHello.
const AccessDenied = "\x15\x03\x03\x00\x02\x02\x31"

const errHello = SyntaxError("malformed TLS ClientHello")

// IsTLS reports whether in starts like a ClientHello. It waits for another
// byte only while those before it fit.
func IsTLS(in *bufio.Reader) bool {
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

// ReadHello reads a ClientHello, in however many records it comes. It returns
// the bytes that it read and the server name, which is empty if there is none.
func ReadHello(in io.Reader) (raw []byte, name string, err error) {
	var message []byte
	for {
		var header [5]byte
		if _, err := io.ReadFull(in, header[:]); err != nil {
			return nil, "", err
		}
		size := int(header[3])<<8 | int(header[4])
		if header[0] != recordHandshake || size == 0 || len(raw)+len(header)+size > maxHello {
			return nil, "", errHello
		}
		fragment := make([]byte, size)
		if _, err := io.ReadFull(in, fragment); err != nil {
			return nil, "", err
		}
		raw = append(append(raw, header[:]...), fragment...)
		message = append(message, fragment...)

		c := cursor{rest: message[1:]}
		body := c.vector(3)
		if c.short {
			continue
		}
		if message[0] != typeClientHello || len(c.rest) > 0 {
			return nil, "", errHello
		}
		name, err = serverName(body)
		return raw, name, err
	}
}

// serverName follows RFC 8446, section 4.1.2, and RFC 6066, section 3.
func serverName(hello []byte) (name string, err error) {
	c := cursor{rest: hello}
	c.take(2 + 32) // version, random
	c.vector(1)    // session
	c.vector(2)    // cipher suites
	c.vector(1)    // compression methods
	var extensions cursor
	if len(c.rest) > 0 {
		extensions.rest = c.vector(2)
	}
	if c.short || len(c.rest) > 0 {
		return "", errHello
	}
	for len(extensions.rest) > 0 {
		kind, data := extensions.number(2), cursor{rest: extensions.vector(2)}
		if extensions.short {
			return "", errHello
		}
		if kind != 0 {
			continue
		}
		list := cursor{rest: data.vector(2)}
		nameType, host := list.number(1), list.vector(2)
		// Of two names, the server might take the one that was not checked.
		secondName := name != "" || len(list.rest)+len(data.rest) > 0
		if secondName || nameType != 0 || len(host) == 0 {
			return "", errHello
		}
		name = string(host)
	}
	return name, nil
}

// cursor takes fields from the front of rest, and remembers running out.
type cursor struct {
	rest  []byte
	short bool
}

func (c *cursor) take(n int) []byte {
	if n > len(c.rest) {
		c.rest, c.short = nil, true
		return nil
	}
	field := c.rest[:n]
	c.rest = c.rest[n:]
	return field
}

func (c *cursor) number(size int) (n int) {
	for _, b := range c.take(size) {
		n = n<<8 | int(b)
	}
	return n
}

func (c *cursor) vector(lengthSize int) []byte { return c.take(c.number(lengthSize)) }
