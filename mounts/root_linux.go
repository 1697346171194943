package mounts

import (
	"path"

	"golang.org/x/sys/unix"
)

// stagePath is where a root is put together. It exists on every kernel, and
// covering it hides no source.
const stagePath = "/proc/driver"

// Root is a file tree under construction. It changes the mount namespace of the
// whole process, and is meant for one that has just been given its own. After an
// error that process should exit.
type Root struct {
	// OnFuse gets the device of each [KindFuse] mount, which is closed when it returns.
	// Someone must serve a copy from then on, since a later mount may lie in that folder.
	OnFuse func(m Mount, device int) error

	stage int // holds the root and the scratch folder
	root  int

	parent   folder   // of the latest target
	readOnly []tmpfs  // to be made read-only by Enter
	own      []uint64 // IDs of our tmpfs mounts, which no earlier box could write
	scratch  scratch
	host     hostTable

	extension *extension // set during [Root.Extend]

	open       bool   // see [OpenRoot]
	parentMode uint32 // of the folders that are made on the way to a target
}

// NewRoot starts an empty root. It needs CAP_SYS_ADMIN in the user namespace that
// owns the mount namespace.
func NewRoot() (*Root, error) {
	// Neither may the box's mounts reach the host, nor the host's later ones the
	// box, where they would be writable.
	return newRoot(unix.MS_PRIVATE, false)
}

func newRoot(propagation uintptr, open bool) (*Root, error) {
	if err := unix.Mount("", "/", "", unix.MS_REC|propagation, ""); err != nil {
		return nil, failed("make mounts private", "/", err)
	}
	r := &Root{parent: folder{fd: -1}, open: open, parentMode: 0o755}
	return r, failed("make the new root at", stagePath, r.makeStage())
}

func (r *Root) makeStage() (err error) {
	if r.stage, err = newTmpfs(0o755, 0, 0); err != nil {
		return err
	}
	if err := moveMount(r.stage, unix.AT_FDCWD, stagePath); err != nil {
		return err
	}
	if err := unix.Mkdirat(r.stage, "newroot", 0o755); err != nil {
		return err
	}
	if r.root, err = cloneTree(r.stage, "newroot"); err != nil {
		return err
	}
	if err := moveMount(r.root, r.stage, "newroot"); err != nil {
		return err
	}
	if err := r.trackTmpfs(r.root, "/", r.open); err != nil {
		return err
	}
	// A bind of the host's / must not bring the stage along.
	return unix.Mount("", stagePath, "", unix.MS_UNBINDABLE, "")
}

// Add applies one mount. Links on the way to its target resolve inside the new
// root, and are refused where a box could have planted them. A link at the
// target itself is never followed.
func (r *Root) Add(m Mount) error {
	if !path.IsAbs(m.Target) {
		return failed("use the relative target", m.Target, unix.EINVAL)
	}
	m.Target = path.Clean(m.Target)
	switch m.Kind {
	case KindBind:
		return failed("bind "+m.Source+" at", m.Target, r.bind(m))
	case KindTmpfs:
		return failed("mount tmpfs at", m.Target, r.tmpfs(m))
	case KindProc:
		return failed(stepProc, m.Target, r.proc(m))
	case KindDev:
		return failed("make devices at", m.Target, r.dev(m))
	case KindSymlink:
		return failed("make link", m.Target, r.symlink(m))
	case KindDir:
		return failed("make folder", m.Target, r.dir(m))
	case KindFile:
		return failed("write file", m.Target, r.file(m))
	case KindHidden:
		return failed("hide", m.Target, r.hide(m))
	case KindPinned:
		return failed("pin", m.Target, r.pin(m))
	case KindFuse:
		return failed("mount FUSE at", m.Target, r.fuse(m))
	}
	return failed("mount an unknown kind at", m.Target, unix.EINVAL)
}

// Enter makes the tree the root of the process, and detaches the host's.
func (r *Root) Enter() error {
	defer r.close()
	if err := r.seal(); err != nil {
		return err
	}
	err := unix.Fchdir(r.root)
	if err == nil {
		// This stacks the old root on the new one, which needs no spare folder.
		err = unix.PivotRoot(".", ".")
	}
	if err == nil {
		err = unix.Unmount(".", unix.MNT_DETACH)
	}
	if err == nil {
		err = unix.Chdir("/")
	}
	return failed(stepPivot, "/", err)
}

func (r *Root) seal() error {
	for _, t := range r.readOnly {
		if err := r.restrict(t.fd, "", unix.MOUNT_ATTR_RDONLY); err != nil {
			return failed("make read-only", t.target, err)
		}
	}
	return nil
}

func (r *Root) close() {
	r.parent.close()
	r.scratch.close()
	for _, t := range r.readOnly {
		unix.Close(t.fd)
	}
	unix.Close(r.root)
	unix.Close(r.stage)
}
