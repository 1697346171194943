package repo

import (
	"strings"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/settings"
)

// withoutCredentials returns a valid config with only the keys that are known to hold no secret.
func withoutCredentials(text string) string {
	text = settings.WithoutLogins(text)
	parsed, err := parseKeys(text)
	if err != nil {
		return text // the caller parses it again
	}
	secret := keys{}
	for key, list := range parsed {
		if !all(list, mayShow) {
			secret[key] = nil
		}
	}
	return rewrite(text, secret)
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
