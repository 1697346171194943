package session

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/profile"
)

// planNetwork treats a config as advice for whichever mode and agent is chosen,
// and flags as demands: one that cannot be met is an error.
func (p *plan) planNetwork() error {
	mode := p.layers.Net()
	p.rule("net", mode.Value, mode.Origin)
	n := &p.spec.Network
	n.Mode = netMode(p.layers)
	n.Proxy = nsbox.Proxy{HTTP: eitherCase("HTTP_PROXY"), HTTPS: eitherCase("HTTPS_PROXY"), NoProxy: eitherCase("NO_PROXY")}

	flags := p.layers[len(p.layers)-1]
	switch {
	case n.Mode != nsbox.NetAllow && len(flags.AllowHost) > 0:
		return fmt.Errorf("--allow-host has no effect with --net %s\nhint: leave out --net", mode.Value)
	case n.Mode == nsbox.NetNone && len(flags.HostPort)+len(flags.Publish)+len(flags.Secret) > 0:
		return fmt.Errorf("--host-port, --publish and --secret need a network, and %s turns it off\nhint: add --net allow", mode.Origin)
	case n.Mode == nsbox.NetAllow:
		if err := p.planAllow(n); err != nil {
			return err
		}
	}
	for _, l := range p.layers {
		for _, name := range l.Secret {
			if err := p.addSecret(l, name); err != nil {
				return err
			}
		}
	}
	return nil
}

func eitherCase(name string) string { return cmp.Or(os.Getenv(name), os.Getenv(strings.ToLower(name))) }

func (p *plan) planAllow(n *nsbox.Network) error {
	// The supervisor uses the proxy; the box could not reach it.
	p.env.remove(func(v variable) bool {
		return slices.Contains([]string{"http_proxy", "https_proxy", "all_proxy", "no_proxy"}, strings.ToLower(v.name))
	})
	allow := func(hosts []string, origin string) error {
		for _, host := range hosts {
			p.rule("allow-host", host, origin)
		}
		n.Allow = append(n.Allow, hosts...)
		if _, err := allowlist.ParseHosts(hosts); err != nil {
			return fmt.Errorf("%s: %w", origin, err)
		}
		return nil
	}
	if err := allow(p.profile.Hosts, p.byProfile()); err != nil {
		return err
	}
	publish := config.Choice[string]{Value: "all", Origin: config.Default}
	for _, l := range p.layers {
		if err := allow(l.AllowHost, l.Origin("allow-host")); err != nil {
			return err
		}
		for _, port := range l.HostPort {
			n.HostPorts = append(n.HostPorts, int(port))
			p.rule("host-port", port, l.Origin("host-port"))
		}
		for _, port := range l.Publish {
			n.Publish = append(n.Publish, int(port))
			publish = config.Choice[string]{Value: strings.Trim(fmt.Sprint(n.Publish), "[]"), Origin: l.Origin("publish")}
		}
		if l.PublishNone {
			n.Publish, publish = nil, config.Choice[string]{Value: "none", Origin: l.Origin("publish")}
		}
	}
	n.PublishAll = publish.Origin == config.Default
	p.rule("publish", publish.Value, publish.Origin)
	return nil
}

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
		return fmt.Errorf("--secret %s: there is no such key\nhint: export %[1]s, or put it in the project's %s", name, cmp.Or(p.profile.EnvFile, "env file"))
	case at < 0 || key == "" || n.Mode == nsbox.NetNone:
		p.env.remove(func(v variable) bool { return v.name == name })
		return nil
	}
	known := p.profile.Secrets[at]
	upstream := cmp.Or(p.callersValue(known.BaseURL), known.Upstream)
	// Ignoring the file's URL would send a gateway's key to the default server.
	if v := p.env.find(known.BaseURL); v != nil && v.explicit && v.value != "" && v.value != upstream {
		return fmt.Errorf("%s sets %s, but only you choose where --secret sends a key\nhint: if that server is right, add --env %[2]s=URL", v.origin, known.BaseURL)
	}
	n.Secrets = append(n.Secrets, nsbox.Secret{Name: name, Key: key, URLVar: known.BaseURL, Upstream: upstream})
	p.rule("secret", name+" for "+withoutPassword(upstream), l.Origin("secret"))
	p.env.set(variable{name: name, value: "(a placeholder)", origin: l.Origin("secret"), plain: true})
	p.env.set(variable{name: known.BaseURL, value: "(a server on loopback)", origin: l.Origin("secret"), plain: true})
	return nil
}

func (p *plan) unknownSecret(name string) error {
	hint := "name an agent that has it, as in nsbox run --profile claude --secret ANTHROPIC_API_KEY, or add secrets." + name + " to a profile"
	if len(p.profile.Secrets) > 0 {
		hint = "it knows"
		for _, s := range p.profile.Secrets {
			hint += " " + s.Key
		}
	}
	return fmt.Errorf("--secret %s: the profile %s has no base-URL variable for that key\nhint: %s", name, p.profile.Name, hint)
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
