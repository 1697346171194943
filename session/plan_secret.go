package session

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/profile"
	"github.com/nsbox/nsbox/session/internal/tomlfile"
)

// addSecret keeps a key out of the box, even where the box cannot then use it.
func (p *plan) addSecret(l *config.Layer, name string) error {
	n := &p.spec.Network
	if slices.ContainsFunc(n.Secrets, func(s nsbox.Secret) bool { return s.Name == name }) {
		return nil
	}
	for _, file := range p.env.files {
		if slices.Contains(file.names, name) {
			p.env.keyFiles = append(p.env.keyFiles, file.real)
		}
	}
	at := slices.IndexFunc(p.profile.Secrets, func(s profile.Secret) bool { return s.Key == name })
	key := os.Getenv(name)
	if v := p.env.find(name); v != nil {
		key = v.value
	}
	switch {
	case at < 0 && l.Flags():
		return p.unknownSecret(name)
	case key == "" && l.Flags():
		return hint.Errorf("--secret %s: there is no such key", name).
			Hint("export %s, or put it in the project's %s", name, cmp.Or(p.profile.EnvFile, "env file"))
	case at < 0 || key == "" || n.Mode == nsbox.NetNone:
		p.env.remove(func(v variable) bool { return v.name == name })
		return nil
	}
	known := p.profile.Secrets[at]
	upstream := cmp.Or(p.callersValue(known.BaseURL), known.Upstream)
	// Ignoring the file's URL would send a gateway's key to the default server.
	if v := p.env.find(known.BaseURL); v != nil && v.explicit && v.value != "" && v.value != upstream {
		return hint.Errorf("%s sets %s, but only you choose where --secret sends a key", v.origin, known.BaseURL).
			Hint("if that server is right, add --env %s=URL", known.BaseURL)
	}
	n.Secrets = append(n.Secrets, nsbox.Secret{Name: name, Key: key, URLVar: known.BaseURL, Upstream: upstream})
	p.rule("secret", name+" for "+withoutPassword(upstream), l.Origin("secret"))
	p.env.set(variable{name: name, value: "(a placeholder)", origin: l.Origin("secret"), plain: true})
	p.env.set(variable{name: known.BaseURL, value: "(a server on loopback)", origin: l.Origin("secret"), plain: true})
	return nil
}

func (p *plan) unknownSecret(name string) error {
	fix := "name an agent that has it, as in nsbox run --profile claude --secret ANTHROPIC_API_KEY, or add secrets." + name + " to a profile"
	if len(p.profile.Secrets) > 0 {
		fix = "it knows"
		for _, s := range p.profile.Secrets {
			fix += " " + s.Key
		}
	}
	return hint.Errorf("--secret %s: the profile %s has no base-URL variable for that key", name, p.profile.Name).Hint("%s", fix)
}

// callersValue returns what the user set a variable to. Neither the project nor
// an env file, which may lie in it, chooses where a key is sent.
func (p *plan) callersValue(name string) string {
	value := os.Getenv(name)
	entries := slices.Clone(p.profile.Env)
	for _, l := range p.layers {
		if !p.fromProject(l) {
			entries = append(entries, l.Env...)
		}
	}
	for _, entry := range entries {
		if given, ok := strings.CutPrefix(entry, name+"="); ok {
			value = given
		}
	}
	return value
}

// readOtherAgents notes the env files of the other agents, which may hold a
// secret too, and returns the names of all agents' keys.
func (p *plan) readOtherAgents() (keys []string) {
	for _, name := range profile.Names(p.user.Profiles) {
		other, err := profile.Load(name, p.user.Profiles)
		if err != nil {
			continue // its own start reports that
		}
		keys = append(keys, other.Keys...)
		if other.EnvFile != "" && other.EnvFile != p.profile.EnvFile && p.project.path != "" {
			_, _ = p.readEnvFile(filepath.Join(p.project.path, other.EnvFile)) // as above
		}
	}
	return keys
}

func (p *plan) planSecrets() error {
	var keys []string
	for _, l := range p.layers {
		for _, name := range l.Secret {
			if keys == nil {
				keys = p.readOtherAgents()
			}
			if _, set := os.LookupEnv(name); !l.Flags() && !set && p.env.find(name) == nil && !slices.Contains(keys, name) {
				p.notes = append(p.notes, fmt.Sprintf("%s: %s is neither set nor any agent's key, so it keeps nothing out\nhint: the nearest key is %s",
					l.Origin("secret"), name, tomlfile.Nearest(name, keys)))
			}
			if err := p.addSecret(l, name); err != nil {
				return err
			}
		}
	}
	return nil
}
