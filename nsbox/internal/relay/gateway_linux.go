package relay

import (
	"crypto/subtle"
	"encoding/base64"
	"net"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/nsbox/internal/relay/web"
)

// Gateway is what nsbox.Gateway describes.
type Gateway struct {
	Key, Placeholder string
	Hosts            []string
	Downloads        allowlist.Hosts

	// Isolated is set if the box has a network of its own.
	Isolated bool
}

// AddGateway serves g on l, until the relay closes.
func (r *Relay) AddGateway(l *net.TCPListener, g Gateway) {
	r.serve(l, func(c client) { r.forwardSecret(c, r.gatewayServer(g)) })
}

// gatewayServer returns the server for one connection, whose first request chooses the upstream.
func (r *Relay) gatewayServer(g Gateway) *secretServer {
	basic := func(password string) string {
		return base64.StdEncoding.EncodeToString([]byte("x-access-token:" + password))
	}
	plain, encoded := credential{g.Key, g.Placeholder}, credential{basic(g.Key), basic(g.Placeholder)}
	s := &secretServer{distinct: []credential{encoded, plain}}
	s.admit = func(req *web.Request) (refusal string) {
		host, port, err := allowlist.SplitHost(req.Host)
		if err != nil || port != 0 {
			return web.Refusal("403 Forbidden", "the request must name a host, and no port")
		}
		if s.host != "" && s.host != host {
			return web.Refusal("421 Misdirected Request", "a connection is for one host")
		}
		to := destination{host: host, port: 443}
		if slices.Contains(g.Hosts, host) {
			if !authorize(&req.Header, plain, encoded) {
				return noPlaceholder()
			}
		} else if to.publicOnly, refusal = r.admitDownload(g, host); refusal != "" {
			return refusal
		}
		if s.host == "" {
			s.server = server{destination: to, secure: true}
			s.authority, s.origin, s.local = host, "https://"+host, "http://"+host
		}
		req.Header.Delete("Proxy-Connection")
		return ""
	}
	return s
}

// admitDownload lets a request through without the key, if the box could reach that host by itself.
func (r *Relay) admitDownload(g Gateway, host string) (publicOnly bool, refusal string) {
	if _, known := g.Downloads.Match(host, 443); !known {
		return false, web.Refusal("403 Forbidden", "the key is not for "+host)
	}
	if !g.Isolated {
		return false, ""
	}
	if r.Public {
		return r.publicDestination(host, 443).publicOnly, ""
	}
	rule, allowed := r.allowed.Load().Match(host, 443)
	if !allowed {
		r.report(Event{Kind: Refused, Host: host, Port: 443, Rule: allowlist.HostEntry(host, 443), Reason: errNotAllowed.Error()})
		return false, web.Refusal("403 Forbidden", host+" is not an allowed host")
	}
	return rule.Wildcard, ""
}

// authorize swaps a placeholder that is the whole credential of the only Authorization field.
func authorize(header *web.Header, plain, encoded credential) bool {
	values := header.Values("Authorization")
	if len(values) != 1 {
		return false
	}
	scheme, given, _ := strings.Cut(values[0], " ")
	wanted := plain
	switch strings.ToLower(scheme) {
	case "token", "bearer":
	case "basic":
		wanted = encoded
	default:
		return false
	}
	if subtle.ConstantTimeCompare([]byte(given), []byte(wanted.placeholder)) != 1 {
		return false
	}
	header.Set("Authorization", scheme+" "+wanted.key)
	return true
}
