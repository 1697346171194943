package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
)

// planNetwork treats a config as advice for whichever mode and agent is chosen,
// and flags as demands: one that cannot be met is an error.
func (p *planner) planNetwork() error {
	mode := config.Net.Last(p.Layers)
	p.rule("net", mode.Value, mode.Origin)
	n := &p.Spec.Network
	n.Mode = p.NetMode()

	flags := p.Layers[len(p.Layers)-1]
	publishNone := slices.Contains(config.Publish.In(flags), config.PortMap{})
	publishPorts := len(config.Publish.In(flags)) > 0 && !publishNone
	movesPort := slices.ContainsFunc(config.Publish.In(flags), func(p config.PortMap) bool { return p.Host != p.Box })
	needsNetwork := publishPorts || len(config.HostPort.In(flags)) > 0 || len(config.Secret.In(flags)) > 0
	switch {
	case !n.Mode.Relayed() && len(config.AllowHost.In(flags)) > 0 && !flags.Grants:
		return hint.Errorf("--allow-host has no effect with --net %s", mode.Value).Hint("leave out --net")
	case n.Mode == nsbox.NetNone && needsNetwork:
		return hint.Errorf("--host-port, --publish and --secret need a network, and %s turns it off", mode.Origin).Hint("add --net public")
	case n.Mode == nsbox.NetHost && publishNone:
		return hint.Errorf("--publish none has no effect with the host's network, where every port is the host's").Hint("add --net public")
	case n.Mode == nsbox.NetHost && movesPort:
		return hint.Errorf("--publish cannot move a port with the host's network, where every port is the host's").Hint("add --net public")
	case n.Mode.Relayed():
		if err := p.planRelay(n); err != nil {
			return err
		}
	}
	if err := p.planSecrets(); err != nil || !n.Mode.Relayed() && len(n.Secrets) == 0 && p.GitHub == nil {
		return err
	}
	var err error
	n.Proxy.NoProxy = p.eitherCase("NO_PROXY")
	if n.Proxy.HTTP, err = p.planProxy("HTTP_PROXY"); err != nil {
		return err
	}
	n.Proxy.HTTPS, err = p.planProxy("HTTPS_PROXY")
	return err
}

// planProxy never falls back to a direct connection: the proxy may be there to hide the user.
func (p *planner) planProxy(name string) (url string, err error) {
	var from string
	for _, from = range []string{name, "ALL_PROXY", "HTTP_PROXY"} { // agents use the last for HTTPS too
		if url = p.eitherCase(from); url != "" {
			break
		}
	}
	if strings.HasPrefix(strings.ToLower(url), "socks4") && strings.Contains(url, "://") {
		return "", hint.Errorf("%s is a SOCKS4 proxy, which nsbox cannot connect through", from).
			Hint("set HTTP_PROXY and HTTPS_PROXY to an http:// or socks5:// proxy, or unset %s", from)
	}
	if url != "" {
		p.rule(strings.ToLower(name), url[strings.LastIndexByte(url, '@')+1:], "$"+from)
	}
	return url, nil
}

func (p *planner) eitherCase(name string) string {
	return cmp.Or(p.Host.Getenv(name), p.Host.Getenv(strings.ToLower(name)))
}

func (p *planner) planRelay(n *nsbox.Network) error {
	// The supervisor uses the user's proxy, so its password stays outside. In public mode
	// a proxy that was set for the box alone, or for npm alone, is a server like any other.
	p.Env.remove(func(v Variable) bool {
		forNpm := strings.HasPrefix(strings.ToLower(v.Name), "npm_") && !strings.Contains(v.Value, "@")
		return allowlist.IsProxyVariable(v.Name) && (n.Mode == nsbox.NetAllow || v.Value == p.Host.Getenv(v.Name) && !forNpm)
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
	// In public mode an entry would also open a private address that the name comes to have.
	if n.Mode == nsbox.NetAllow {
		if err := allow(slices.Concat(p.Profile.Hosts, p.providerHosts()), p.ByProfile()); err != nil {
			return err
		}
	}
	var ports []config.PortMap
	publish := config.Choice[string]{Value: "all", Origin: config.Default}
	for _, l := range p.Layers {
		if err := allow(config.AllowHost.In(l), config.AllowHost.Origin(l)); err != nil {
			return err
		}
		for _, port := range config.HostPort.In(l) {
			n.HostPorts = append(n.HostPorts, int(port))
			p.rule("host-port", port, config.HostPort.Origin(l))
		}
		for _, port := range config.Publish.In(l) {
			if port == (config.PortMap{}) {
				ports, publish = nil, config.Choice[string]{Value: "none", Origin: config.Publish.Origin(l)}
				continue
			}
			ports = append(ports, port)
			if l.Grants { // a grant adds a port, and does not limit the box to it
				p.rule("publish", port, config.Publish.Origin(l))
				continue
			}
			publish = config.Choice[string]{Value: strings.Trim(fmt.Sprint(ports), "[]"), Origin: config.Publish.Origin(l)}
		}
	}
	for _, port := range ports {
		n.PublishAt = append(n.PublishAt, nsbox.PortMap(port))
	}
	n.PublishAll = publish.Origin == config.Default
	// On the host a dev server would find its port taken, and move by itself.
	n.NextFreePort = n.NextFreePort || n.Mode == nsbox.NetPublic && n.PublishAll && len(ports) == 0
	p.rule("publish", publish.Value, publish.Origin)
	return nil
}
