package relay

import (
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/nsbox/nsbox/allowlist"
)

// Config says what a relay lets through.
type Config struct {
	Public       bool // every public address is allowed, besides Hosts
	Hosts        allowlist.Hosts
	HostPorts    []int
	Publish      []PortMap // the last for a port counts; guarded by Relay.mu
	PublishAll   bool
	NextFreePort bool
	Proxies      Proxies
	OnEvent      func(Event)

	// GuessPort, if set, says which port a refused name is wanted for, or zero, and
	// whether any process of the box shows the name at all.
	GuessPort func(name string) (port int, named bool)
}

// PortMap is what nsbox.PortMap describes.
type PortMap struct{ Host, Box int }

// Relay serves one box.
type Relay struct {
	Config
	reporter
	socket  func(domain, typ, proto int) (int, error)
	secrets []*secretServer // those that wait for Start
	sites   []*loginSite
	allowed atomic.Pointer[allowlist.Hosts]
	names   virtualAddrs
	pipes   pipePool
	limits  limits

	intercepts bool // one listener gets the connections to every address
	dialed     dialed
	answered   answered
	machine    machine

	publishing bool        // the box's listeners are being watched
	active     atomic.Bool // bytes have moved since they were last listed
	onHost     sync.Map    // each port that the relay listens on outside

	closing, aborted context.Context // the two stages of Close
	stop, cancel     context.CancelFunc
	sending          sync.WaitGroup // work that may still carry bytes out of the box
	running          sync.WaitGroup // every connection's goroutine
	connections      atomic.Int32

	mu         sync.Mutex
	open       map[io.Closer]bool    // nil once aborted
	unfinished map[*net.TCPConn]bool // see sendTo
	halfClosed list.List             // of io.Closer, oldest first; see evict
	own        sync.Map              // each netip.AddrPort that the relay listens on in the box
}

// New returns a relay that holds nothing yet. The caller must call Close.
func New(config Config) *Relay {
	r := &Relay{Config: config, limits: limitsNow(), open: map[io.Closer]bool{}, unfinished: map[*net.TCPConn]bool{}}
	r.allowed.Store(new(allowlist.Hosts))
	r.names.byName, r.names.byAddr, r.names.served = map[string]netip.Addr{}, map[netip.Addr]string{}, map[netip.AddrPort]bool{}
	r.names.last = virtualPrefix().Addr()
	r.onEvent = config.OnEvent
	r.closing, r.stop = context.WithCancel(context.Background())
	r.aborted, r.cancel = context.WithCancel(context.Background())
	return r
}

// Prepare comes before Start, with sockets of the same namespace. It does the slow part
// of what a public box needs.
func (r *Relay) Prepare(socket func(domain, typ, proto int) (int, error)) error {
	r.socket = socket
	if err := r.startIntercepting(); err != nil {
		return fmt.Errorf("network: open the internet: %w", err)
	}
	return nil
}

// Start serves the network namespace in which socket makes its sockets. Once
// that is gone, socket returns [net.ErrClosed].
func (r *Relay) Start(socket func(domain, typ, proto int) (int, error)) error {
	r.socket = socket
	for _, step := range []struct {
		name string
		run  func() error
	}{
		{"serve the keys", r.startSecrets},
		{"open the host ports and the allowed addresses", r.startAddresses},
		{"start the resolver", r.startResolver},
		{"watch for refused ports", r.startRefusals},
		{"watch for ports to publish", r.startPublishing},
	} {
		if err := step.run(); err != nil {
			return fmt.Errorf("network: %s: %w", step.name, err)
		}
	}
	return nil
}

// Close delivers what the box has sent, if the peers take it, and then ends every
// connection and goroutine.
func (r *Relay) Close() {
	r.stop()
	r.running.Go(r.abortWhenStuck)
	r.sending.Wait()
	r.abort()
	r.running.Wait()
	r.names.close()
	r.machine.close()
	r.pipes.close()
}

func (r *Relay) abort() {
	r.cancel()
	r.mu.Lock()
	defer r.mu.Unlock()
	for c := range r.open {
		c.Close()
	}
	r.open = nil
}

// reportFailure reports err, unless the end of the box is what caused it.
func (r *Relay) reportFailure(host string, port int, err error) {
	if r.aborted.Err() == nil && !errors.Is(err, net.ErrClosed) {
		r.report(Event{Kind: Failed, Host: host, Port: port, Reason: cause(err), ByProxy: errors.As(err, new(proxyError))})
	}
}

// hold makes Close close c, unless release does so first.
func (r *Relay) hold(c io.Closer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open == nil {
		c.Close()
		return
	}
	r.open[c] = true
}

// release closes c, or the held connection beneath it.
func (r *Relay) release(c io.Closer) {
	if secured, ok := c.(*tls.Conn); ok {
		r.release(secured.NetConn())
		return
	}
	r.mu.Lock()
	delete(r.open, c)
	r.mu.Unlock()
	c.Close()
}
