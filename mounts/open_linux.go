package mounts

import (
	"path"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// OpenRoot is a [Root] with the weaker rules of bubblewrap's command line: it
// stays writable, receives the host's later mounts, and follows the links in
// writable binds, though never out of itself. No box is built from one.
type OpenRoot struct{ *Root }

// NewOpenRoot is [NewRoot] for an OpenRoot.
func NewOpenRoot() (OpenRoot, error) {
	r, err := newRoot(unix.MS_SLAVE, true)
	return OpenRoot{r}, err
}

// Parent opens the folder that holds target, making missing folders with the
// given mode unless that is zero. It also returns target as a clean, absolute
// path. The descriptor is good until the next call of any method.
func (r OpenRoot) Parent(target string, mode uint32) (dir int, clean string, err error) {
	r.parentMode = mode
	defer func() { r.parentMode = 0o755 }()
	// What precedes ".." may be a link, so only the tree can tell where it leads.
	clean = "/" + target + "/"
	if i := strings.LastIndex(clean, "/../"); i >= 0 {
		reached, err := r.walk(clean[:i+len("/..")], mode != 0)
		if err != nil {
			return -1, "", err
		}
		clean = reached + clean[i+len("/.."):]
	}
	clean = path.Clean(clean)
	dir, _, err = r.openParent(clean, mode != 0)
	return dir, clean, err
}

// TempDir makes a folder in memory, outside the new root, and returns its path.
func (r OpenRoot) TempDir() (string, error) {
	if err := r.scratch.open(r.stage); err != nil {
		return "", err
	}
	r.scratch.files++
	name := strconv.Itoa(r.scratch.files)
	return stagePath + "/scratch/" + name, unix.Mkdirat(r.scratch.fd, name, 0o755)
}

// Attach puts a detached mount of a folder at target, with the flags that it has.
func (r OpenRoot) Attach(mount int, target string) error {
	return r.attach(mount, true, path.Clean("/"+target))
}

// Seal makes an attached mount read-only, but not those beneath it.
func (r OpenRoot) Seal(mount int) error {
	return r.restrict(mount, "", unix.MOUNT_ATTR_RDONLY|unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV)
}
