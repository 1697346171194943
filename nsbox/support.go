package nsbox

// Support says which of the protections that depend on the host a box gets here.
type Support struct {
	// Scopes is on by default: no abstract sockets of the host, even on its
	// network, and a second bar on signals to processes outside.
	Scopes bool

	// LaterSockets is set if [Spec.NoHostSockets], with [Spec.NoNesting], also closes
	// the sockets that appear after the start.
	LaterSockets bool

	StrictExec bool // [Spec.StrictExec] can be enforced
	Pids       bool // [Spec.Pids] can be enforced
}

// Supported asks the running kernel.
func Supported() Support { return supported() }
