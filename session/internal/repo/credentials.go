package repo

import (
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/nsbox/nsbox/mounts/secret"
	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/settings"
)

// withoutCredentials returns a valid config with only the keys that are known to hold no secret.
func withoutCredentials(text string) string {
	text = withoutLogins(text)
	list, err := gitconfig.Parse(text)
	if err != nil {
		return text // the caller parses it again
	}
	hidden := gitconfig.Keys{}
	for _, s := range list {
		if section, _, _, _ := s.Parts(); section == "" || !mayShow(s) {
			hidden[s.Key] = nil
		}
	}
	if settings.PlainGitComments(text) {
		return gitconfig.Rewrite(text, hidden)
	}
	return gitconfig.Values(slices.DeleteFunc(list, func(s gitconfig.Setting) bool { _, is := hidden[s.Key]; return is })).Text()
}

// mayShow follows the rules for the user's other git configs, but also shows what a repository cannot do without.
// That is its format, and the keys that a box may set itself, whose branches and addresses can look like tokens.
func mayShow(s gitconfig.Setting) bool {
	section, _, _, _ := s.Parts()
	switch class := keyClass(s); {
	case section == "extensions", class != "" && class != "guarded" && class != "url":
		return true
	case class == "url" && !strings.Contains(s.Value, "?"):
		return true
	}
	return settings.FreeOfSecrets(s)
}

var urls = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[\w+]*://[^"\\\s]*`) })

// withoutLogins cuts the login out of each URL, also in a section's name or a comment.
// Over HTTP a token can stand in the place of the user's name, so that goes too.
func withoutLogins(text string) string {
	if !strings.Contains(text, "@") {
		return text
	}
	return urls().ReplaceAllStringFunc(text, func(url string) string {
		scheme, rest, _ := strings.Cut(url, "://")
		server, _, _ := strings.Cut(rest, "/")
		user, _, hasUser := strings.Cut(server, "@")
		if strings.Contains(user, ":") || hasUser && !strings.Contains(scheme, "ssh") {
			return secret.WithoutLogin(url)
		}
		return url
	})
}
