package relay

import (
	"net/http"
	"time"

	"github.com/nsbox/nsbox/nsbox/internal/relay/web"
)

// relayHTTP relays plain HTTP to port 80 or 443, or through a proxy.
func (o outgoing) relayHTTP() {
	req, err := o.readRequest()
	if err != nil {
		if o.reportRefusal(err) {
			o.client.refuse(web.Refusal("403 Forbidden", err.Error()))
		}
		return
	}
	_ = o.client.SetReadDeadline(time.Time{})
	badGateway := func(err error) { o.client.refuse(web.Refusal("502 Bad Gateway", o.to.String()+": "+cause(err))) }
	via := o.proxies.plainFor(o.to)
	upstream, err := o.dial(o.to, via)
	if err != nil {
		badGateway(err)
		return
	}
	defer o.conns.release(upstream)
	send := func() error { return o.sendRequests(upstream, via, req) }

	// The relay does not parse responses, so it can find the head of only the first one on a
	// connection. That is where clients put a WebSocket's handshake.
	if req.Length == 0 && req.Header.Lists("Upgrade", "websocket") {
		req.Header.Set("Upgrade", "websocket")
		via.address(req, o.to)
		head, status, err := exchange(upstream, req)
		if err != nil {
			badGateway(err)
			return
		}
		_, _ = o.client.Write(head) // join sees a failure too
		req = nil
		if status == http.StatusSwitchingProtocols {
			send = func() error { return o.sendRest(upstream) }
		}
	}
	join(o.conns, o.client.TCPConn, upstream, send, o.client.doneSending)
}

// readRequest reads the head of the next request, and checks its site.
func (o outgoing) readRequest() (*web.Request, error) {
	req, err := web.ReadRequest(o.in)
	if err != nil {
		return nil, err
	}
	if req.Host == "" && req.Version == "HTTP/1.0" && !o.to.isWeb() {
		return req, nil // like TLS without a name, it gets the server's default site
	}
	return req, o.checkSite(req.Host)
}

// sendRequests sends req, unless it is nil, and each later request that names the same site. At a
// refused one it stops as if the client had, so that the responses to the earlier ones still arrive.
func (o outgoing) sendRequests(upstream stream, via route, req *web.Request) (err error) {
	for ; ; req = nil {
		if req == nil {
			if req, err = o.readRequest(); err != nil {
				break
			}
		}
		if o.to.isWeb() {
			req.Header.Delete("Upgrade") // after a switch to HTTP/2, the client could name any site
		}
		via.address(req, o.to)
		if err = req.Send(output{upstream}, o.in); err != nil {
			break
		}
		if req.Header.Values("Upgrade") != nil {
			return o.sendRest(upstream)
		}
	}
	if o.reportRefusal(err) {
		return nil
	}
	return ignoreEOF(err)
}

// exchange sends a request without a body, and returns the head of the response.
func exchange(upstream stream, req *web.Request) (head []byte, status int, err error) {
	_ = upstream.SetDeadline(time.Now().Add(dialTime))
	defer func() { _ = upstream.SetDeadline(time.Time{}) }()
	if _, err := upstream.Write(req.Bytes()); err != nil {
		return nil, 0, err
	}
	return web.ReadResponse(upstream)
}
