package repo

import (
	"strings"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
)

// withoutCredentials returns a valid config without its passwords and tokens.
func withoutCredentials(text string) string {
	all, _ := parseKeys(text) // the caller has parsed it before
	secret := keys{}
	for key, list := range all {
		for _, s := range list {
			if isSecret(s) {
				secret[key] = nil
			}
		}
	}
	return withoutLogins(rewrite(text, secret))
}

func isSecret(s gitconfig.Setting) bool {
	section, _, name, _ := s.Parts()
	if section == "credential" && name == "helper" {
		return strings.Contains(s.Value, "password=") // a shell function that prints one
	}
	if section == "alias" || classOf(s) == "any" {
		return false
	}
	for _, word := range [...]string{"extraheader", "pass", "token", "secret", "apikey", "api-key"} {
		if strings.Contains(name, word) {
			return true
		}
	}
	return false
}

// withoutLogins cuts the login out of each URL, also in a section's name or a comment.
// Over HTTP a token can stand in the place of the user's name, so that goes too.
func withoutLogins(text string) string {
	var out strings.Builder
	for {
		before, rest, found := strings.Cut(text, "://")
		out.WriteString(before)
		if !found {
			return out.String()
		}
		out.WriteString("://")
		authority := rest
		if end := strings.IndexAny(rest, "/\"\\ \t\r\n"); end >= 0 {
			authority = rest[:end]
		}
		at := strings.LastIndexByte(authority, '@')
		if at >= 0 && (!strings.Contains(before[max(0, len(before)-7):], "ssh") || strings.Contains(authority[:at], ":")) {
			rest = rest[at+1:]
		}
		text = rest
	}
}
