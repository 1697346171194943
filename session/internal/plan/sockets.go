package plan

import (
	"io/fs"
	"os"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/guest"
)

// closeSockets keeps the box from the host's Unix sockets, but for nsbox's own. A program
// that listens on one, such as a database or an editor, acts with all of the user's rights.
func (p *planner) closeSockets() {
	p.Spec.NoHostSockets, p.Spec.Sockets = true, []string{guest.Dir}
}

// openIfSocket lets the box connect to a socket that the user has named. A folder's sockets stay closed.
func (p *planner) openIfSocket(named mounts.Mount) {
	if info, err := os.Lstat(named.Source); err == nil && info.Mode().Type() == fs.ModeSocket {
		p.Spec.Sockets = append(p.Spec.Sockets, named.Target)
	}
}
