package follow

import (
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// URL is the address of a server that the settings send the agent to.
type URL struct {
	Text string // as it is written; it may hold variables and a password
	By   string // the settings that name it
	Own  bool   // the user wrote it, and no box could have
}

// SetURL is a variable that the settings set to a URL.
type SetURL struct {
	Name string
	URL
}

// addURL notes a model server, a proxy or an MCP server.
func (f *finder) addURL(from source, text string) {
	own := !from.project && (!from.hostile || f.urlsStayOnHost(from))
	f.URLs = append(f.URLs, URL{Text: text, By: from.host, Own: own})
}

// urlsStayOnHost reports whether a box cannot change the URLs in a login file. Some agents keep
// their server's URL beside its key, and a box may renew only certain members of that file.
func (f *finder) urlsStayOnHost(from source) bool {
	members, isLogin := f.Logins[from.real]
	if !isLogin || from.depth > 0 || hostpath.WithinAny(f.writableFolders, from.real) {
		return false
	}
	return !slices.ContainsFunc(from.Patterns, func(p Pattern) bool {
		return p.Kind == URLs && slices.ContainsFunc(members, func(member []string) bool { return overlap(p.Keys, member) })
	})
}

// overlap reports whether two paths of keys can lead to the same value.
func overlap(a, b []string) bool {
	n := min(len(a), len(b))
	return slices.EqualFunc(a[:n], b[:n], func(x, y string) bool { return x == y || x == "*" || y == "*" })
}

// isBridge reports whether a word is a program that connects an agent to the MCP
// server whose URL follows.
func isBridge(word string) bool {
	return strings.HasPrefix(word, "mcp-remote") || strings.HasPrefix(word, "mcp-proxy")
}
