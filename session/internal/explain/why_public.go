package explain

import (
	"context"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// lookupTime is short because behind a proxy there may be no DNS at all.
const lookupTime = 2 * time.Second

// whyPublic completes the answer for a host that no rule names, in a box with --net public.
func whyPublic(a Answer, host string, port int) Answer {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTime)
	defer cancel()
	addrs, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	switch {
	case len(addrs) == 0:
		a.Verdict = "reachable if its address is public"
	case slices.ContainsFunc(addrs, isOnInternet):
		a.Verdict = "reachable"
	default:
		a.Verdict = "not reachable, since " + addrs[0].Unmap().String() + " is private or this machine's"
		a.Change = "--net public --allow-host " + hostpath.Quote(allowlist.HostEntry(host, port))
	}
	return a
}

func isOnInternet(addr netip.Addr) bool {
	own, _ := net.InterfaceAddrs() // an error cannot widen the box, since the relay makes its own check
	return allowlist.IsPublic(addr) && !slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(addr.AsSlice())
	})
}
