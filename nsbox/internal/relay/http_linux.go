package relay

import (
	"bufio"
	"io"
	"time"

	"github.com/nsbox/nsbox/nsbox/internal/relay/wire"
)

// forwardHTTP carries plain HTTP to port 80 or 443.
func (r *Relay) forwardHTTP(c client, in *bufio.Reader, to destination) {
	req, err := to.readRequest(in)
	if err != nil {
		if r.reportRefusal(to, err) {
			c.refuse(wire.Refusal("403 Forbidden", err.Error()))
		}
		return
	}
	_ = c.SetReadDeadline(time.Time{})
	way := r.Proxies.plainFor(to)
	up, err := r.dial(to, way)
	if err != nil {
		c.refuse(wire.Refusal("502 Bad Gateway", to.String()+": "+cause(err)))
		return
	}
	defer r.release(up)
	send := func() error { return r.sendRequests(up, c, in, to, way, req) }

	// Answers are not parsed, so only the first on a connection can be told
	// from a body. That is where clients put a WebSocket's handshake.
	if req.Length == 0 && req.Header.Lists("Upgrade", "websocket") {
		req.Header.Set("Upgrade", "websocket")
		way.address(req, to)
		answer, err := exchange(up, req)
		if err != nil {
			c.refuse(wire.Refusal("502 Bad Gateway", to.String()+": "+cause(err)))
			return
		}
		_, _ = c.Write(answer.Bytes()) // join sees a failure too
		if req = nil; answer.Status == 101 {
			send = func() error { return r.sendRest(up, c, nil, in) }
		}
	}
	r.join(c.TCPConn, up, send, c.sent)
}

func (d destination) readRequest(in *bufio.Reader) (*wire.Request, error) {
	req, err := wire.ReadRequest(in)
	if err != nil {
		return nil, err
	}
	return req, d.checkSite(req.Host)
}

// sendRequests sends req, if not nil, and each request after it that names the
// same site. At a refused one it stops as if the client had, so that the
// answers to those before it still arrive.
func (r *Relay) sendRequests(up stream, c client, in *bufio.Reader, to destination, way route, req *wire.Request) (err error) {
	for ; ; req = nil {
		if req == nil {
			if req, err = to.readRequest(in); err != nil {
				break
			}
		}
		if to.isWeb() {
			req.Header.Delete("Upgrade") // in HTTP/2 the client could name any site
		}
		way.address(req, to)
		if err = req.Send(output{up}, in); err != nil {
			break
		}
		if req.Header.Values("Upgrade") != nil {
			return r.sendRest(up, c, nil, in)
		}
	}
	if r.reportRefusal(to, err) {
		return nil
	}
	return ignoreEOF(err)
}

// exchange sends a request without a body, and reads the head of the answer
// and not a byte more.
func exchange(up stream, req *wire.Request) (*wire.Response, error) {
	_ = up.SetDeadline(time.Now().Add(dialTime))
	defer func() { _ = up.SetDeadline(time.Time{}) }()
	if _, err := up.Write(req.Bytes()); err != nil {
		return nil, err
	}
	return wire.ReadResponse(bufio.NewReader(byteAtATime{up}))
}

type byteAtATime struct{ io.Reader }

func (b byteAtATime) Read(p []byte) (int, error) { return b.Reader.Read(p[:min(1, len(p))]) }
