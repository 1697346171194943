package relay

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"
)

const (
	dialTime = 30 * time.Second

	// proxyLookupTime is short because behind a proxy there may be no DNS at all.
	proxyLookupTime = time.Second

	// maxRecentNames bounds the addresses whose names are remembered.
	maxRecentNames = 4096
)

// dialer makes the connections outside the box.
type dialer struct {
	conns   *connections
	policy  *policy
	proxies Proxies
	names   recentNames
}

// dial connects to a destination and reports the outcome. The caller must
// release the connection.
func (d *dialer) dial(to destination, via route) (conn stream, err error) {
	if via.proxy == nil {
		conn, err = d.direct(to)
	} else {
		conn, err = d.throughProxy(to, via)
	}
	switch _, closed := errors.AsType[notPublic](err); {
	case err == nil:
		d.conns.report(Event{Kind: Connected, Host: d.names.of(to.host), Port: to.port})
	case closed:
		d.conns.refused(to.host, to.port, cause(err))
	default:
		d.conns.reportFailure(d.names.of(to.host), to.port, err)
	}
	return conn, err
}

func (d *dialer) direct(to destination) (stream, error) {
	dialer := net.Dialer{Timeout: dialTime}
	if to.publicOnly {
		// This checks the very address that is dialled, so a second DNS answer cannot change it.
		dialer.Control = func(_, address string, _ syscall.RawConn) error {
			at, _ := netip.ParseAddrPort(address) // the zero address is not public
			return d.policy.check(at.Addr(), to.port)
		}
	}
	isLocalhost := to.host == "localhost" // many /etc/hosts give it only one of its addresses
	if isLocalhost {
		to.host = "127.0.0.1"
	}
	conn, err := dialer.DialContext(d.conns.aborted, "tcp", to.String())
	if err != nil && isLocalhost {
		to.host = "::1"
		conn, _ = dialer.DialContext(d.conns.aborted, "tcp", to.String()) // the first error is the one to report
	}
	if conn == nil {
		return nil, err
	}
	d.conns.hold(conn)
	return conn.(*net.TCPConn), nil
}

func (d *dialer) throughProxy(to destination, via route) (stream, error) {
	if to.publicOnly {
		ctx, cancel := context.WithTimeout(d.conns.aborted, proxyLookupTime)
		addrs, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", to.host) // the proxy may know more names
		cancel()
		for _, addr := range addrs {
			if err := d.policy.check(addr, to.port); err != nil {
				return nil, err
			}
		}
	}
	conn, err := d.direct(via.proxy.destination)
	if err == nil && via.proxy.secure {
		conn, err = d.startTLS(conn, via.proxy.server)
	}
	if err == nil && via.tunnel {
		if err = via.proxy.openTunnel(d.conns.aborted, conn, to); err != nil {
			d.conns.release(conn)
		}
	}
	if err != nil {
		return nil, proxyError(fmt.Sprintf("proxy %s: %s", via.proxy, cause(err)))
	}
	return conn, nil
}

// proxyError says that the user's proxy could not be reached, or has refused.
type proxyError string

func (e proxyError) Error() string { return string(e) }

// startTLS releases conn if the handshake fails.
func (d *dialer) startTLS(conn stream, to server) (stream, error) {
	secured := tls.Client(conn, &tls.Config{ServerName: to.host, RootCAs: to.roots})
	ctx, cancel := context.WithTimeout(d.conns.aborted, dialTime)
	defer cancel()
	if err := secured.HandshakeContext(ctx); err != nil {
		d.conns.release(conn)
		return nil, err
	}
	return secured, nil
}

// recentNames remembers the name for which the resolver last gave each real address. It
// serves only to make events readable, since many names can share an address.
type recentNames struct {
	mu        sync.Mutex
	byAddress map[string]string
}

func (n *recentNames) add(name string, addrs []netip.Addr) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.byAddress == nil || len(n.byAddress) >= maxRecentNames {
		n.byAddress = map[string]string{}
	}
	for _, addr := range addrs {
		n.byAddress[addr.String()] = name
	}
}

// of returns host itself if it knows no name for it.
func (n *recentNames) of(host string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	if name, ok := n.byAddress[host]; ok {
		return name
	}
	return host
}
