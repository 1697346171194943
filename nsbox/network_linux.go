package nsbox

import (
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox/internal/relay"
)

// network is the supervisor's side of a box's network.
type network struct {
	relay    *relay.Relay // nil if there is nothing to serve
	isolated bool         // the relay serves the box's own namespace
}

// newNetwork checks spec.Network and edits spec, a private copy, to suit it.
// The caller must call close, whether or not it calls start.
func newNetwork(spec *Spec) (*network, error) {
	want := &spec.Network
	if err := want.check(); err != nil {
		return nil, err
	}
	n := &network{isolated: want.Mode.Relayed()}
	if !n.isolated && len(want.Logins) > 0 {
		return nil, errors.New("logins need NetAllow or NetPublic")
	}
	if !n.isolated && len(want.Secrets)+len(want.Gateways) == 0 {
		return n, nil
	}
	config, err := want.relayConfig()
	if err != nil {
		return nil, err
	}
	n.relay = relay.New(config)
	spec.Env = slices.Clone(spec.Env)
	if n.isolated {
		spec.Env = slices.DeleteFunc(spec.Env, want.replacesVariable)
		spec.Mounts = want.withResolverFiles(spec.Mounts, spec.Hostname, config)
	}
	if spec.Env, err = n.addSecrets(spec.Env, want.Secrets); err == nil {
		err = n.addGateways(spec.Env, want.Gateways)
	}
	for i := 0; i < len(want.Logins) && err == nil; i++ {
		err = n.relay.AddLogin(relay.Login(want.Logins[i]))
	}
	if err != nil {
		n.close()
		return nil, err
	}
	return n, nil
}

// replacesVariable reports whether a NAME=VALUE names a proxy that the relay uses for
// the box, or one that the box cannot reach.
func (n *Network) replacesVariable(variable string) bool {
	_, value, _ := strings.Cut(variable, "=")
	return allowlist.IsProxyVariable(variable) && (n.Mode == NetAllow || value == n.Proxy.HTTP || value == n.Proxy.HTTPS)
}

// start serves the box's own namespace. It runs while init builds the box.
func (n *network) start(init *initConn, sockets *socketStock) error {
	if err := n.relay.Prepare(sockets.take); err != nil {
		return err
	}
	n.relay.GuessPort = init.mentionedPort
	return n.relay.Start(func(domain, typ, proto int) (int, error) {
		if fd, err := sockets.take(domain, typ, proto); err == nil {
			return fd, nil
		}
		fd, err := init.socket(domain, typ, proto)
		if errors.Is(err, ErrClosed) {
			err = fmt.Errorf("%w: %w", err, net.ErrClosed)
		}
		return fd, err
	})
}

// close ends every connection, and waits for every goroutine. Call it once the
// box's processes are gone: it waits for what they sent last to arrive.
func (n *network) close() {
	if n.relay != nil {
		n.relay.Close()
	}
}

func (n *Network) relayConfig() (config relay.Config, err error) {
	config = relay.Config{Public: n.Mode == NetPublic, HostPorts: slices.Clone(n.HostPorts), PublishAll: n.PublishAll, NextFreePort: n.NextFreePort}
	for _, port := range n.published() {
		config.Publish = append(config.Publish, relay.PortMap(port))
	}
	if onEvent := n.OnEvent; onEvent != nil {
		config.OnEvent = func(e relay.Event) {
			onEvent(NetEvent{Kind: NetEventKind(e.Kind), Host: e.Host, Port: e.Port, HostPort: e.HostPort, Rule: e.Rule, Reason: e.Reason, Named: e.Named, ByProxy: e.ByProxy})
		}
	}
	if config.Hosts, err = allowlist.ParseHosts(n.Allow); err != nil {
		return config, err
	}
	config.Proxies, err = relay.ParseProxies(n.Proxy.HTTP, n.Proxy.HTTPS, n.Proxy.NoProxy)
	return config, err
}

// withResolverFiles sends every lookup to the relay. The host's files could name
// a service that is out of reach, or give an allowed name its real address.
func (n *Network) withResolverFiles(list []mounts.Mount, hostname string, config relay.Config) []mounts.Mount {
	if hostname == "" {
		hostname, _ = os.Hostname()
	}
	hosts := "127.0.0.1 localhost\n::1 localhost ip6-localhost ip6-loopback\n"
	if name, _, err := allowlist.SplitHost(hostname); err == nil && len(config.Hosts.Ports(name)) == 0 {
		hosts += "127.0.0.1 " + name + "\n"
	}
	files := []mounts.Mount{
		mounts.File("/etc/hosts", hosts),
		mounts.File("/etc/resolv.conf", relay.ResolvConf),
		mounts.File("/etc/nsswitch.conf", "passwd: files\ngroup: files\nhosts: files dns\n"),
	}
	if slices.ContainsFunc(list, n.keepsHostsFile) {
		files = files[1:]
	}
	// A file that covers another costs a mount, so the other goes. One that was
	// to be hidden stays hidden.
	for _, m := range list {
		if n.replacesMount(m) && m.Kind == mounts.KindHidden {
			files = append(files, m)
		}
	}
	return append(slices.DeleteFunc(list, n.replacesMount), files...)
}
