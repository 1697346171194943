package relay

import (
	"net"
	"net/netip"
	"slices"
	"strconv"
)

// destination is where a connection may go.
type destination struct {
	host string
	port int

	// publicOnly is for a name that a wildcard matched: whoever can add a name
	// beneath that domain could point it at the user's own machines.
	publicOnly bool
}

func (d destination) String() string { return net.JoinHostPort(d.host, strconv.Itoa(d.port)) }

// isWeb reports whether the port carries nothing but TLS and HTTP.
func (d destination) isWeb() bool { return d.port == 80 || d.port == 443 }

// isPublic reports whether addr is on the internet, going by IANA's registries
// of special-purpose addresses.
func isPublic(addr netip.Addr) bool {
	addr = addr.Unmap()
	within := func(prefixes ...string) bool {
		return slices.ContainsFunc(prefixes, func(p string) bool { return netip.MustParsePrefix(p).Contains(addr) })
	}
	switch {
	case addr.Is4():
		return !within("0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24",
			"192.0.2.0/24", "192.88.99.0/24", "192.168.0.0/16", "198.18.0.0/15", "198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/3")
	case within("64:ff9b::/96"): // NAT64 leads to the IPv4 address at the end
		return isPublic(netip.AddrFrom4([4]byte(addr.AsSlice()[12:])))
	}
	return within("2000::/3") && !within("2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20")
}
