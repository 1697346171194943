package plan

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/keys"
	"github.com/nsbox/nsbox/session/internal/profile"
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
	case at < 0 && name == keys.GitHubVariable:
		return p.grantGitHub(l, key)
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
	if upstream == profile.NoUpstream {
		return hint.Errorf("--secret %s: %s has no usual server for that key", name, p.Profile.Name).Hint("export %s=URL", known.BaseURL)
	}
	n.Secrets = append(n.Secrets, nsbox.Secret{Name: name, Key: key, URLVar: known.BaseURL, Upstream: upstream})
	p.rule("secret", name+" for "+withoutPassword(upstream), config.Secret.Origin(l))
	p.Env.set(Variable{Name: name, Value: "(a placeholder)", Origin: config.Secret.Origin(l), Plain: true})
	p.Env.set(Variable{Name: known.BaseURL, Value: "(a server on loopback)", Origin: config.Secret.Origin(l), Plain: true})
	return nil
}

func (p *planner) unknownSecret(name string) error {
	if name == "GITHUB_TOKEN" {
		return hint.Errorf("--secret knows GitHub's token by another name").Hint("use --secret GH_TOKEN, which also reads $GITHUB_TOKEN")
	}
	fix := "name an agent that has it, as in nsbox run --profile claude --secret ANTHROPIC_API_KEY, or add secrets." + name + " to a profile"
	if slices.Contains(p.Profile.Keys, name) {
		fix = fmt.Sprintf("%s takes that server's address from its settings alone, so nsbox cannot step in between: leave out --secret, and limit where the key can go with --net allow", p.Profile.Name)
	}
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
		if !l.FromProject() {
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

// readOtherEnvFiles notes the env files of the other agents, which may hold a secret too.
func (p *planner) readOtherEnvFiles() {
	for _, name := range profile.EnvFiles(p.Config.Profiles) {
		if name != p.Profile.EnvFile && p.Project.Path != "" {
			_, _ = p.readEnvFile(p.resolver, filepath.Join(p.Project.Path, name)) // that agent's own start reports an error
		}
	}
	for _, m := range p.HomePlan.Mounts {
		if filepath.Base(m.Target) == ".env" {
			_, _ = p.readEnvFile(p.resolver, m.Source) // this agent's own, in the home
		}
	}
}

// warnOfTypo tells of a secret in a config that is nothing's name.
func (p *planner) warnOfTypo(l *config.Layer, name string) {
	_, set := p.Host.LookupEnv(name)
	if l.Flags || set || name == keys.GitHubVariable || p.Env.Find(name) != nil || slices.Contains(p.Profile.Keys, name) {
		return
	}
	if nearest := profile.NearestKey(name, p.Config.Profiles); nearest != name {
		p.note(hint.Errorf("%s: %s is neither set nor any agent's key, so it keeps nothing out", config.Secret.Origin(l), name).
			Hint("the nearest key is %s", nearest))
	}
}

func (p *planner) planSecrets() error {
	readOthers := sync.OnceFunc(p.readOtherEnvFiles)
	for _, l := range p.Layers {
		for _, name := range config.Secret.In(l) {
			if _, _, isRegistry := config.CutRegistry(name); isRegistry {
				continue
			}
			readOthers()
			p.warnOfTypo(l, name)
			if err := p.addSecret(l, name); err != nil {
				return err
			}
		}
	}
	return nil
}
