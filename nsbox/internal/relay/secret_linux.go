package relay

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/nsbox/internal/relay/web"
)

const (
	// firstSecretPort starts a range that the box cannot bind, and that holds
	// none of the ports which fetch refuses.
	firstSecretPort = 800
	maxUpstreams    = 100

	// placeholderEnd is constant because agents show the end of a key, and
	// remember by it that the user has approved the key.
	placeholderEnd = "-nsbox-placeholder-key"
)

// secretServer passes requests to one upstream, with keys for placeholders.
type secretServer struct {
	server
	authority   string // the upstream's Host header
	origin      string // the upstream's URL, without a path
	local       string // the same for this server
	path        string // the base path, which is the same on both
	localPort   int
	credentials []credential
	distinct    []credential // those that are taken out of responses

	// admit is set for a gateway. It chooses the upstream and adds the key, or returns a refusal.
	admit func(*web.Request) (refusal string)
}

// AddSecrets sets up a server that adds keys to requests for upstream, on the
// host's loopback at once or on the box's at Start. It returns the server's
// base URL, and a placeholder for each key.
func (r *Relay) AddSecrets(upstream string, keys []string, onHost bool) (baseURL string, placeholders []string, err error) {
	at, u, err := parseServer(upstream)
	if err != nil {
		return "", nil, err
	}
	if u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return "", nil, errors.New("the URL has a user, a query or a fragment")
	}
	s := &secretServer{server: at, authority: u.Host, origin: u.Scheme + "://" + u.Host, path: strings.TrimRight(u.EscapedPath(), "/")}
	for _, key := range keys {
		placeholders = append(placeholders, rand.Text()+placeholderEnd)
		s.credentials = append(s.credentials, credential{key, placeholders[len(placeholders)-1]})
	}
	s.distinct = slices.DeleteFunc(slices.Clone(s.credentials), func(c credential) bool { return len(c.key) < MinDistinctKey })
	// Of a key within a key, the longer must be replaced first.
	slices.SortFunc(s.distinct, func(a, b credential) int { return len(b.key) - len(a.key) })

	var l *net.TCPListener
	if onHost {
		if l, err = net.ListenTCP("tcp4", &net.TCPAddr{IP: loopback4().AsSlice()}); err != nil {
			return "", nil, err
		}
		s.localPort = l.Addr().(*net.TCPAddr).Port
	} else {
		s.localPort = r.nextSecretPort()
		if s.localPort >= firstSecretPort+maxUpstreams {
			return "", nil, fmt.Errorf("more than %d upstreams", maxUpstreams)
		}
		r.secrets = append(r.secrets, s)
	}
	s.local = fmt.Sprintf("http://127.0.0.1:%d", s.localPort)
	if onHost {
		r.serve(l, func(c client) { r.forwardSecret(c, s) })
	}
	return s.local + u.EscapedPath(), placeholders, nil
}

func (r *Relay) nextSecretPort() int {
	port := firstSecretPort
	if n := len(r.secrets); n > 0 {
		port = r.secrets[n-1].localPort + 1
	}
	for taken := slices.Concat(r.HostPorts, r.Hosts.Ports("localhost"), r.Hosts.Ports("127.0.0.1")); slices.Contains(taken, port); {
		port++
	}
	return port
}

func (r *Relay) startSecrets() error {
	for _, s := range r.secrets {
		if err := r.listenInBox(netip.AddrPortFrom(loopback4(), uint16(s.localPort)), func(c client) { r.forwardSecret(c, s) }); err != nil {
			return err
		}
	}
	return nil
}

// rewrite turns the box's request into the upstream's, or returns a refusal.
func (s *secretServer) rewrite(req *web.Request) (refusal string) {
	if s.admit != nil {
		refusal = s.admit(req)
	} else if !s.addKey(req.Header) {
		refusal = noPlaceholder()
	}
	switch {
	case refusal != "":
		return refusal
	case !s.covers(req.Target):
		return web.Refusal("403 Forbidden", "the path is outside the base URL")
	case req.Header.Lists("Upgrade", "websocket"):
		return web.Refusal("426 Upgrade Required", "a key is added only to plain HTTP requests")
	}
	// An echo of the key could not be found in a compressed or partial response.
	// The forwarding fields could lead a front end to another site.
	req.Header.Delete("Upgrade", "HTTP2-Settings", "Range", "TE", "Proxy-Authorization", "Forwarded", "X-Forwarded-Host")
	req.Header.Set("Accept-Encoding", "identity")
	req.Header.Set("Host", s.authority)
	return ""
}

func noPlaceholder() string {
	return web.Refusal("401 Unauthorized", "the request does not hold this box's placeholder key")
}

// addKey swaps placeholders only where APIs expect a key, and only as the whole
// value. Anywhere else, the box could have the upstream store or rework it.
func (s *secretServer) addKey(header web.Header) (added bool) {
	for i, f := range header {
		scheme, token := "", f.Value
		switch strings.ToLower(f.Name) {
		case "authorization":
			if word, rest, ok := strings.Cut(token, " "); ok && strings.EqualFold(word, "Bearer") {
				scheme, token = "Bearer ", rest
			}
		case "x-api-key", "api-key", "x-goog-api-key":
		default:
			continue
		}
		for _, c := range s.credentials {
			if subtle.ConstantTimeCompare([]byte(token), []byte(c.placeholder)) == 1 {
				header[i].Value, added = scheme+c.key, true
			}
		}
	}
	return added
}

// covers reports whether target lies beneath the base path. On a shared
// gateway, another path is another customer.
func (s *secretServer) covers(target string) bool {
	path, _, _ := strings.Cut(target, "?")
	decoded, err := url.PathUnescape(path)
	if err != nil || !strings.HasPrefix(path+"/", s.path+"/") {
		return false
	}
	// The upstream could resolve "..", encoded or not, to a path outside the base.
	return s.path == "" || !strings.Contains(decoded, "..")
}

// redactHead takes the keys out of a head, and keeps a redirect within the
// upstream on this server. No redirect is followed here.
func (s *secretServer) redactHead(response *web.Response) {
	response.Phrase = redact(response.Phrase, s.distinct)
	for i, f := range response.Header {
		if path, ok := strings.CutPrefix(f.Value, s.origin+"/"); ok && strings.EqualFold(f.Name, "Location") {
			f.Value = s.local + "/" + path
		}
		response.Header[i] = web.Field{Name: redact(f.Name, s.distinct), Value: redact(f.Value, s.distinct)}
	}
}
