package mounts

import (
	"errors"
	"path"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// extension is the state of one call of [Root.Extend].
type extension struct {
	source   int   // the tree for the bind that is being added
	attached []int // the mounts to take back after a failure
}

// Extend adds mounts to a root that has been entered. It adds all of them or none,
// though mount points, folders and links can stay. The host's tree is gone by then,
// so trees has a detached copy of the source of each bind, and of the device for each
// FUSE mount, in order. proc is a descriptor of a /proc that shows the caller. It needs
// Linux 5.12.
//
// No other process may run in the root meanwhile, since the root is writable and
// half made. After ENOTRECOVERABLE it has stayed so, and none may run again. Extend
// changes the folder and umask of its thread, which should be discarded.
func (r *Root) Extend(list []Mount, trees []int, proc int) error {
	if err := unix.MountSetattr(-1, "", 0, &unix.MountAttr{}); errors.Is(err, unix.ENOSYS) {
		return failed("add mounts to a running box before", "Linux 5.12", err)
	}
	if err := unix.Unshare(unix.CLONE_FS); err != nil {
		return failed("unshare", "the current folder", err)
	}
	unix.Umask(0)
	if err := unix.Fchdir(proc); err != nil {
		return failed("open", "/proc", err)
	}
	// Its list of our own mounts starts empty: the box could plant links in the writable ones.
	live := &Root{OnFuse: r.OnFuse, stage: -1, root: -1, parent: folder{fd: -1}, parentMode: 0o755, extension: &extension{}}
	defer live.close()
	err := live.reopen(r.readOnly)
	if err == nil {
		err = live.addAll(list, trees)
	}
	damage := errors.Join(live.seal(), live.extension.finish(err != nil))
	if live.stage >= 0 {
		damage = errors.Join(damage, detach(live.stage))
	}
	if damage != nil {
		return failed("restore the root after", damage.Error(), unix.ENOTRECOVERABLE)
	}
	if err == nil {
		r.readOnly = live.readOnly
	}
	return err
}

// reopen takes the process's root back to where it was before Enter.
func (r *Root) reopen(sealed []tmpfs) (err error) {
	if r.root, err = unix.Open("/", unix.O_PATH|unix.O_CLOEXEC, 0); err != nil {
		return failed("open", "/", err)
	}
	for _, t := range sealed {
		fd, err := r.openFolder(t.target, false)
		if err != nil {
			continue // a later mount covers it
		}
		if id, _ := mountID(fd); id == t.id {
			err = errors.Join(r.trackTmpfs(fd, t.target, false),
				unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH, &unix.MountAttr{Attr_clr: unix.MOUNT_ATTR_RDONLY}))
		}
		unix.Close(fd)
		if err != nil {
			return failed("make writable", t.target, err)
		}
	}
	// A lookup does not enter a mount that lies on top of where it starts.
	stage, err := newTmpfs(0o755, 0, 0)
	if err != nil {
		return failed("mount tmpfs at", "/", err)
	}
	if err := moveMount(stage, unix.AT_FDCWD, "/"); err != nil {
		unix.Close(stage)
		return failed("mount tmpfs at", "/", err)
	}
	r.stage = stage
	return nil
}

func (r *Root) addAll(list []Mount, trees []int) error {
	for _, m := range list {
		if m.Kind == KindProc || m.Kind == KindDev || path.Clean(m.Target) == "/" {
			return failed("give a running box a new root, /proc or /dev at", m.Target, unix.EINVAL)
		}
		if m.Kind == KindBind || m.Kind == KindFuse {
			if len(trees) == 0 {
				return failed("receive the source of", m.Target, unix.EMFILE)
			}
			r.extension.source, trees = trees[0], trees[1:]
		}
		if err := r.Add(m); err != nil {
			return err
		}
	}
	return nil
}

// place is moveMount for a place in the new root.
func (r *Root) place(tree, dir int, name string) error {
	if r.extension == nil {
		return moveMount(tree, dir, name)
	}
	held, err := dup(tree)
	if err != nil {
		return err
	}
	if err := moveMount(tree, dir, name); err != nil {
		unix.Close(held)
		return err
	}
	r.extension.attached = append(r.extension.attached, held)
	return nil
}

func (e *extension) finish(takeBack bool) (err error) {
	for _, mount := range slices.Backward(e.attached) {
		if takeBack {
			err = errors.Join(err, detach(mount))
		}
		unix.Close(mount)
	}
	return err
}

// detach unmounts by descriptor. The current folder is a /proc.
func detach(mount int) error {
	return unix.Unmount("self/fd/"+strconv.Itoa(mount), unix.MNT_DETACH)
}
