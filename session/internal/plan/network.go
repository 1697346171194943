package plan

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/profile"
)

// planNetwork returns the mode, hosts and ports that the options ask for. A config is advice for
// whichever mode and agent is chosen, but a flag that cannot be met is an error.
func planNetwork(in *Inputs, env *Environment, r *reporter) (n nsbox.Network, err error) {
	mode := config.Net.Last(in.Layers)
	r.rule("net", mode.Value, mode.Origin)
	n.Mode, n.NextFreePort = in.NetMode(), in.Fork != nil // several forks may serve one port

	flags := in.Layers[len(in.Layers)-1]
	published := config.Publish.In(flags)
	publishNone := slices.Contains(published, config.PortMap{})
	needsNetwork := len(published) > 0 && !publishNone || len(config.HostPort.In(flags)) > 0 || len(config.Secret.In(flags)) > 0
	switch {
	case !n.Mode.Relayed() && len(config.AllowHost.In(flags)) > 0 && !flags.Grants:
		return n, hint.Errorf("--allow-host has no effect with --net %s", mode.Value).Hint("leave out --net")
	case n.Mode == nsbox.NetNone && needsNetwork:
		return n, hint.Errorf("--host-port, --publish and --secret need a network, and %s turns it off", mode.Origin).Hint("add --net public")
	case n.Mode == nsbox.NetHost && publishNone:
		return n, hint.Errorf("--publish none has no effect with the host's network, where every port is the host's").Hint("add --net public")
	case n.Mode == nsbox.NetHost && slices.ContainsFunc(published, func(p config.PortMap) bool { return p.Host != p.Box }):
		return n, hint.Errorf("--publish cannot move a port with the host's network, where every port is the host's").Hint("add --net public")
	case !n.Mode.Relayed():
		return n, nil
	}

	allow := func(hosts []string, origin string) error {
		for _, host := range hosts {
			r.rule("allow-host", host, origin)
		}
		n.Allow = append(n.Allow, hosts...)
		if _, err := allowlist.ParseHosts(hosts); err != nil {
			return fmt.Errorf("%s: %w", origin, err)
		}
		return nil
	}
	// In public mode an entry would also open a private address that the name comes to have.
	if n.Mode == nsbox.NetAllow {
		if err := allow(slices.Concat(in.Profile.Hosts, providerHosts(in.Profile, env)), in.ByProfile()); err != nil {
			return n, err
		}
	}
	for _, l := range in.Layers {
		if err := allow(config.AllowHost.In(l), config.AllowHost.Origin(l)); err != nil {
			return n, err
		}
	}
	for l, port := range each(in.Layers, config.HostPort) {
		n.HostPorts = append(n.HostPorts, int(port))
		r.rule("host-port", port, config.HostPort.Origin(l))
	}
	n.PublishAt, n.PublishAll = planPublishing(in.Layers, r)
	// On the host a dev server would find its port taken, and move by itself.
	n.NextFreePort = n.NextFreePort || n.Mode == nsbox.NetPublic && n.PublishAll && len(n.PublishAt) == 0
	return n, nil
}

// planPublishing returns the ports that --publish names, and whether all others are published too.
func planPublishing(layers config.Layers, r *reporter) (named []nsbox.PortMap, all bool) {
	var ports []config.PortMap
	value, origin := "all", config.Default
	for l, port := range each(layers, config.Publish) {
		if port == (config.PortMap{}) {
			ports, named, value, origin = nil, nil, "none", config.Publish.Origin(l)
			continue
		}
		ports, named = append(ports, port), append(named, nsbox.PortMap(port))
		if l.Grants { // a grant adds a port, and does not limit the box to it
			r.rule("publish", port, config.Publish.Origin(l))
		} else {
			value, origin = strings.Trim(fmt.Sprint(ports), "[]"), config.Publish.Origin(l)
		}
	}
	r.rule("publish", value, origin)
	return named, origin == config.Default
}

