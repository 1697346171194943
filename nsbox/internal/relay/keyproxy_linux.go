package relay

import (
	"context"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
)

// maxHeader bounds the head of a request or a response that passes a key proxy.
const maxHeader = 64 << 10

// upstream is a server that gets requests with one of the user's keys.
type upstream struct {
	server
	authority string       // the Host header to send to it
	local     string       // the origin under which the box knows it
	keys      []credential // these are taken out of its responses, in this order
}

// A gate chooses the upstream for a request of the box, and puts the key into the request.
type gate func(*http.Request) (upstream, *refusal)

// refusal is the response to a request that is not passed on.
type refusal struct {
	status int
	reason string
}

// keyProxy serves one connection of the box, with a connection of its own to the upstream.
type keyProxy struct {
	dialer    *dialer
	gate      gate
	to        server // where transport leads
	transport *http.Transport
}

// proxyKeys serves HTTP on conn until the client leaves. Conn is c, or TLS over c.
func proxyKeys(d *dialer, c client, conn net.Conn, admit gate) {
	c.doneSending() // a request is of no use once its sender is gone
	proxy := &keyProxy{dialer: d, gate: admit, transport: new(http.Transport)}
	listener := &oneConn{conn: conn, closed: make(chan struct{})}
	server := &http.Server{
		Handler: proxy, ReadHeaderTimeout: headTimeout, MaxHeaderBytes: maxHeader, ErrorLog: silent(),
		BaseContext: func(net.Listener) context.Context { return d.conns.aborted },
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed || state == http.StateHijacked {
				close(listener.closed)
			}
		},
	}
	_ = server.Serve(listener) // it always ends with the listener's error
	proxy.transport.CloseIdleConnections()
}

// silent keeps net/http from writing to the terminal, which belongs to the agent.
func silent() *log.Logger { return log.New(io.Discard, "", 0) }

func (p *keyProxy) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	to, refused := p.admit(req)
	if refused != nil {
		http.Error(w, "nsbox: "+refused.reason, refused.status)
		return
	}
	if to.server != p.to {
		p.transport.CloseIdleConnections()
		p.to, p.transport = to.server, transportTo(p.dialer, to.server)
	}
	// Otherwise the first byte of a response closes a request body that is still being sent.
	_ = http.NewResponseController(w).EnableFullDuplex()
	out := newRedactedResponse(w, to.keys)
	proxy := httputil.ReverseProxy{
		Transport: p.transport, FlushInterval: -1, ErrorLog: silent(),
		Rewrite: to.rewrite, ModifyResponse: to.checkResponse,
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			http.Error(w, "nsbox: "+to.String()+": "+cause(err), http.StatusBadGateway)
		},
	}
	proxy.ServeHTTP(out, req)
	out.end()
}

func (p *keyProxy) admit(req *http.Request) (upstream, *refusal) {
	switch {
	// CONNECT leads anywhere, and TRACE echoes the key.
	case strings.EqualFold(req.Method, http.MethodConnect) || strings.EqualFold(req.Method, http.MethodTrace):
		return upstream{}, &refusal{http.StatusBadRequest, "the methods CONNECT and TRACE are not passed on"}
	case !strings.HasPrefix(req.URL.Path, "/"):
		return upstream{}, &refusal{http.StatusBadRequest, "the request names no path"}
	case strings.Contains(strings.ToLower(req.Header.Get("Upgrade")), "websocket"):
		return upstream{}, &refusal{http.StatusUpgradeRequired, "a key is added only to plain HTTP requests"}
	}
	return p.gate(req)
}

// transportTo returns a transport that dials as the relay does, and follows no redirect.
func transportTo(d *dialer, to server) *http.Transport {
	via := d.proxies.plainFor(to.destination)
	if to.secure {
		via = d.proxies.tunnelFor(to.destination)
	}
	dial := func(context.Context, string, string) (net.Conn, error) {
		conn, err := d.dial(to.destination, via)
		if err == nil && to.secure {
			if conn, err = d.startTLS(conn, to); err != nil {
				d.conns.reportFailure(to.host, to.port, err)
			}
		}
		if err != nil {
			return nil, err
		}
		return heldConn{conn, sync.OnceFunc(func() { d.conns.release(conn) })}, nil
	}
	transport := &http.Transport{DialContext: dial, DialTLSContext: dial, MaxResponseHeaderBytes: maxHeader}
	if via.takesRequests() {
		transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: via.proxy.String(), User: via.proxy.login})
	}
	return transport
}

func (u upstream) origin() *url.URL {
	if u.secure {
		return &url.URL{Scheme: "https", Host: u.authority}
	}
	return &url.URL{Scheme: "http", Host: u.authority}
}

// rewrite turns a request of the box into one for the upstream.
func (u upstream) rewrite(req *httputil.ProxyRequest) {
	req.SetURL(u.origin())
	req.Out.URL.RawQuery, req.Out.URL.User = req.In.URL.RawQuery, nil
	// An echo of the key could not be found in a compressed or partial response, nor in another protocol.
	for _, name := range []string{"Range", "TE", "Upgrade", "Connection", "HTTP2-Settings"} {
		req.Out.Header.Del(name)
	}
	req.Out.Header.Set("Accept-Encoding", "identity")
}

// checkResponse refuses a body that cannot be searched for the key, and adapts the head to the box.
func (u upstream) checkResponse(response *http.Response) error {
	if response.Body != http.NoBody {
		for _, coding := range response.Header.Values("Content-Encoding") {
			if coding != "" && coding != "identity" {
				return errors.New("the answer is compressed, though that was not asked for")
			}
		}
		response.Header.Del("Content-Length") // a placeholder is not as long as its key
	}
	// A redirect within the upstream has to come back here, to get the key.
	if path, ok := strings.CutPrefix(response.Header.Get("Location"), u.origin().String()+"/"); ok {
		response.Header.Set("Location", u.local+"/"+path)
	}
	response.Header.Del("Accept-Ranges") // uv and pip would ask for a part of a wheel, and get all of it
	response.Trailer = nil
	return nil
}

// heldConn is a connection that the relay forgets when the transport closes it.
type heldConn struct {
	net.Conn
	release func()
}

func (c heldConn) Close() error {
	c.release()
	return nil
}

// oneConn is a listener that has one connection, and ends when that has been served.
type oneConn struct {
	conn   net.Conn
	taken  bool
	closed chan struct{}
}

func (l *oneConn) Accept() (net.Conn, error) {
	if !l.taken {
		l.taken = true
		return l.conn, nil
	}
	<-l.closed
	return nil, net.ErrClosed
}

func (*oneConn) Close() error     { return nil }
func (l *oneConn) Addr() net.Addr { return l.conn.LocalAddr() }
