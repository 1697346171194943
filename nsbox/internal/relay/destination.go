package relay

import (
	"net"
	"strconv"
)

// destination is where a connection may go.
type destination struct {
	host string
	port int

	// publicOnly is for a host that the user has not named: whoever controls a name
	// could point it at the user's own machines.
	publicOnly bool
}

func (d destination) String() string { return net.JoinHostPort(d.host, strconv.Itoa(d.port)) }

// isWeb reports whether the port carries nothing but TLS and HTTP.
func (d destination) isWeb() bool { return d.port == 80 || d.port == 443 }
