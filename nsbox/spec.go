package nsbox

import "github.com/nsbox/nsbox/mounts"

// Spec describes a box.
type Spec struct {
	Mounts   []mounts.Mount
	Dir      string
	Env      []string
	Hostname string
	Network  Network
}
