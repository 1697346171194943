package profile

import (
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/follow"
	"github.com/nsbox/nsbox/session/internal/tomlfile"
)

// Provider is another service for the agent's model, which a variable chooses.
type Provider struct {
	Name  string
	When  []string // the variables that choose it; they always pass
	Env   []string // its settings, which pass once it is chosen
	Keys  []string // keys for it alone, which pass once it is chosen
	Login []string // variables and ~/ paths that open more than this service, and never pass unasked
	Hosts []string // for --net allow; ${NAME} is a variable
}

// addFollow takes a key of a table [follow.NAME].
func (p *Profile) addFollow(f tomlfile.Field) error {
	i := slices.IndexFunc(p.follow, func(r follow.Rule) bool { return r.Name == f.Key[1] })
	if i < 0 {
		i, p.follow = len(p.follow), append(p.follow, follow.Rule{Name: f.Key[1]})
	}
	rule, kind := &p.follow[i], follow.Kind(f.Key[2])
	if kind == "in" {
		return key{name: "in", list: &rule.In, check: settingsPlace}.set(f)
	}
	if !slices.Contains(follow.Kinds, kind) {
		known := []string{"in"}
		for _, k := range follow.Kinds {
			known = append(known, string(k))
		}
		return f.Unknown(f.Key[2], known)
	}
	for _, value := range f.Values {
		rule.Patterns = append(rule.Patterns, follow.Pattern{Kind: kind, Keys: strings.Split(value, ".")})
	}
	return nil
}

func settingsPlace(s string) string {
	starts := func(prefix string) bool { return strings.HasPrefix(s, prefix) }
	known := s == follow.Environment || slices.ContainsFunc([]string{"~/", "/", "../", "./", "$", "-"}, starts)
	return unless(known, "~/PATH, /PATH, ../NAME, ./NAME, $VARIABLE, --flag or environment")
}

// addProvider takes a key of a table [providers.NAME].
func (p *Profile) addProvider(f tomlfile.Field) error {
	i := slices.IndexFunc(p.Providers, func(r Provider) bool { return r.Name == f.Key[1] })
	if i < 0 {
		i, p.Providers = len(p.Providers), append(p.Providers, Provider{Name: f.Key[1]})
	}
	r := &p.Providers[i]
	lists := map[string]*[]string{"when": &r.When, "env": &r.Env, "keys": &r.Keys, "login": &r.Login, "hosts": &r.Hosts}
	if list := lists[f.Key[2]]; list != nil {
		return key{name: f.Key[2], list: list}.set(f)
	}
	return f.Unknown(f.Key[2], []string{"when", "env", "keys", "login", "hosts"})
}
