package nsbox

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox/internal/relay"
)

// addSecrets starts a server for each base-URL variable, and returns env with
// the URLs, the placeholders and none of the keys.
func (n *network) addSecrets(env []string, secrets []Secret) ([]string, error) {
	if err := checkSecrets(secrets); err != nil {
		return nil, err
	}
	for rest := slices.Clone(secrets); len(rest) > 0; {
		first := rest[0]
		var names, keys []string
		rest = slices.DeleteFunc(rest, func(s Secret) bool {
			if s.URLVar == first.URLVar {
				names, keys = append(names, s.Name), append(keys, s.Key)
			}
			return s.URLVar == first.URLVar
		})
		baseURL, placeholders, err := n.relay.AddSecrets(first.Upstream, keys, !n.isolated)
		if err != nil {
			return nil, hint.Errorf("secret %s: upstream: %w", first.Name, err).
				Hint("set %s to the API's base URL, such as https://api.example.com", first.URLVar)
		}
		for i, name := range names {
			replaceKey(env, keys[i], placeholders[i])
			env = withVariable(env, name, placeholders[i])
		}
		env = withVariable(env, first.URLVar, baseURL)
	}
	if len(secrets) > 0 && slices.ContainsFunc(env, allowlist.IsProxyVariable) {
		env = withoutProxyForLoopback(env)
	}
	return env, nil
}

// addGateways starts the gateways, and takes copies of their keys out of env.
func (n *network) addGateways(env []string, gateways []Gateway) error {
	for _, g := range gateways {
		if g.Listener == nil || g.Placeholder == "" {
			return errors.New("a gateway needs a listener and a placeholder")
		}
		if len(g.Key) < relay.MinDistinctKey || !fitsHeader(g.Key) {
			return hint.Errorf("the token for %s is too short, or holds a space, a line end or a character outside ASCII", strings.Join(g.Hosts, ", ")).
				Hint("copy it again")
		}
		downloads, err := allowlist.ParseHosts(g.Downloads)
		if err != nil {
			return err
		}
		replaceKey(env, g.Key, g.Placeholder)
		n.relay.AddGateway(g.Listener, relay.Gateway{Key: g.Key, Placeholder: g.Placeholder, Hosts: slices.Clone(g.Hosts), Downloads: downloads, Isolated: n.isolated})
	}
	return nil
}

// fitsHeader refuses a key with a line end, which would start another header.
func fitsHeader(key string) bool {
	return !strings.ContainsFunc(key, func(c rune) bool { return c <= ' ' || c > '~' })
}

func checkSecrets(secrets []Secret) error {
	for i, s := range secrets {
		for _, name := range []string{s.Name, s.URLVar} {
			if name == "" || strings.ContainsAny(name, "=\x00\n") {
				return hint.Errorf("secret %q: bad variable name %q", s.Name, name).
					Hint("a secret needs one variable for its key and one for its base URL")
			}
		}
		if s.Key == "" {
			return hint.Errorf("secret %s has no key", s.Name).Hint("set %s outside the box", s.Name)
		}
		if !fitsHeader(s.Key) {
			return hint.Errorf("secret %s: the key holds a space, a line end or a character outside ASCII", s.Name).Hint("copy the key again")
		}
		for j, other := range secrets {
			namedTwice := j != i && other.Name == s.Name
			if namedTwice || other.URLVar == s.Name {
				return hint.Errorf("secret %s: that variable is used twice", s.Name).Hint("name each secret once")
			}
			if other.URLVar == s.URLVar && other.Upstream != s.Upstream {
				return hint.Errorf("secrets %s and %s share %s but not their upstream", s.Name, other.Name, s.URLVar).Hint("give them the same one")
			}
		}
	}
	return nil
}

// replaceKey covers the copies of a key under other names.
func replaceKey(env []string, key, placeholder string) {
	for i, variable := range env {
		if name, value, ok := strings.Cut(variable, "="); ok && (value == key || len(key) >= relay.MinDistinctKey) {
			env[i] = name + "=" + strings.ReplaceAll(value, key, placeholder)
		}
	}
}

func withVariable(env []string, name, value string) []string {
	env = slices.DeleteFunc(env, func(variable string) bool { return strings.HasPrefix(variable, name+"=") })
	return append(env, name+"="+value)
}

// withoutProxyForLoopback keeps clients from asking their proxy for our server.
func withoutProxyForLoopback(env []string) []string {
	values := map[string]string{}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		values[name] = value
	}
	for _, name := range []string{"NO_PROXY", "no_proxy"} {
		// curl takes * only as the whole list.
		if list := cmp.Or(values[name], values["NO_PROXY"], values["no_proxy"]); list != "*" {
			env = withVariable(env, name, strings.TrimPrefix(list+",127.0.0.1", ","))
		}
	}
	return env
}
