package plan

import (
	"bufio"
	"cmp"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/mounts/pattern"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/follow"
	"github.com/nsbox/nsbox/session/internal/profile"
	"github.com/nsbox/nsbox/session/internal/requests"
	"github.com/nsbox/nsbox/session/internal/toolchain"
)

const (
	// maxServerRequests keeps a project's settings from filling the screen of questions.
	maxServerRequests = 10
	// maxOpenServers bounds what the user's settings open, since each port takes a listener.
	maxOpenServers = 200
	// projectRegistries are the files in which a project chooses where its packages come from.
	projectRegistries = ".npmrc .yarnrc.yml uv.toml .cargo/config.toml"
)

// localProviders are the model servers that Codex knows by name.
var localProviders = map[string]string{"ollama": "localhost:11434", "lmstudio": "localhost:1234"}

// openNamedServers returns the network with the model servers, proxies, MCP servers and package registries
// that the user's own settings name, since the public network reaches no private address.
// What a box could have written is only a request: it would choose its own way to the host.
func openNamedServers(in *Inputs, sandbox sandboxHome, named follow.Result, n nsbox.Network, env *Environment, r *reporter) nsbox.Network {
	if n.Mode != nsbox.NetPublic {
		return n
	}
	urls := slices.Concat(variableServers(in.Profile, env, named.SetURLs), named.URLs, localServers(in.Request, named), registries(in, sandbox))
	opened, asked := 0, 0
	for _, own := range []bool{true, false} { // what is open needs no question
		for _, u := range urls {
			if u.Own != own {
				continue
			}
			s, ok := parseServer(expandURL(u.Text, func(name string) string { return usersValue(in, name) }))
			switch option := s.option(); {
			case !ok || s.isOpenIn(n):
			case own && opened < maxOpenServers:
				opened++
				s.openIn(&n)
				r.rule(option.Name, option.Value, "named by "+u.By)
			case s.isPlainlyPrivate() && asked < maxServerRequests:
				if r.ask(requests.ForOption(option.Name, option.Value, u.By+" names the server "+s.String())) == requests.Waiting {
					asked++
				}
			}
		}
	}
	return n
}

// variableServers returns the URLs in the variables that the agent or a package manager reads.
func variableServers(agent *profile.Profile, env *Environment, bySettings []follow.SetURL) (urls []follow.URL) {
	add := func(name string, u follow.URL, isServer bool) {
		if isServer {
			urls = append(urls, u)
		} else if isManagersVariable(name) {
			urls = append(urls, registriesIn(name+"="+u.Text, u.By, u.Own)...)
		}
	}
	for _, v := range env.Variables {
		if strings.ContainsAny(v.Value, ":=") {
			add(v.Name, follow.URL{Text: v.Value, By: "$" + v.Name, Own: !v.untrusted}, strings.Contains(v.Value, "://") && readsVariable(agent, v.Name))
		}
	}
	for _, set := range bySettings {
		add(set.Name, set.URL, readsVariable(agent, set.Name) || allowlist.IsProxyVariable(set.Name))
	}
	return urls
}

// readsVariable reports whether a profile names a variable as one of its agent's settings.
func readsVariable(agent *profile.Profile, name string) bool {
	return pattern.Fits(agent.Variables(), name) || agent.Owns(name) ||
		slices.ContainsFunc(agent.Secrets, func(s profile.Secret) bool { return s.BaseURL == name })
}

