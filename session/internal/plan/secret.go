package plan

import (
	"cmp"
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
func (p *planner) addSecret(l *config.Layer, name string) error {
	n := &p.Spec.Network
	if slices.ContainsFunc(n.Secrets, func(s nsbox.Secret) bool { return s.Name == name }) {
		return nil
	}
	for _, file := range p.Env.files {
		if slices.Contains(file.names, name) {
			p.Env.keyFiles = append(p.Env.keyFiles, file.real)
		}
	}
	at := slices.IndexFunc(p.Profile.Secrets, func(s profile.Secret) bool { return s.Key == name })
	key := p.Host.Getenv(name)
	if v := p.Env.Find(name); v != nil {
		key = v.Value
	}
	switch {
	case at < 0 && l.Flags:
		return p.unknownSecret(name)
	case key == "" && l.Flags:
		return hint.Errorf("--secret %s: there is no such key", name).
			Hint("export %s, or put it in the project's %s", name, cmp.Or(p.Profile.EnvFile, "env file"))
	case at < 0 || key == "" || n.Mode == nsbox.NetNone:
		p.Env.remove(func(v Variable) bool { return v.Name == name })
		return nil
	}
	known := p.Profile.Secrets[at]
	upstream := cmp.Or(p.callersValue(known.BaseURL), known.Upstream)
	// Ignoring the file's URL would send a gateway's key to the default server.
	if v := p.Env.Find(known.BaseURL); v != nil && v.Explicit && v.Value != "" && v.Value != upstream {
		return hint.Errorf("%s sets %s, but only you choose where --secret sends a key", v.Origin, known.BaseURL).
			Hint("if that server is right, add --env %s=URL", known.BaseURL)
	}
	n.Secrets = append(n.Secrets, nsbox.Secret{Name: name, Key: key, URLVar: known.BaseURL, Upstream: upstream})
	p.rule("secret", name+" for "+withoutPassword(upstream), config.Secret.Origin(l))
	p.Env.set(Variable{Name: name, Value: "(a placeholder)", Origin: config.Secret.Origin(l), Plain: true})
	p.Env.set(Variable{Name: known.BaseURL, Value: "(a server on loopback)", Origin: config.Secret.Origin(l), Plain: true})
	return nil
}

func (p *planner) unknownSecret(name string) error {
	fix := "name an agent that has it, as in nsbox run --profile claude --secret ANTHROPIC_API_KEY, or add secrets." + name + " to a profile"
	if len(p.Profile.Secrets) > 0 {
		fix = "it knows"
		for _, s := range p.Profile.Secrets {
			fix += " " + s.Key
		}
	}
	return hint.Errorf("--secret %s: the profile %s has no base-URL variable for that key", name, p.Profile.Name).Hint("%s", fix)
}

// callersValue returns what the user set a variable to. Neither the project nor
// an env file, which may lie in it, chooses where a key is sent.
func (p *planner) callersValue(name string) string {
	value := p.Host.Getenv(name)
	entries := slices.Clone(p.Profile.Env)
	for _, l := range p.Layers {
		if !p.fromProject(l) {
			entries = append(entries, config.Env.In(l)...)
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
func (p *planner) readOtherAgents() (keys []string) {
	for _, name := range profile.Names(p.Config.Profiles) {
		other, err := profile.Load(name, p.Config.Profiles)
		if err != nil {
			continue // its own start reports that
		}
		keys = append(keys, other.Keys...)
		if other.EnvFile != "" && other.EnvFile != p.Profile.EnvFile && p.Project.Path != "" {
			_, _ = p.readEnvFile(filepath.Join(p.Project.Path, other.EnvFile)) // as above
		}
	}
	return keys
}

func (p *planner) planSecrets() error {
	var keys []string
	for _, l := range p.Layers {
		for _, name := range config.Secret.In(l) {
			if keys == nil {
				keys = p.readOtherAgents()
			}
			_, set := p.Host.LookupEnv(name)
			known := set || p.Env.Find(name) != nil || slices.Contains(keys, name)
			if !known && !l.Flags {
				p.note(hint.Errorf("%s: %s is neither set nor any agent's key, so it keeps nothing out", config.Secret.Origin(l), name).
					Hint("the nearest key is %s", tomlfile.Nearest(name, keys)))
			}
			if err := p.addSecret(l, name); err != nil {
				return err
			}
		}
	}
	return nil
}
