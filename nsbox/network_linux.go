package nsbox

import "errors"

// network is the supervisor's side of a box's network.
type network struct{}

// newNetwork checks spec.Network and edits spec, a private copy, to suit it.
// The caller must call close, whether or not it calls start.
func newNetwork(spec *Spec) (*network, error) {
	if spec.Network.Mode == NetAllow || len(spec.Network.Secrets) > 0 {
		return nil, errors.New("this build has no network relay")
	}
	return &network{}, nil
}

// start serves the box. socket makes a socket in the box's network namespace.
func (n *network) start(socket func(domain, typ, proto int) (int, error)) error { return nil }

// close ends every connection, and waits for every goroutine.
func (n *network) close() {}
