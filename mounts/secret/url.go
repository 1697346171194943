package secret

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// mapURLs replaces each HTTP or SOCKS URL in text.
func mapURLs(text string, replace func(url string) string) string {
	var out strings.Builder
	for {
		at := strings.Index(text, "://")
		if at < 0 {
			return out.String() + text
		}
		start := len(strings.TrimRight(text[:at], "abcdefghijklmnopqrstuvwxyz45"))
		end := len(text)
		if n := strings.IndexAny(text[at:], " \t\r\n\"'<"); n >= 0 {
			end = at + n
		}
		// Go lists its proxies with commas or bars between them.
		for _, separator := range []string{",http", "|http"} {
			if n := strings.Index(text[at:end], separator); n >= 0 {
				end = at + n
			}
		}
		url := text[start:end]
		// A quote in a password would hide the rest of the login from replace.
		rest, _, _ := strings.Cut(text[end:min(end+256, len(text))], "\n")
		rest, _, _ = strings.Cut(rest, "://")
		isWeb := strings.HasPrefix(url, "http") || strings.HasPrefix(url, "socks")
		if isWeb && (!strings.Contains(rest, "@") || strings.Count(url, "/") > 2) {
			url = replace(url)
		}
		out.WriteString(text[:start] + url)
		text = text[end:]
	}
}

// cleanURLs takes the login and the query out of each URL, and replaces each part of its path that may be a token.
func cleanURLs(text string) string {
	return mapURLs(text, func(url string) string {
		scheme, rest, _ := strings.Cut(WithoutLogin(url), "://")
		rest, _, _ = strings.Cut(rest, "?")
		parts := strings.Split(rest, "/")
		for i := 1; i < len(parts); i++ {
			saysSecret := containsAny(strings.ReplaceAll(strings.ToLower(parts[i]), "tokens", ""), []string{"token", "secret"})
			if parts[i-1] == "t" || saysSecret || !allRuns(parts[i], shape.fitsURL) { // conda has /t/TOKEN
				parts[i] = "withheld"
			}
		}
		return scheme + "://" + strings.Join(parts, "/")
	})
}

// WithoutLogin takes the user and the password out of a URL.
func WithoutLogin(url string) string {
	scheme, rest, _ := strings.Cut(url, "://")
	// A password may hold a slash. An npm scope follows one directly.
	if at := strings.LastIndexByte(strings.ReplaceAll(rest, "/@", "//"), '@'); at >= 0 {
		return scheme + "://" + rest[at+1:]
	}
	return url
}

// urlHoldsCredential looks for a login in a URL, and for conda's /t/TOKEN. Over
// HTTP a user name alone is often a token. Over SSH it is not.
func urlHoldsCredential(line string) bool {
	for {
		scheme, rest, ok := strings.Cut(line, "://")
		if !ok {
			return false
		}
		line = rest
		url, _, _ := strings.Cut(rest, "://")
		user, _, hasUser := strings.Cut(url, "@")
		hasUser = hasUser && !strings.Contains(user, " ") // past a space, the URL has ended
		sshUser := strings.HasSuffix(scheme, "ssh") && !strings.Contains(user, ":")
		if hasUser && !sshUser || strings.Contains(url, "/t/") {
			return true
		}
	}
}

// harmlessURL lets a URL of the loopback keep its password, since a box reaches
// that server only after the user has agreed. Any other may hide a token in its
// path or query, as a webhook does.
func harmlessURL(text string) bool {
	u, ok := ParseURL(text)
	if !ok || u.User != nil && !IsLoopback(u.Hostname()) {
		return false
	}
	query, err := url.ParseQuery(u.RawQuery)
	for name, values := range query {
		if !Plain(name) || slices.ContainsFunc(values, func(value string) bool { return !Harmless(name, value) }) {
			return false
		}
	}
	return err == nil && Plain(u.Host) && Plain(u.Path) && Plain(u.Fragment)
}

// ParseURL also takes a URL whose scheme has a prefix, as in jdbc:postgresql://db/app.
func ParseURL(text string) (*url.URL, bool) {
	scheme, rest, ok := strings.Cut(text, "://")
	if !ok || !Plain(strings.ReplaceAll(scheme, "+", "-")) {
		return nil, false
	}
	u, err := url.Parse(scheme[strings.LastIndexByte(scheme, ':')+1:] + "://" + rest)
	return u, err == nil
}

// IsLoopback reports whether a host is this machine.
func IsLoopback(host string) bool {
	addr, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && (addr.IsLoopback() || addr.IsUnspecified())
}
