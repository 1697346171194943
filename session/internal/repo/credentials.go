package repo

import (
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/settings"
)

// withoutCredentials returns a valid config with only the keys that are known to hold no secret.
func withoutCredentials(text string) string {
	text = settings.WithoutLogins(text)
	list, err := gitconfig.Parse(text)
	if err != nil {
		return text // the caller parses it again
	}
	secret := keys{}
	for _, s := range list {
		if section, _, _, _ := s.Parts(); section == "" || !mayShow(s) {
			secret[s.Key] = nil
		}
	}
	if settings.PlainGitComments(text) {
		return rewrite(text, secret)
	}
	return values(slices.DeleteFunc(list, func(s gitconfig.Setting) bool { _, is := secret[s.Key]; return is })).text()
}

// mayShow adds to the rules for the user's other git configs what a repository cannot do without: its format,
// and the keys that a box may set itself, whose branches and addresses can look like tokens.
func mayShow(s gitconfig.Setting) bool {
	section, _, _, _ := s.Parts()
	switch class := classOf(s); {
	case section == "extensions", class != "" && class != "guarded" && class != "url":
		return true
	case class == "url" && !strings.Contains(s.Value, "?"):
		return true
	}
	return settings.FreeOfSecrets(s)
}
