package relay

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

const (
	// firstSecretPort starts a range that the box cannot bind. It holds none of
	// the ports that JavaScript's fetch refuses.
	firstSecretPort = 800
	maxUpstreams    = 100

	// placeholderEnd is constant because agents show the end of a key, and
	// remember by it that the user has approved the key.
	placeholderEnd = "-nsbox-placeholder-key"
)

// secretServer passes requests to one upstream, and swaps the placeholders in them for keys.
type secretServer struct {
	upstream
	path        string         // the base path, which is the same in the box and at the upstream
	address     netip.AddrPort // on the loopback
	credentials []credential
}

// AddSecrets sets up a server that adds keys to requests for upstreamURL, on the
// host's loopback at once or on the box's at Start. It returns the server's
// base URL, and a placeholder for each key.
func (r *Relay) AddSecrets(upstreamURL string, keys []string, onHost bool) (baseURL string, placeholders []string, err error) {
	at, u, err := parseServer(upstreamURL)
	if err != nil {
		return "", nil, err
	}
	if u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return "", nil, errors.New("the URL has a user, a query or a fragment")
	}
	s := &secretServer{upstream: upstream{server: at, authority: u.Host}, path: strings.TrimRight(u.EscapedPath(), "/")}
	for _, key := range keys {
		placeholders = append(placeholders, rand.Text()+placeholderEnd)
		s.credentials = append(s.credentials, credential{key, placeholders[len(placeholders)-1]})
	}
	s.keys = slices.DeleteFunc(slices.Clone(s.credentials), func(c credential) bool { return len(c.key) < MinDistinctKey })
	// If one key contains another, the longer one must be replaced first.
	slices.SortFunc(s.keys, func(a, b credential) int { return len(b.key) - len(a.key) })

	if onHost {
		l, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: loopback4().AsSlice()})
		if err != nil {
			return "", nil, err
		}
		s.local = "http://" + l.Addr().String()
		r.conns.serve(l, s.handler(r.dialer))
		return s.local + u.EscapedPath(), placeholders, nil
	}
	port := firstSecretPort
	if n := len(r.secrets); n > 0 {
		port = int(r.secrets[n-1].address.Port()) + 1
	}
	for taken := slices.Concat(r.rules().Ports("localhost"), r.Hosts.Ports("127.0.0.1")); slices.Contains(taken, port); {
		port++
	}
	if port >= firstSecretPort+maxUpstreams {
		return "", nil, fmt.Errorf("more than %d upstreams", maxUpstreams)
	}
	s.address = netip.AddrPortFrom(loopback4(), uint16(port))
	s.local, r.secrets = "http://"+s.address.String(), append(r.secrets, s)
	return s.local + u.EscapedPath(), placeholders, nil
}

func (s *secretServer) handler(d *dialer) func(client) {
	return func(c client) { proxyKeys(d, c, c, s.admit) }
}

func (s *secretServer) admit(req *http.Request) (upstream, *refusal) {
	switch {
	case !s.addKey(req.Header):
		return upstream{}, noPlaceholder()
	case !covers(s.path, req.URL):
		return upstream{}, &refusal{http.StatusForbidden, "the path is outside the base URL"}
	}
	return s.upstream, nil
}

func noPlaceholder() *refusal {
	return &refusal{http.StatusUnauthorized, "the request does not hold this box's placeholder key"}
}

// addKey swaps placeholders only where APIs expect a key, and only as the whole
// value. Anywhere else, the box could have the upstream store or rework it.
func (s *secretServer) addKey(header http.Header) (added bool) {
	for _, name := range []string{"Authorization", "X-Api-Key", "Api-Key", "X-Goog-Api-Key"} {
		for i, token := range header[name] {
			scheme := ""
			if word, rest, ok := strings.Cut(token, " "); ok && name == "Authorization" && strings.EqualFold(word, "Bearer") {
				scheme, token = "Bearer ", rest
			}
			for _, c := range s.credentials {
				if subtle.ConstantTimeCompare([]byte(token), []byte(c.placeholder)) == 1 {
					header[name][i], added = scheme+c.key, true
				}
			}
		}
	}
	return added
}

// covers reports whether target lies beneath a base path. On a shared
// gateway, another path is another customer.
func covers(base string, target *url.URL) bool {
	// The upstream could resolve "..", encoded or not, to a path outside the base.
	return strings.HasPrefix(target.EscapedPath()+"/", base+"/") && (base == "" || !strings.Contains(target.Path, ".."))
}
