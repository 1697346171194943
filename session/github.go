package session

import (
	"context"
	"crypto/rand"
	"net"
	"slices"

	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/guest"
	"github.com/nsbox/nsbox/session/internal/keys"
)

// openGateway listens for the box's gh and git, which the engine then serves.
// The gh program can be redirected only to a Unix socket, so the service connects one to that listener.
func openGateway(ctx context.Context, github *keys.GitHub, spec *nsbox.Spec) (service, error) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	addGateway(spec, github, listener)
	return func(ctx context.Context, box *net.UnixConn) error {
		gateway, err := net.DialTCP("tcp4", nil, listener.Addr().(*net.TCPAddr))
		if err != nil {
			return err
		}
		defer gateway.Close()
		defer context.AfterFunc(ctx, func() { gateway.Close() })()
		guest.Join(gateway, box, box)
		return nil
	}, nil
}

// addGateway completes the spec with what a plan cannot know: a port, and a random placeholder.
func addGateway(spec *nsbox.Spec, github *keys.GitHub, listener *net.TCPListener) {
	gateway := github.Gateway(listener, rand.Text()+"-nsbox-placeholder")
	spec.Env = github.Env(spec.Env, gateway)
	n := &spec.Network
	n.Gateways = []nsbox.Gateway{gateway}
	if n.Mode.Relayed() {
		n.HostPorts = append(slices.Clip(n.HostPorts), listener.Addr().(*net.TCPAddr).Port)
	}
}
