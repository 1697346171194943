package web

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"
)

// Request is the head of an HTTP/1 request. What is passed on is written anew
// from these fields, so a server sees just what was checked.
type Request struct {
	Method, Target, Version string // Target is a path, or "*"
	Host                    string // the Host field as it came; HTTP/1.0 may have none
	Header                  Header
	Length                  int64 // of the body, or chunked
}

// chunked is the length of a body that marks its own end.
const chunked = -1

const errNotHTTP = SyntaxError("neither TLS nor HTTP/1")

// IsHTTP reports whether the bytes that in already holds start with a request line.
func IsHTTP(in *bufio.Reader) bool {
	held, _ := in.Peek(in.Buffered())
	line, _, _ := bytes.Cut(held, []byte("\n"))
	line = bytes.TrimSuffix(line, []byte("\r"))
	return bytes.HasSuffix(line, []byte(" HTTP/1.1")) || bytes.HasSuffix(line, []byte(" HTTP/1.0"))
}

// ReadRequest reads the head of a request that names no more than one site.
func ReadRequest(in *bufio.Reader) (req *Request, err error) {
	// Another protocol's client may never send the end of a line.
	if first, err := in.Peek(1); err == nil && !isToken(string(first)) && first[0] != '\r' && first[0] != '\n' {
		return nil, errNotHTTP
	}
	budget, line := maxHead, ""
	for line == "" {
		if line, err = readLine(in, &budget); err != nil {
			return nil, err
		}
	}
	words := strings.SplitN(line, " ", 3)
	wellFormed := len(words) == 3 && isToken(words[0]) && !strings.Contains(line, "\t")
	if !wellFormed || (words[2] != "HTTP/1.1" && words[2] != "HTTP/1.0") {
		return nil, errNotHTTP
	}
	req = &Request{Method: words[0], Target: words[1], Version: words[2]}
	if req.Header, err = readHeader(in, &budget); err != nil {
		return nil, err
	}
	if err := req.findSite(); err != nil {
		return nil, err
	}
	return req, req.findLength()
}

// findSite sets Host, and refuses every other way of naming a site.
func (r *Request) findSite() error {
	if hosts := r.Header.Values("Host"); len(hosts) == 1 {
		r.Host = hosts[0]
	} else if len(hosts) > 1 || r.Version != "HTTP/1.0" {
		return SyntaxError("a request needs exactly one Host header")
	}
	// CONNECT leads anywhere, and TRACE echoes the login that the relay adds for a proxy.
	if strings.EqualFold(r.Method, "CONNECT") || strings.EqualFold(r.Method, "TRACE") {
		return SyntaxError("the methods CONNECT and TRACE are not passed on")
	}
	// A server prefers the site in a whole URL to the Host header.
	if path, ok := strings.CutPrefix(r.Target, "http://"+r.Host+"/"); ok {
		r.Target = "/" + path
	}
	if !strings.HasPrefix(r.Target, "/") && r.Target != "*" {
		return SyntaxError("the request line and the Host header name different sites")
	}
	// A proxy drops the fields that Connection lists.
	for _, name := range []string{"Host", "Content-Length", "Transfer-Encoding"} {
		if r.Header.Lists("Connection", name) {
			return SyntaxError("the Connection header lists " + name)
		}
	}
	return nil
}

// findLength sets Length. It refuses a body with two possible ends, since the bytes
// between them would be a request that nobody checked.
func (r *Request) findLength() error {
	codings, sizes := r.Header.Values("Transfer-Encoding"), r.Header.Values("Content-Length")
	switch {
	case len(codings)+len(sizes) == 0:
		return nil
	case len(codings)+len(sizes) > 1:
	case len(sizes) == 1:
		if n, err := strconv.ParseUint(sizes[0], 10, 63); err == nil {
			r.Length = int64(n)
			return nil
		}
	case strings.ToUpper(codings[0]) == "CHUNKED" && r.Version != "HTTP/1.0":
		r.Length = chunked
		return nil
	}
	return SyntaxError("the length of the HTTP body is unclear")
}

// Bytes returns the head as it is sent.
func (r *Request) Bytes() []byte {
	return r.Header.encode(r.Method + " " + r.Target + " " + r.Version)
}

// Send writes the head, and then copies the body from in. It frames a chunked body anew.
func (r *Request) Send(out io.Writer, in *bufio.Reader) error {
	if _, err := out.Write(r.Bytes()); err != nil {
		return err
	}
	if r.Length != chunked {
		_, err := io.CopyN(out, in, r.Length)
		return err
	}
	if _, err := io.Copy(httputil.NewChunkedWriter(out), httputil.NewChunkedReader(in)); err != nil {
		return err
	}
	trailer, err := readHeader(in, new(maxHead))
	if err != nil {
		return err
	}
	trailer.Delete("Host", "Content-Length", "Transfer-Encoding")
	_, err = out.Write(trailer.encode("0"))
	return err
}

// ReadResponse returns the head of a response as it came, and reads not a byte more.
func ReadResponse(in io.Reader) (head []byte, status int, err error) {
	var read bytes.Buffer
	response, err := http.ReadResponse(bufio.NewReader(io.TeeReader(io.LimitReader(byteAtATime{in}, maxHead), &read)), nil) //nolint:bodyclose // the body stays in in
	if err != nil {
		return nil, 0, err
	}
	return read.Bytes(), response.StatusCode, nil
}

type byteAtATime struct{ io.Reader }

func (b byteAtATime) Read(p []byte) (int, error) { return b.Reader.Read(p[:min(1, len(p))]) }

// Refusal returns a whole response that gives a reason and ends the connection.
func Refusal(status, reason string) string {
	body := "nsbox: " + reason + "\n"
	return fmt.Sprintf("HTTP/1.1 %s\r\nContent-Type: text/plain\r\nContent-Length: %d\r\nConnection: close\r\n\r\n%s", status, len(body), body)
}
