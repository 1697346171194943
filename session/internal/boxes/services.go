package boxes

import (
	"net"
	"os"
	"path/filepath"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// A box with services has a folder for them. It sees only the subfolder of sockets.
const (
	servicesSuffix = ".services"
	sockets        = "sockets"
)

// ServicesPath is the folder of the sockets that [Entry.ListenService] makes.
func ServicesPath(state, id string) string {
	return filepath.Join(state, folder, id+servicesSuffix, sockets)
}

// MakeServices makes the folder at [ServicesPath], and returns the private one
// around it. Both are removed with the entry.
func (e *Entry) MakeServices() (*os.File, error) {
	path, err := os.Readlink(safefs.ProcPath(e.dir))
	if err != nil {
		return nil, err
	}
	path = filepath.Join(path, e.id+servicesSuffix)
	if err := os.MkdirAll(filepath.Join(path, sockets), 0o700); err != nil {
		return nil, err
	}
	return os.Open(path)
}

// ListenService makes a socket in that folder.
func (e *Entry) ListenService(name string) (*net.UnixListener, error) {
	listener, err := net.ListenUnix("unix", socketAddress(e.dir, filepath.Join(e.id+servicesSuffix, sockets, name)))
	if err == nil {
		listener.SetUnlinkOnClose(false)
	}
	return listener, err
}
