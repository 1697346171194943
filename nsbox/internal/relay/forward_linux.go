package relay

import (
	"bufio"
	"errors"
	"time"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/nsbox/internal/relay/web"
)

const (
	// headTimeout is how long a client may take to say which site it wants.
	headTimeout = time.Minute

	// firstBytesTime is how long a client behind a proxy has to show that it speaks HTTP.
	// A client that stays silent may be waiting for the server to speak.
	firstBytesTime = 250 * time.Millisecond
)

// forwarder chooses how each connection of the box is relayed.
type forwarder struct {
	*dialer
	logins loginSites
}

// checksSite reports whether a connection has to ask for the site that the box looked up.
// Many sites share an address, and the name in TLS or HTTP chooses among them. There is
// nothing to check if the user allowed an address, or if the box may reach any site there.
func (f *forwarder) checksSite(to destination) bool {
	return to.host != "localhost" && !isAddress(to.host) && (!f.policy.public || !to.publicOnly)
}

// needsRequests reports whether plain HTTP for a destination goes to a proxy request by
// request, as a client would send it. Many proxies tunnel only to port 443.
func (f *forwarder) needsRequests(to destination) bool {
	return to.port != 443 && f.proxies.plainFor(to).takesRequests()
}

// isOpaque reports whether the relay can dial before it has read anything from the box.
func (f *forwarder) isOpaque(to destination) bool {
	return f.logins.at(to) == nil && !f.checksSite(to) && !f.needsRequests(to)
}

// forward relays one connection of the box to its destination.
func (f *forwarder) forward(c client, to destination) {
	o := outgoing{f.dialer, c, bufio.NewReader(c), to}
	switch site := f.logins.at(to); {
	case site != nil:
		site.standIn(f.dialer, c)
	case to.isWeb() && !f.isOpaque(to):
		o.relayWeb()
	case f.needsRequests(to) && o.startsWithHTTP():
		o.relayHTTP()
	case f.checksSite(to):
		o.dialAndJoin(f.proxies.tunnelFor(to), o.sendChecked) // the server may be the first to speak
	default:
		o.dialAndJoin(f.proxies.byPort(to), o.sendRest)
	}
}

// outgoing is one connection of the box, on its way to a destination.
type outgoing struct {
	*dialer
	client client
	in     *bufio.Reader // reads from client
	to     destination
}

func (o outgoing) startsWithHTTP() bool {
	_ = o.client.SetReadDeadline(time.Now().Add(firstBytesTime))
	_, err := o.in.Peek(1)
	_ = o.client.SetReadDeadline(time.Time{})
	return err == nil && web.IsHTTP(o.in)
}

// dialAndJoin connects to the destination, and runs send while it copies the responses back.
func (o outgoing) dialAndJoin(via route, send func(upstream stream) error) {
	upstream, err := o.dial(o.to, via)
	if err != nil {
		reset(o.client.TCPConn)
		return
	}
	defer o.conns.release(upstream)
	join(o.conns, o.client.TCPConn, upstream, func() error { return send(upstream) }, o.client.doneSending)
}

// relayWeb serves ports 80 and 443. It dials only once the client has named the right site.
func (o outgoing) relayWeb() {
	_ = o.client.SetReadDeadline(time.Now().Add(headTimeout))
	if !web.IsTLS(o.in) {
		o.relayHTTP()
		return
	}
	hello, name, err := web.ReadHello(o.in)
	if err == nil {
		err = o.checkSite(name)
	}
	if err != nil {
		o.reportRefusal(err)
		o.client.refuse(web.AccessDenied)
		return
	}
	_ = o.client.SetReadDeadline(time.Time{})
	o.dialAndJoin(o.proxies.tunnelFor(o.to), func(upstream stream) error { return o.sendAfter(hello, upstream) })
}

// sendChecked sends any protocol. If the first bytes are TLS or HTTP, it checks the site.
func (o outgoing) sendChecked(upstream stream) error {
	if _, err := o.in.Peek(1); err != nil {
		return ignoreEOF(err)
	}
	switch {
	case web.IsTLS(o.in):
		hello, name, err := web.ReadHello(o.in)
		if err == nil && name != "" { // database clients often send none
			err = o.checkSite(name)
		}
		if err != nil {
			o.reportRefusal(err)
			return err
		}
		return o.sendAfter(hello, upstream)
	case web.IsHTTP(o.in):
		return o.sendRequests(upstream, route{}, nil)
	}
	return o.sendRest(upstream)
}

// sendRest sends all that the client still has to send, without reading it.
func (o outgoing) sendRest(upstream stream) error { return o.sendAfter(nil, upstream) }

// sendAfter is sendRest for a client whose first bytes have been read already.
func (o outgoing) sendAfter(first []byte, upstream stream) error {
	buffered, _ := o.in.Peek(o.in.Buffered())
	if _, err := (output{upstream}).Write(append(first, buffered...)); err != nil {
		return err
	}
	return o.conns.pipes.copy(upstream, o.client.TCPConn)
}

// wrongSite is the error for a connection that asks for another site than the one that was
// looked up. It holds that site, if it is a valid host.
type wrongSite string

func (e wrongSite) Error() string {
	if e == "" {
		return "the connection names no valid site"
	}
	return "the connection asks for another site, " + string(e)
}

func (o outgoing) checkSite(site string) error {
	if host, _, _ := allowlist.SplitHost(site); host != o.to.host {
		return wrongSite(host)
	}
	return nil
}

// reportRefusal reports err if it refuses what the client sent, and not if the connection only ended.
func (o outgoing) reportRefusal(err error) (reported bool) {
	_, wrong := errors.AsType[wrongSite](err)
	_, malformed := errors.AsType[web.SyntaxError](err)
	if wrong || malformed {
		o.conns.report(Event{Kind: Refused, Host: o.to.host, Port: o.to.port, Reason: err.Error()})
	}
	return wrong || malformed
}
