package relay

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/netip"
	"syscall"
	"time"

	"github.com/nsbox/nsbox/allowlist"
)

const (
	dialTime = 30 * time.Second

	// proxyLookupTime is short because behind a proxy there may be no DNS at all.
	proxyLookupTime = time.Second
)

// dial connects to a destination and reports the outcome. The caller must
// release the connection.
func (r *Relay) dial(to destination, via route) (conn stream, err error) {
	if via.proxy == nil {
		conn, err = r.dialDirect(to)
	} else {
		conn, err = r.dialProxy(to, via)
	}
	switch {
	case err == nil:
		r.report(Event{Kind: Connected, Host: r.answered.nameOf(to.host), Port: to.port})
	case isNotPublic(err):
		r.report(Event{Kind: Refused, Host: to.host, Port: to.port, Rule: allowlist.HostEntry(to.host, to.port), Reason: cause(err)})
	default:
		r.reportFailure(r.answered.nameOf(to.host), to.port, err)
	}
	return conn, err
}

func (r *Relay) dialDirect(to destination) (stream, error) {
	dialer := net.Dialer{Timeout: dialTime}
	if to.publicOnly {
		// The check is on the address in use, which a second lookup could not change.
		dialer.Control = func(_, address string, _ syscall.RawConn) error {
			at, err := netip.ParseAddrPort(address)
			if err != nil {
				return err
			}
			return r.check(at.Addr(), to.port)
		}
	}
	addresses := []string{to.String()}
	if to.host == "localhost" { // many /etc/hosts give it only one family
		addresses = []string{destination{host: "127.0.0.1", port: to.port}.String(), destination{host: "::1", port: to.port}.String()}
	}
	var errs []error
	for _, address := range addresses {
		conn, err := dialer.DialContext(r.aborted, "tcp", address)
		if err == nil {
			r.hold(conn)
			return conn.(*net.TCPConn), nil
		}
		errs = append(errs, err)
	}
	return nil, errs[0]
}

func (r *Relay) dialProxy(to destination, via route) (stream, error) {
	if to.publicOnly {
		ctx, cancel := context.WithTimeout(r.aborted, proxyLookupTime)
		addrs, _ := net.DefaultResolver.LookupNetIP(ctx, "ip", to.host)
		cancel()
		for _, addr := range addrs {
			if err := r.check(addr, to.port); err != nil {
				return nil, err
			}
		}
	}
	conn, err := r.dialDirect(via.proxy.destination)
	if err == nil && via.proxy.secure {
		conn, err = r.secure(conn, via.proxy.server)
	}
	if err != nil {
		return nil, proxyError(fmt.Sprintf("proxy %s: %s", via.proxy, cause(err)))
	}
	if !via.tunnel {
		return conn, nil
	}
	if err := via.proxy.openTunnel(r.aborted, conn, to); err != nil {
		r.release(conn)
		return nil, proxyError(fmt.Sprintf("proxy %s: %s", via.proxy, cause(err)))
	}
	return conn, nil
}

// proxyError says that the user's proxy could not be reached, or has refused.
type proxyError string

func (e proxyError) Error() string { return string(e) }

// secure starts TLS over conn, and releases conn if that fails.
func (r *Relay) secure(conn stream, to server) (stream, error) {
	secured := tls.Client(conn, &tls.Config{ServerName: to.host, RootCAs: to.roots})
	ctx, cancel := context.WithTimeout(r.aborted, dialTime)
	defer cancel()
	if err := secured.HandshakeContext(ctx); err != nil {
		r.release(conn)
		return nil, err
	}
	return secured, nil
}
