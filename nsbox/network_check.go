package nsbox

import (
	"fmt"
	"slices"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
)

func (n *Network) check() error {
	published, ports := n.published(), slices.Clone(n.HostPorts)
	for _, p := range published {
		ports = append(ports, p.Host, p.Box)
	}
	switch {
	case n.Mode > NetPublic:
		return fmt.Errorf("unknown network mode %d", n.Mode)
	case !n.Mode.Relayed() && len(n.Allow) > 0:
		return hint.Errorf("allowed hosts need the network mode allow or public").Hint("use one of them, or name no hosts")
	case n.Mode == NetNone && len(n.Secrets)+len(n.Gateways) > 0:
		return hint.Errorf("a secret needs a network").Hint("use the network mode public, allow or host")
	case n.Mode == NetNone && (n.PublishAll || len(ports) > 0):
		return hint.Errorf("host ports and published ports need a network").
			Hint("use the network mode allow; with no allowed hosts it opens nothing else")
	}
	for _, port := range ports {
		if port < 1 || port > 65535 {
			return hint.Errorf("bad port %d", port).Hint("a port is a number from 1 to 65535")
		}
	}
	for _, p := range published {
		switch port := p.Box; {
		case n.Mode == NetHost && p.Host != p.Box:
			return hint.Errorf("cannot move port %d with the host's network, where every port is the host's", port).
				Hint("use the network mode public or allow")
		case !n.Mode.Relayed():
		case slices.Contains(n.HostPorts, port):
			return hint.Errorf("port %d is both a host port and published", port).
				Hint("keep it as a host port if the server runs outside the box, else publish it")
		case port < 1024:
			return hint.Errorf("cannot publish port %d: a box cannot listen below 1024", port).Hint("have the server use a higher port")
		}
	}
	return nil
}

// published returns Publish and PublishAt as one list, in which the later wins.
func (n *Network) published() (ports []PortMap) {
	for _, port := range n.Publish {
		ports = append(ports, PortMap{Host: port, Box: port})
	}
	return append(ports, n.PublishAt...)
}

// replacesMount reports whether m is one of the resolver's files, in whose place the box gets the relay's.
func (n *Network) replacesMount(m mounts.Mount) bool {
	isResolverFile := m.Target == "/etc/hosts" || m.Target == "/etc/resolv.conf" || m.Target == "/etc/nsswitch.conf"
	return isResolverFile && n.Mode.Relayed() && !n.keepsHostsFile(m)
}

// keepsHostsFile reports whether m is a hosts file that was made for the box. That works
// in the public network, where a box can connect to any address.
func (n *Network) keepsHostsFile(m mounts.Mount) bool {
	return n.Mode == NetPublic && m.Target == "/etc/hosts" && m.Kind == mounts.KindBind && m.Source != m.Target
}
