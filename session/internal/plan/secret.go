package plan

import (
	"cmp"
	"path/filepath"
	"slices"
	"sync"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/keys"
	"github.com/nsbox/nsbox/session/internal/profile"
)

// secrets are the keys that --secret keeps out of the box.
type secrets struct {
	additions
	list   []nsbox.Secret // the keys that nsbox adds to the agent's calls
	files  []string       // the real paths of the env files that hold a key
	github *githubSecret
}

// githubSecret is --secret GH_TOKEN, for which a service looks the token up.
type githubSecret struct {
	layer *config.Layer
	token string // the variable's value, if it has one
}

func planSecrets(in *Inputs, sandbox sandboxHome, env *Environment, r *reporter) (s secrets, err error) {
	envFiles := sync.OnceValue(func() []envFile { return slices.Concat(env.files, otherEnvFiles(in, sandbox)) })
	for l, name := range each(in.Layers, config.Secret) {
		_, _, isRegistry := config.CutRegistry(name)
		if isRegistry || slices.ContainsFunc(s.list, func(old nsbox.Secret) bool { return old.Name == name }) {
			continue
		}
		for _, file := range envFiles() {
			if slices.ContainsFunc(file.variables, func(v Variable) bool { return v.Name == name }) {
				s.files = append(s.files, file.real)
			}
		}
		if err := s.keepOut(in, l, name, env, r); err != nil {
			return s, err
		}
	}
	return s, nil
}

// keepOut keeps one key out of the box, even where the box cannot then use it.
func (s *secrets) keepOut(in *Inputs, l *config.Layer, name string, env *Environment, r *reporter) error {
	origin := config.Secret.Origin(l)
	at := slices.IndexFunc(in.Profile.Secrets, func(known profile.Secret) bool { return known.Key == name })
	key, isSet := in.Host.LookupEnv(name)
	if v := env.Find(name); v != nil {
		key, isSet = v.Value, true
	}
	switch {
	case at < 0 && name == keys.GitHubVariable:
		s.withheld = append(s.withheld, name, "GITHUB_TOKEN") // gh takes either, and the second may hold another token
		if s.github == nil || l.Flags {
			s.github = &githubSecret{l, key}
		}
		return nil
	case at < 0 && l.Flags:
		return unknownSecret(in.Profile, name)
	case key == "" && l.Flags:
		return hint.Errorf("--secret %s: there is no such key", name).
			Hint("export %s, or put it in the project's %s", name, cmp.Or(in.Profile.EnvFile, "env file"))
	case at < 0 || key == "" || in.NetMode() == nsbox.NetNone:
		s.withheld = append(s.withheld, name)
		if isSet || name == keys.GitHubVariable || slices.Contains(in.Profile.Keys, name) {
			return nil
		}
		if nearest := profile.NearestKey(name, in.Config.Profiles); nearest != name {
			r.note(hint.Errorf("%s: %s is neither set nor any agent's key, so it keeps nothing out", origin, name).Hint("the nearest key is %s", nearest))
		}
		return nil
	}
	known := in.Profile.Secrets[at]
	upstream := cmp.Or(usersValue(in, known.BaseURL), known.Upstream)
	// Ignoring the file's URL would send a gateway's key to the default server.
	if v := env.Find(known.BaseURL); v != nil && v.Explicit && v.Value != "" && v.Value != upstream {
		return hint.Errorf("%s sets %s, but only you choose where --secret sends a key", v.Origin, known.BaseURL).
			Hint("if that server is right, add --env %s=URL", known.BaseURL)
	}
	if upstream == profile.NoUpstream {
		return hint.Errorf("--secret %s: %s has no usual server for that key", name, in.Profile.Name).Hint("export %s=URL", known.BaseURL)
	}
	s.list = append(s.list, nsbox.Secret{Name: name, Key: key, URLVar: known.BaseURL, Upstream: upstream})
	r.rule("secret", name+" for "+withoutPassword(upstream), origin)
	s.set(origin, name, "(a placeholder)")
	s.set(origin, known.BaseURL, "(a server on loopback)")
	return nil
}

func unknownSecret(agent *profile.Profile, name string) error {
	if name == "GITHUB_TOKEN" {
		return hint.Errorf("--secret knows GitHub's token by another name").Hint("use --secret GH_TOKEN, which also reads $GITHUB_TOKEN")
	}
	fix := "name an agent that has it, as in nsbox run --profile claude --secret ANTHROPIC_API_KEY, or add secrets." + name + " to a profile"
	if len(agent.Secrets) > 0 {
		fix = "it knows"
		for _, s := range agent.Secrets {
			fix += " " + s.Key
		}
	} else if slices.Contains(agent.Keys, name) {
		fix = agent.Name + " takes that server's address from its settings alone, so nsbox cannot step in between: leave out --secret, and limit where the key can go with --net allow"
	}
	return hint.Errorf("--secret %s: the profile %s has no base-URL variable for that key", name, agent.Name).Hint("%s", fix)
}

// usersValue returns what the user set a variable to. Neither the project nor
// an env file, which may lie in it, chooses where a key is sent.
func usersValue(in *Inputs, name string) string {
	set := Host{Env: slices.Concat(in.Host.Env, in.Profile.Env)}
	for l, entry := range each(in.Layers, config.Env) {
		if !l.FromProject() {
			set.Env = append(set.Env, entry)
		}
	}
	return set.Getenv(name)
}

// otherEnvFiles returns the env files that nsbox does not load, and that may hold a key too: the
// other agents' in the project, and this agent's own in the home.
func otherEnvFiles(in *Inputs, sandbox sandboxHome) (list []envFile) {
	read := func(path string) {
		file, _ := readEnvFile(in.resolver, &in.lookups, path) // the agent whose file it is reports an error
		list = append(list, file)
	}
	for _, name := range profile.EnvFiles(in.Config.Profiles) {
		if name != in.Profile.EnvFile && in.Project.Path != "" {
			read(filepath.Join(in.Project.Path, name))
		}
	}
	for _, m := range sandbox.Mounts {
		if filepath.Base(m.Target) == ".env" {
			read(m.Source)
		}
	}
	return list
}