// providerHosts returns what the chosen providers need under --net allow. A variable in a
// host's name, such as a region, may fill only one label.
func providerHosts(agent *profile.Profile, env *Environment) (hosts []string) {
	for _, provider := range agent.Providers {
		for _, host := range provider.Hosts {
			complete := env.anyIsOn(provider.When)
			host = os.Expand(host, func(name string) string {
				value := env.forAgent(name)
				complete = complete && value != "" && strings.Trim(strings.ToLower(value), "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
				return value
			})
			if complete {
				hosts = append(hosts, host)
			}
		}
	}
	return hosts
}

// proxyVariables returns the names that a box on a network of its own must not get. Nsbox uses the user's proxy itself,
// so its password stays outside. In public mode a proxy that was set for the box alone, or for npm alone, is a server like any other.
func proxyVariables(in *Inputs, env *Environment) (names []string) {
	mode := in.NetMode()
	for _, v := range env.Variables {
		if !mode.Relayed() || !allowlist.IsProxyVariable(v.Name) {
			continue
		}
		forNpm := strings.HasPrefix(strings.ToLower(v.Name), "npm_") && !strings.Contains(v.Value, "@")
		if mode == nsbox.NetAllow || v.Value == in.Host.Getenv(v.Name) && !forNpm {
			names = append(names, v.Name)
		}
	}
	return names
}

// planProxy returns the user's proxy. It never falls back to a direct connection, since the proxy may be there to hide the user.
func planProxy(host Host, r *reporter) (proxy nsbox.Proxy, err error) {
	eitherCase := func(name string) string { return cmp.Or(host.Getenv(name), host.Getenv(strings.ToLower(name))) }
	find := func(name string) string {
		for _, from := range []string{name, "ALL_PROXY", "HTTP_PROXY"} { // agents use the last for HTTPS too
			address := eitherCase(from)
			if err == nil && strings.HasPrefix(strings.ToLower(address), "socks4") && strings.Contains(address, "://") {
				err = hint.Errorf("%s is a SOCKS4 proxy, which nsbox cannot connect through", from).
					Hint("set HTTP_PROXY and HTTPS_PROXY to an http:// or socks5:// proxy, or unset %s", from)
			}
			if address != "" {
				r.rule(strings.ToLower(name), address[strings.LastIndexByte(address, '@')+1:], "$"+from)
				return address
			}
		}
		return ""
	}
	proxy.HTTP, proxy.HTTPS, proxy.NoProxy = find("HTTP_PROXY"), find("HTTPS_PROXY"), eitherCase("NO_PROXY")
	return proxy, err
}

// checkBaseURLs speaks up if the agent's server is out of the box's reach, since an
// agent retries for minutes without saying why.
func checkBaseURLs(in *Inputs, settingsServer string, n nsbox.Network, env *Environment, r *reporter) error {
	if n.Mode != nsbox.NetAllow || !in.Request.Agent || in.Call.NoProject {
		return nil
	}
	names := slices.Collect(maps.Keys(env.bySettings))
	for _, v := range env.Variables {
		if v.Origin == in.ByProfile() || slices.Contains(in.Profile.Env, v.Name) {
			names = append(names, v.Name)
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, "_BASE_URL") })
	ofSecrets := map[string]bool{}
	for _, s := range in.Profile.Secrets {
		names, ofSecrets[s.BaseURL] = append(names, s.BaseURL), true
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		s, ok := parseServer(env.forAgent(name)) // under --secret the value is no URL
		if !ok || s.isOpenIn(n) {
			continue
		}
		// An agent of several providers may not be using this one.
		if len(ofSecrets) == 1 && ofSecrets[name] && s.host == "localhost" {
			return s.outOfReach(name)
		}
		r.note(s.outOfReach(name))
	}
	if s, ok := parseServer(settingsServer); ok && !s.isOpenIn(n) {
		r.note(s.outOfReach("the provider in your settings"))
	}
	return nil
}
