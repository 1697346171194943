package relay

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"net"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// Login is what nsbox.Login describes.
type Login struct {
	URL, Authorization string
	Certificate        tls.Certificate
	Roots              *x509.CertPool
}

// loginSite is a server that the relay stands in for, to add the user's logins to downloads.
type loginSite struct {
	upstream
	certificate tls.Certificate
	logins      map[string]string // the Authorization field for each base path
}

// AddLogin makes the relay stand in for the login's server. Call it before Prepare.
func (r *Relay) AddLogin(login Login) error {
	at, u, err := parseServer(login.URL)
	if err != nil {
		return err
	}
	if u.User != nil || strings.ContainsAny(login.Authorization, "\r\n") {
		return errors.New("the URL has a user, or the login a line end")
	}
	s := r.forwarder.logins.at(at.destination)
	if s == nil {
		at.roots = login.Roots
		s = &loginSite{upstream{server: at, authority: u.Host, local: u.Scheme + "://" + u.Host}, login.Certificate, map[string]string{}}
		r.forwarder.logins = append(r.forwarder.logins, s)
	}
	s.logins[strings.TrimRight(u.EscapedPath(), "/")] = login.Authorization

	// A server can echo the token, or the password within it.
	token := login.Authorization[strings.IndexByte(login.Authorization, ' ')+1:]
	decoded, _ := base64.StdEncoding.DecodeString(token)
	user, password, _ := strings.Cut(string(decoded), ":")
	if password == "" {
		password = user
	}
	for _, key := range []string{token, password} {
		if len(key) >= MinDistinctKey {
			s.keys = append(s.keys, credential{key, "nsbox-placeholder"})
		}
	}
	return nil
}

type loginSites []*loginSite

// at returns the site at a destination, or nil. All spellings of localhost are one host.
func (sites loginSites) at(to destination) *loginSite {
	localhost := []string{"localhost", "127.0.0.1", "::1"}
	for _, s := range sites {
		if s.port == to.port && (s.host == to.host || slices.Contains(localhost, s.host) && slices.Contains(localhost, to.host)) {
			return s
		}
	}
	return nil
}

func (sites loginSites) hasHost(host string) bool {
	return slices.ContainsFunc(sites, func(s *loginSite) bool { return s.host == host })
}

// standIn serves a connection that the box made to the site. The box keeps the site's real URL,
// so its lock files stay right.
func (s *loginSite) standIn(d *dialer, c client) {
	var conn net.Conn = c
	if s.secure {
		conn = tls.Server(c, &tls.Config{Certificates: []tls.Certificate{s.certificate}})
	}
	proxyKeys(d, c, conn, s.admit)
}

// admit adds the login with the longest path that covers a download. Any other request
// passes as it is, so that the box cannot publish as the user.
func (s *loginSite) admit(req *http.Request) (upstream, *refusal) {
	if !isDownload(req) {
		return s.upstream, nil
	}
	longest := -1
	for base, authorization := range s.logins {
		if len(base) > longest && covers(base, req.URL) {
			longest = len(base)
			req.Header.Set("Authorization", authorization)
		}
	}
	// With one of these, some servers take a GET for another method.
	for _, name := range []string{"X-HTTP-Method-Override", "X-HTTP-Method", "X-Method-Override"} {
		req.Header.Del(name)
	}
	return s.upstream, nil
}

const (
	// auditPaths are where npm asks, by POST, about known flaws in packages.
	auditPaths = `/-/npm/v1/security/(advisories/bulk|audits|audits/quick)$`

	// accountPaths are where registries hand out the login, or a new token for it: those of
	// npm, Artifactory, Docker's protocol, GitLab and Conan.
	accountPaths = `/-/npm/v1/tokens|/api/security/|/access/api/|/api/npm/(auth$|auth/|[^/]+/auth/[^-])|/v2/(.*/)?token$|/jwt/auth|/users/authenticate`
)

var loginPaths = sync.OnceValues(func() (audit, account *regexp.Regexp) {
	return regexp.MustCompile(auditPaths), regexp.MustCompile(accountPaths)
})

// isDownload reports whether a request only reads about packages.
func isDownload(req *http.Request) bool {
	// Servers differ in what they make of these, so one could read another path than nsbox does.
	if strings.ContainsAny(req.URL.Path, `;\%?#`) || strings.Contains(req.URL.Path, "..") {
		return false
	}
	audit, account := loginPaths()
	name := path.Clean(strings.ToLower(req.URL.Path))
	reads := req.Method == http.MethodGet || req.Method == http.MethodHead || req.Method == http.MethodPost && audit.MatchString(name)
	return reads && !account.MatchString(name)
}
