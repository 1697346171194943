package plan

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// checkBaseURLs speaks up if the agent's server is out of the box's reach, since an
// agent retries for minutes without saying why.
func (p *planner) checkBaseURLs() error {
	n := &p.Spec.Network
	if n.Mode != nsbox.NetAllow || !p.Request.Agent || p.Call.NoProject {
		return nil
	}
	var names []string
	for _, secret := range p.Profile.Secrets {
		if !slices.Contains(names, secret.BaseURL) {
			names = append(names, secret.BaseURL)
		}
	}
	for _, name := range p.baseURLs(names) {
		server, ok := parseServer(p.agentsValue(name)) // under --secret the value is no URL
		if !ok || reaches(n, server.host, server.port) {
			continue
		}
		problem := outOfReach(name, server.host, server.port)
		// An agent of several providers may not be using this one.
		onlyServer := slices.Equal(names, []string{name})
		if onlyServer && isHostPort(server.host) {
			return problem
		}
		p.note(problem)
	}
	if server, ok := parseServer(p.named.Server); ok && !reaches(n, server.host, server.port) {
		p.note(outOfReach("the provider in your settings", server.host, server.port))
	}
	return nil
}

func outOfReach(namedBy, host string, port int) hint.Message {
	fix := "--allow-host " + hostpath.Quote(allowlist.HostEntry(host, port))
	if isHostPort(host) {
		fix = "--host-port " + strconv.Itoa(port)
	}
	return hint.Errorf("%s names port %d of %s, which the box cannot reach", namedBy, port, host).Hint("if you trust that server, add %s", fix)
}

// baseURLs adds the other variables that send the agent to a server.
func (p *planner) baseURLs(ofSecrets []string) []string {
	names := slices.Collect(maps.Keys(p.named.Sets))
	for _, v := range p.Env.Variables {
		if v.Origin == p.ByProfile() || slices.Contains(p.Profile.Env, v.Name) {
			names = append(names, v.Name)
		}
	}
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, "_BASE_URL") })
	return slices.Compact(slices.Sorted(slices.Values(append(names, ofSecrets...))))
}

// isHostPort reports whether --host-port is the way to host.
func isHostPort(host string) bool {
	return host == "localhost" || host == "127.0.0.1" || host == "::1"
}

func reaches(n *nsbox.Network, host string, port int) bool {
	hosts, _ := allowlist.ParseHosts(n.Allow) // planRelay has checked them
	_, allowed := hosts.Match(host, port)
	_, asLocalhost := hosts.Match("localhost", port)
	return allowed || isHostPort(host) && (asLocalhost || slices.Contains(n.HostPorts, port))
}