func isManagersVariable(name string) bool {
	return slices.ContainsFunc(toolchain.Managers, func(m toolchain.Manager) bool {
		return slices.ContainsFunc(strings.Fields(m.Variables), func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	})
}

// localServers returns the server of a provider that the user chose by its name alone.
func localServers(request Request, named follow.Result) []follow.URL {
	provider := named.Provider
	if request.Agent && slices.Contains(request.Args, "--oss") && localProviders[provider] == "" {
		provider = "ollama"
	}
	if localProviders[provider] == "" || named.Server != "" {
		return nil
	}
	return []follow.URL{{Text: localProviders[provider], By: "the provider " + provider, Own: true}}
}

// registries returns the URLs in the package managers' files, as the box has them.
func registries(in *Inputs, sandbox sandboxHome) (urls []follow.URL) {
	read := func(file string, own bool) {
		if found, err := in.resolver.Resolve(file); err == nil {
			urls = append(urls, registriesIn(readText(found.Real, 1<<20), file, own && !in.boxWrites(found.Real))...)
		}
	}
	for _, c := range sandbox.Copies {
		if sandbox.isManagers(c) {
			urls = append(urls, registriesIn(c.Text, c.Named, !in.boxWrites(c.Source))...)
		}
	}
	for file := range strings.FieldsSeq(toolchain.SystemSettings) {
		read(file, true)
	}
	for name := range strings.FieldsSeq(projectRegistries) {
		read(filepath.Join(in.Project.Path, name), false) // without a project the path is relative, and does not resolve
	}
	return urls
}

func registriesIn(text, by string, own bool) (urls []follow.URL) {
	for _, found := range toolchain.Registries(text) {
		urls = append(urls, follow.URL{Text: found, By: by, Own: own})
	}
	return urls
}

// expandURL replaces $NAME, ${NAME}, ${NAME:-DEFAULT}, ${env:NAME} and {env:NAME}, as the agents do.
func expandURL(text string, getenv func(string) string) string {
	text = strings.NewReplacer("${env:", "${", "{env:", "${").Replace(text)
	return os.Expand(text, func(inner string) string {
		name, fallback, _ := strings.Cut(inner, ":-")
		return cmp.Or(getenv(name), fallback)
	})
}

// askForPorts asks for the user's local servers that env files name, such as a database.
// A box can have written those files, so they open nothing by themselves.
func askForPorts(n nsbox.Network, named map[int]string, r *reporter) {
	listening := sync.OnceValue(listeningPorts)
	for _, port := range slices.Sorted(maps.Keys(named)) {
		if n.Mode.Relayed() && !slices.Contains(n.HostPorts, port) && listening()[port] {
			text := fmt.Sprintf("%q names port %d, a server of yours that the box could use as you can", named[port], port)
			r.ask(requests.ForOption(config.HostPort.Name, strconv.Itoa(port), text))
		}
	}
}

// listeningPorts returns the TCP ports on which this machine has servers.
func listeningPorts() map[int]bool {
	const listen = "0A" // the kernel lists sockets in this state first
	ports := map[int]bool{}
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		file, err := os.Open(table)
		if err != nil {
			continue // a refused connection makes the same request
		}
		lines := bufio.NewScanner(file)
		for lines.Scan(); lines.Scan(); { // after the heading
			fields := strings.Fields(lines.Text())
			if len(fields) < 4 || fields[3] != listen {
				break
			}
			_, hex, _ := strings.Cut(fields[1], ":")
			port, _ := strconv.ParseUint(hex, 16, 16)
			ports[int(port)] = true
		}
		file.Close()
	}
	return ports
}

// server is a host and a TCP port. The host's loopback is "localhost", however it was spelled.
type server struct {
	host string
	port int
}

// parseServer takes a URL, or HOST:PORT as proxies are often written.
func parseServer(text string) (s server, ok bool) {
	if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
		text = "//" + text
	}
	u, err := url.Parse(text)
	if err != nil {
		return s, false
	}
	// Linux takes the unspecified address for loopback, and model servers print it as theirs.
	if name := strings.ToLower(u.Hostname()); slices.Contains([]string{"localhost", "127.0.0.1", "::1", "0.0.0.0", "::"}, name) || strings.HasSuffix(name, ".localhost") {
		u.Host = strings.TrimSuffix("localhost:"+u.Port(), ":")
	}
	scheme := u.Scheme[strings.IndexByte(u.Scheme, '+')+1:] // cargo has sparse+https
	s.host, s.port, err = allowlist.SplitHost(u.Host)
	s.port = cmp.Or(s.port, map[string]int{"http": 80, "ws": 80, "https": 443, "wss": 443}[scheme])
	return s, err == nil && s.port != 0
}

func (s server) String() string { return net.JoinHostPort(s.host, strconv.Itoa(s.port)) }

// option returns the option that opens this server and no other.
func (s server) option() Option {
	if s.host == "localhost" {
		return Option{config.HostPort.Name, strconv.Itoa(s.port)}
	}
	return Option{config.AllowHost.Name, s.String()}
}

func (s server) openIn(n *nsbox.Network) {
	if s.host == "localhost" {
		n.HostPorts = append(n.HostPorts, s.port)
	} else {
		n.Allow = append(n.Allow, s.String())
	}
}

func (s server) isOpenIn(n nsbox.Network) bool {
	hosts, _ := allowlist.ParseHosts(n.Allow) // planNetwork has checked them
	_, allowed := hosts.Match(s.host, s.port)
	return allowed || s.host == "localhost" && slices.Contains(n.HostPorts, s.port)
}

func (s server) outOfReach(namedBy string) hint.Message {
	fix := s.option()
	if s.host != "localhost" {
		fix.Value = allowlist.HostEntry(s.host, s.port)
	}
	return hint.Errorf("%s names port %d of %s, which the box cannot reach", namedBy, s.port, s.host).Hint("if you trust that server, add %v", fix)
}

// isPlainlyPrivate needs no lookup. A name that turns out to be private is asked
// about when the box connects to it.
func (s server) isPlainlyPrivate() bool {
	address, err := netip.ParseAddr(s.host)
	return s.host == "localhost" || err == nil && (address.IsPrivate() || netip.MustParsePrefix("100.64.0.0/10").Contains(address))
}
