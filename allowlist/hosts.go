package allowlist

import (
	"errors"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
)

// maxHostRules bounds a list, since every lookup and connection walks it.
const maxHostRules = 10000

// HostRule allows connections to one name, one address, or every name beneath
// a domain.
type HostRule struct {
	Entry    string // what the rule came from, such as "*.example.com" or "@npm"
	Host     string // a name or an address, as [SplitHost] returns it
	Wildcard bool   // the rule is for the names beneath Host, and not for Host
	Port     int    // zero means 80 and 443
}

// Hosts is a list of rules. An empty one allows nothing.
type Hosts []HostRule

// ParseHosts reads entries of the forms HOST, *.DOMAIN, either with :PORT, and
// @SET. HOST is a name or an address; an IPv6 address with a port is in brackets.
func ParseHosts(entries []string) (Hosts, error) {
	var hosts Hosts
	for _, entry := range entries {
		entry = strings.TrimSpace(entry)
		members := []string{entry}
		if strings.HasPrefix(entry, "@") {
			members = hostSets[entry]
			if members == nil {
				return nil, hint.Errorf("unknown set of hosts %q", entry).Hint("the sets are %s", strings.Join(HostSets(), ", "))
			}
		}
		for _, member := range members {
			rest, wildcard := strings.CutPrefix(member, "*.")
			host, port, err := splitHost(rest)
			if _, notAddr := netip.ParseAddr(host); wildcard && notAddr == nil {
				err = errors.New("an address takes no wildcard")
			}
			if err != nil {
				return nil, badHost(entry, err)
			}
			hosts = append(hosts, HostRule{Entry: entry, Host: host, Wildcard: wildcard, Port: port})
		}
		if len(hosts) > maxHostRules {
			return nil, hint.Errorf("more than %d allowed hosts", maxHostRules).Hint("cover a domain with *.example.com")
		}
	}
	return hosts, nil
}

// Match returns the rule that allows port on host, preferring one that is not
// a wildcard. Port zero asks whether any port is allowed. The host is in the
// form that [SplitHost] returns.
func (h Hosts) Match(host string, port int) (rule HostRule, ok bool) {
	for _, r := range h {
		portAllowed := port == 0 || slices.Contains(r.ports(), port)
		if !portAllowed || !r.covers(host) {
			continue
		}
		if !r.Wildcard {
			return r, true
		}
		if !ok {
			rule, ok = r, true
		}
	}
	return rule, ok
}

// Ports returns the ports that are allowed on host, in order.
func (h Hosts) Ports(host string) []int {
	var ports []int
	for _, r := range h {
		if r.covers(host) {
			ports = append(ports, r.ports()...)
		}
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

func (r HostRule) covers(host string) bool {
	if !r.Wildcard {
		return host == r.Host
	}
	labels, ok := strings.CutSuffix(host, r.Host)
	return ok && strings.HasSuffix(labels, ".")
}

func (r HostRule) ports() []int {
	if r.Port == 0 {
		return []int{80, 443}
	}
	return []int{r.Port}
}

// HostEntry returns the usual entry that allows port on host. Port zero stands
// for 80 and 443.
func HostEntry(host string, port int) string {
	if port == 0 || port == 80 || port == 443 {
		return host
	}
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	return host + ":" + strconv.Itoa(port)
}
