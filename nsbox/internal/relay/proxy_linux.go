package relay

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	socks "golang.org/x/net/proxy"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox/internal/relay/web"
)

// Proxies are the caller's HTTP or SOCKS5 proxies. The zero value connects directly.
type Proxies struct {
	http, https *proxy
	direct      []string
}

// server is what an http or https URL leads to.
type server struct {
	destination
	secure bool
	roots  *x509.CertPool // nil for the system's
}

type proxy struct {
	server
	login *url.Userinfo // may be nil
	socks bool
}

// route says how to reach a destination. The zero value connects directly.
type route struct {
	proxy  *proxy
	tunnel bool // by CONNECT, rather than request by request
}

// takesRequests reports whether the route is a proxy that has to see each HTTP request.
func (w route) takesRequests() bool { return w.proxy != nil && !w.tunnel }

// ParseProxies reads the values of HTTP_PROXY, HTTPS_PROXY and NO_PROXY.
func ParseProxies(http, https, noProxy string) (p Proxies, err error) {
	const fix = "set it to http://[USER:PASSWORD@]HOST:PORT, the same with socks5://, or unset it"
	if p.http, err = parseProxy(http); err != nil {
		return p, hint.Errorf("bad HTTP_PROXY: %w", err).Hint(fix)
	}
	if p.https, err = parseProxy(https); err != nil {
		return p, hint.Errorf("bad HTTPS_PROXY: %w", err).Hint(fix)
	}
	p.direct = strings.Fields(strings.ReplaceAll(noProxy, ",", " "))
	return p, nil
}

func parseProxy(s string) (*proxy, error) {
	s = strings.TrimSpace(s)
	if s == "" {
		return nil, nil
	}
	scheme, rest, ok := strings.Cut(s, "://")
	if !ok {
		scheme, rest = "http", s
	}
	// People write logins such as CORP\me without escaping them, which package url refuses.
	p := &proxy{socks: slices.Contains([]string{"socks", "socks5", "socks5h"}, strings.ToLower(scheme))}
	if i := strings.LastIndexByte(rest, '@'); i >= 0 {
		login, err := url.PathUnescape(rest[:i])
		if err != nil {
			return nil, errors.New("a % in the user or password must be written %25")
		}
		user, password, _ := strings.Cut(login, ":")
		p.login = url.UserPassword(user, password)
		rest = rest[i+1:]
	}
	if p.socks {
		if scheme = "http"; !strings.Contains(rest, ":") {
			rest = strings.TrimSuffix(rest, "/") + ":1080"
		}
	}
	var err error
	if p.server, _, err = parseServer(scheme + "://" + rest); err != nil {
		return nil, err
	}
	return p, nil
}

// parseServer reads a URL. Its errors do not quote it, as it may hold a password.
func parseServer(s string) (at server, u *url.URL, err error) {
	u, err = url.Parse(s)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") {
		return at, nil, errors.New("not an http or https URL")
	}
	if at.host, at.port, err = allowlist.SplitHost(u.Host); err != nil {
		return at, nil, errors.New("the URL has no valid host and port")
	}
	at.secure = u.Scheme == "https"
	switch {
	case at.port != 0:
	case at.secure:
		at.port = 443
	default:
		at.port = 80
	}
	return at, u, nil
}

// tunnelFor returns the route for any protocol.
func (p Proxies) tunnelFor(to destination) route {
	if p.https == nil || p.isDirect(to) {
		return route{}
	}
	return route{proxy: p.https, tunnel: true}
}

// plainFor returns the route for plain HTTP. Proxies commonly refuse CONNECT to port 80.
func (p Proxies) plainFor(to destination) route {
	if p.http == nil || p.isDirect(to) {
		return route{}
	}
	return route{proxy: p.http, tunnel: p.http.socks}
}

// byPort returns the route for a connection whose protocol is not known.
func (p Proxies) byPort(to destination) route {
	if to.port == 80 {
		return p.plainFor(to)
	}
	return p.tunnelFor(to)
}

func (p Proxies) inUse() bool { return p.http != nil || p.https != nil }

// isDirect reports whether a destination is the loopback, or NO_PROXY lists it.
func (p Proxies) isDirect(to destination) bool {
	addr, _ := netip.ParseAddr(to.host)
	if to.host == "localhost" || addr.IsLoopback() || slices.Contains(p.direct, "*") {
		return true
	}
	return slices.ContainsFunc(p.direct, func(entry string) bool {
		if prefix, err := netip.ParsePrefix(entry); err == nil {
			return prefix.Contains(addr)
		}
		host, port, err := allowlist.SplitHost(strings.TrimLeft(entry, "*."))
		portMatches := port == 0 || port == to.port
		return err == nil && portMatches && strings.HasSuffix("."+to.host, "."+host)
	})
}

// address adapts a plain request to its route. A proxy needs the whole URL, and its login.
func (w route) address(req *web.Request, to destination) {
	if w.takesRequests() {
		req.Target = "http://" + strings.TrimSuffix(to.String(), ":80") + strings.TrimPrefix(req.Target, "*")
		w.proxy.authorize(req)
	}
}

// openTunnel has the proxy at the other end of conn connect it to a destination.
func (p *proxy) openTunnel(ctx context.Context, conn stream, to destination) error {
	if p.socks {
		ctx, cancel := context.WithTimeout(ctx, dialTime)
		defer cancel()
		var login *socks.Auth
		if password, given := p.login.Password(); given {
			login = &socks.Auth{User: p.login.Username(), Password: password}
		}
		dialer, err := socks.SOCKS5("tcp", p.String(), login, connected{conn})
		if err == nil {
			_, err = dialer.(socks.ContextDialer).DialContext(ctx, "tcp", to.String())
		}
		return err
	}
	req := &web.Request{Method: "CONNECT", Target: to.String(), Version: "HTTP/1.1"}
	req.Header.Set("Host", to.String())
	p.authorize(req)
	_, status, err := exchange(conn, req)
	if err == nil && status/100 != 2 {
		err = fmt.Errorf("answered with status %d", status)
	}
	return err
}

// connected gives the SOCKS client a connection that exists already.
type connected struct{ conn net.Conn }

func (c connected) Dial(_, _ string) (net.Conn, error) { return c.conn, nil }

func (p *proxy) authorize(req *web.Request) {
	if password, given := p.login.Password(); given {
		req.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(p.login.Username()+":"+password)))
	}
}
