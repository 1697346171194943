package nsbox

import (
	"crypto/tls"
	"crypto/x509"
	"net"
)

// NetMode says which network a box has.
type NetMode uint8

// The network modes. NetPublic closes this machine's own addresses, and all that are
// private, link-local or reserved.
const (
	NetNone   NetMode = iota // a loopback of its own, and nothing else
	NetHost                  // the host's network, local services included
	NetAllow                 // a loopback of its own, and TCP to what Network names
	NetPublic                // a loopback of its own, TCP to the internet, and what Network names
)

// Relayed reports whether nsbox carries the connections of a box with this network.
func (m NetMode) Relayed() bool { return m == NetAllow || m == NetPublic }

// Network describes what a box can reach, and what can reach it. The zero
// value is no network.
type Network struct {
	Mode NetMode

	// Allow lists what the box may connect to: "example.com" (ports 80 and
	// 443), "*.example.com", "db.example.com:5432", "192.0.2.7:22" or a set
	// such as "@npm". It needs NetAllow, or NetPublic, where it opens private hosts.
	// A wildcard never matches a private address.
	Allow []string

	// HostPorts are ports of the host's loopback that appear on the box's.
	// NetNone refuses them, and NetHost has them all.
	HostPorts []int

	// Publish lists ports that appear on the host's loopback while the box
	// listens on them. PublishAll does that for every port. NetNone refuses
	// both, and NetHost needs neither.
	Publish    []int
	PublishAll bool

	// PublishAt is Publish with the host's port chosen, and wins over it. Of two
	// entries for a port of the box the last counts. NetHost cannot move a port.
	PublishAt []PortMap

	// NextFreePort publishes a port that is taken on the host at the first free one
	// of the hundred after it. The NetPublished event says which.
	NextFreePort bool

	// Secrets are keys that the box can use and cannot read. NetNone refuses
	// them.
	Secrets []Secret

	// Gateways do the same for clients that take no base URL.
	Gateways []Gateway `json:"-"`

	// Logins are added to the box's downloads from package registries. They need NetAllow
	// or NetPublic, and an entry for each server in Allow or HostPorts.
	Logins []Login `json:"-"`

	// Proxy is used for the connections made on the box's behalf.
	Proxy Proxy

	// OnEvent, if not nil, is told what happens. Calls come one at a time,
	// from other goroutines, and end before the box's Close returns. The
	// network waits for each call, and the box decides how many there are.
	// It must not call the box's methods itself.
	OnEvent func(NetEvent) `json:"-"`
}

// PortMap puts the box's port Box on the port Host of the host's loopback.
type PortMap struct{ Host, Box int }

// Secret is an API key that stays outside the box. The box gets a placeholder
// and the URL of a server on loopback, which swaps the placeholder for the key
// and passes the request to Upstream.
type Secret struct {
	Name     string // the variable that gets the placeholder
	Key      string `json:"-"` // the real key
	URLVar   string // the variable that gets the server's URL
	Upstream string // the API's base URL; never take it from what a box can write
}

// Gateway keeps a token outside the box for clients that can be sent to a proxy,
// such as git and gh. It takes plain HTTP, and passes each request on over HTTPS
// to the host that it names. The caller tells the box of the listener and the
// placeholder, and with NetAllow or NetPublic adds the listener's port to HostPorts.
type Gateway struct {
	Listener *net.TCPListener // on the host's loopback; a box that has started closes it

	// Key replaces Placeholder in the Authorization field: after "token" or
	// "Bearer", or as the Basic password of x-access-token. Any local user can
	// connect, so the placeholder must be random.
	Key, Placeholder string

	Hosts     []string // the names that get the key
	Downloads []string // hosts, written as in Allow, that are passed on without it if the box may reach them
}

// Login keeps a registry's credential outside the box. The box connects to the registry by its
// real name, and nsbox answers in its place. It adds the credential to each GET and HEAD
// beneath URL, and passes all other requests on as they are, so the box cannot publish.
type Login struct {
	URL           string // the server and a base path; never take it from what a box can write
	Authorization string // the whole field, such as "Bearer TOKEN"

	// For https, Certificate is shown to the box, which the caller has to make trust it. Roots
	// verify the real server; nil means the system's. Of a server's logins, the first gives both.
	Certificate tls.Certificate
	Roots       *x509.CertPool
}

// Proxy holds the values of the usual proxy variables. The zero value
// connects directly. A proxy is http://, https:// or socks5://.
type Proxy struct {
	HTTP    string // HTTP_PROXY: for plain HTTP
	HTTPS   string // HTTPS_PROXY: for all else
	NoProxy string // NO_PROXY: the hosts to reach directly
}

// NetEventKind says what a [NetEvent] reports.
type NetEventKind uint8

// The kinds of event.
const (
	NetRefused   NetEventKind = iota // a lookup or a connection was not allowed
	NetConnected                     // a connection was made for the box
	NetFailed                        // an allowed connection could not be made
	NetPublished                     // a port of the box appeared on the host
	NetWithdrawn                     // a published port went away
	NetPortTaken                     // a port could not be published
	NetLimit                         // something was refused because a limit was reached
	NetReduced                       // the kernel lacks something, so the box reaches less than its mode says
)

// NetEvent is one thing that happened on a box's network.
type NetEvent struct {
	Kind NetEventKind

	// Host is a name or an address, if the event has one. It holds only
	// letters, digits and the characters ".-_:".
	Host string

	// Port is zero for a lookup.
	Port int

	// HostPort is where the box's Port is published, or was to be, if that is
	// not the same number. Otherwise it is zero.
	HostPort int

	// Rule is, for NetRefused, the entry of [Network.Allow] that would allow
	// it. It is empty if none would. For a lookup it has a port only if the box's
	// arguments show NAME:PORT.
	// A port of the box's loopback is reported,
	// as one of "localhost", only if the host listens on it.
	Rule string

	// Reason says why something was refused or failed. It may quote the network.
	Reason string

	// Named is set for a refused lookup of a name that is in the arguments
	// of a process of the box.
	Named bool

	// ByProxy is set for a NetFailed that is the fault of the proxy, or its answer.
	ByProxy bool
}
