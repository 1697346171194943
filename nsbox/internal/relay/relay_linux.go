package relay

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/allowlist"
)

// Config says what a relay lets through.
type Config struct {
	Public       bool // every public address is allowed, besides Hosts
	Hosts        allowlist.Hosts
	HostPorts    []int
	Publish      []PortMap // the last entry for a port counts
	PublishAll   bool
	NextFreePort bool
	Proxies      Proxies
	OnEvent      func(Event)

	// GuessPort, if set, says which port a refused name is wanted for, or zero, and
	// whether any process of the box mentions the name at all. Set it before Start.
	GuessPort func(name string) (port int, named bool)
}

// PortMap is what nsbox.PortMap describes.
type PortMap struct{ Host, Box int }

// rules returns the hosts that c allows. A host port is a port of localhost.
func (c Config) rules() allowlist.Hosts {
	rules := slices.Clone(c.Hosts)
	for _, port := range c.HostPorts {
		rules = append(rules, allowlist.HostRule{Host: "localhost", Port: port})
	}
	return rules
}

// Relay serves one box. Call [New], add the keys, call Prepare and Start, and in the end Close.
type Relay struct {
	Config
	conns     *connections
	box       *boxSockets
	policy    *policy
	dialer    *dialer
	forwarder *forwarder
	addresses *addresses
	resolver  *resolver
	publisher *publisher
	secrets   []*secretServer // those that Start will serve in the box
}

// New returns a relay that holds nothing yet. The caller must call Close.
func New(config Config) *Relay {
	// A connection, a lookup and a name each take about two descriptors. Together they may take two
	// thirds of the process's limit, since the supervisor needs the rest to protect the host.
	files := unix.Rlimit{Cur: 1024}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &files) // it fails only for a bad argument
	limit := func(usual, divisor uint64) int { return int(max(1, min(usual, files.Cur/divisor))) }

	r := &Relay{Config: config}
	r.conns = newConnections(&reporter{onEvent: config.OnEvent, seen: map[Event]bool{}}, limit(maxConnections, 6))
	r.box = &boxSockets{conns: r.conns}
	r.policy = newPolicy(config.Public)
	r.dialer = &dialer{conns: r.conns, policy: r.policy, proxies: config.Proxies}
	r.forwarder = &forwarder{dialer: r.dialer}
	r.addresses = newAddresses(r.box, r.forwarder, limit(maxWildcardNames, 12))
	r.resolver = &resolver{
		box: r.box, policy: r.policy, forwarder: r.forwarder, addresses: r.addresses, lookups: make(chan struct{}, limit(maxLookups, 32)),
	}
	r.publisher = &publisher{
		box: r.box, all: config.PublishAll, nextFreePort: config.NextFreePort, limit: limit(maxPublished, 16), published: map[int]*publication{},
	}
	r.publisher.named.Store(new([]PortMap))
	return r
}

// Prepare does the part of the set-up that takes a fixed set of sockets, which is nearly all
// of it. The engine asks init for those in advance, and calls Prepare while init builds the box.
func (r *Relay) Prepare(socket SocketFunc) error {
	r.box.source.Store(&socket)
	if err := r.addresses.start(); err != nil {
		return fmt.Errorf("network: set up the addresses: %w", err)
	}
	if err := r.resolver.serveUDP(); err != nil {
		return fmt.Errorf("network: start the resolver: %w", err)
	}
	if err := watchRefusals(r.box, r.addresses, r.publisher); err != nil {
		return fmt.Errorf("network: watch for refused ports: %w", err)
	}
	return r.publisher.add(r.Publish)
}

// Start finishes the set-up. From now on the relay gets its sockets from socket,
// which returns net.ErrClosed once the namespace is gone.
func (r *Relay) Start(socket SocketFunc) error {
	r.box.source.Store(&socket)
	if r.GuessPort != nil && r.OnEvent != nil {
		r.resolver.guessPort.Store(&r.GuessPort)
	}
	for _, s := range r.secrets {
		if err := r.box.listen(s.address, s.handler(r.dialer)); err != nil {
			return fmt.Errorf("network: serve the keys: %w", err)
		}
	}
	if err := r.addresses.allow(r.rules()); err != nil {
		return fmt.Errorf("network: open the host ports and the allowed addresses: %w", err)
	}
	if err := r.resolver.serveTCP(); err != nil {
		return fmt.Errorf("network: start the resolver: %w", err)
	}
	return nil
}

// Widen adds the hosts and ports of more to a relay that has started. It must not
// run at the same time as itself or Close.
func (r *Relay) Widen(more Config) error {
	if err := r.addresses.allow(more.rules()); err != nil {
		return err
	}
	return r.publisher.add(more.Publish)
}

// Close delivers what the box has sent, if the peers take it, and then ends every
// connection and goroutine.
func (r *Relay) Close() {
	r.publisher.close()
	r.conns.close()
	r.addresses.close()
	r.policy.close()
}
