package allowlist

import (
	"net/netip"
	"slices"
	"sync"
)

// special lists what is not on the internet, by IANA's registries of special-purpose
// addresses. It leaves out 198.18.0.0/15, since some VPN clients resolve every name to an
// address in that range. It adds 168.63.129.16, at which an Azure machine reaches its host.
var special = sync.OnceValue(func() (prefixes []netip.Prefix) {
	for _, prefix := range []string{
		"0.0.0.0/8", "10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "168.63.129.16/32", "169.254.0.0/16", "172.16.0.0/12", "192.0.0.0/24",
		"192.0.2.0/24", "192.88.99.0/24", "192.168.0.0/16", "198.51.100.0/24", "203.0.113.0/24", "224.0.0.0/3",
		"::/3", "4000::/2", "8000::/1", // all of IPv6 but 2000::/3
		"2001::/23", "2001:db8::/32", "2002::/16", "3fff::/20",
	} {
		prefixes = append(prefixes, netip.MustParsePrefix(prefix))
	}
	return prefixes
})

// IsPublic reports whether addr is on the internet. An IPv6 address that embeds
// an IPv4 address is judged by the IPv4 address.
func IsPublic(addr netip.Addr) bool {
	addr = BehindNAT64(addr.Unmap())
	return addr.IsValid() && addr.Zone() == "" && !slices.ContainsFunc(special(), func(p netip.Prefix) bool { return p.Contains(addr) })
}

// BehindNAT64 returns the IPv4 address that an address in 64:ff9b::/96 leads to, and
// any other address as it is.
func BehindNAT64(addr netip.Addr) netip.Addr {
	if b := addr.As16(); [12]byte(b[:]) == [12]byte{0, 0x64, 0xff, 0x9b} {
		return netip.AddrFrom4([4]byte(b[12:]))
	}
	return addr
}
