package relay

import (
	"crypto/subtle"
	"encoding/base64"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/allowlist"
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
	r.conns.serve(l, func(c client) { proxyKeys(r.dialer, c, c, g.gate(r.dialer)) })
}

// gate sends each request to the host that it names.
func (g Gateway) gate(d *dialer) gate {
	basic := func(password string) string {
		return base64.StdEncoding.EncodeToString([]byte("x-access-token:" + password))
	}
	plain, encoded := credential{g.Key, g.Placeholder}, credential{basic(g.Key), basic(g.Placeholder)}
	return func(req *http.Request) (_ upstream, refused *refusal) {
		host, port, err := allowlist.SplitHost(req.Host)
		if err != nil || port != 0 {
			return upstream{}, &refusal{http.StatusForbidden, "the request must name a host, and no port"}
		}
		to := destination{host: host, port: 443}
		if !slices.Contains(g.Hosts, host) {
			to.publicOnly, refused = g.admitDownload(d, host)
		} else if !authorize(req.Header, plain, encoded) {
			refused = noPlaceholder()
		}
		return upstream{server{destination: to, secure: true}, host, "http://" + host, []credential{encoded, plain}}, refused
	}
}

// admitDownload lets a request through without the key, if the box could reach that host by itself.
func (g Gateway) admitDownload(d *dialer, host string) (publicOnly bool, refused *refusal) {
	if _, known := g.Downloads.Match(host, 443); !known {
		return false, &refusal{http.StatusForbidden, "the key is not for " + host}
	}
	if !g.Isolated {
		return false, nil
	}
	to, allowed := d.policy.destination(host, 443)
	if !allowed {
		d.conns.refused(host, 443, notAllowed)
		return false, &refusal{http.StatusForbidden, host + " is not an allowed host"}
	}
	return to.publicOnly, nil
}

// authorize swaps in the key if the request has one Authorization field, and the placeholder is all of its credential.
func authorize(header http.Header, plain, encoded credential) bool {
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
