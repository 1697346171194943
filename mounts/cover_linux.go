package mounts

import (
	"cmp"
	"fmt"
	"path"
	"strconv"

	"golang.org/x/sys/unix"
)

// Cover is [Root.Extend] for a root in which other processes run. It takes only binds, pins and
// FUSE mounts, on what exists, and after an error the earlier ones stay. It makes no detached
// mount, since the kernel counts each as a namespace, and the box may be forbidden those.
func (r *Root) Cover(list []Mount, trees []int, proc int) error {
	if err := cmp.Or(unix.Unshare(unix.CLONE_FS), unix.Fchdir(proc)); err != nil {
		return failed("open", "/proc", err)
	}
	for _, m := range list {
		tree := -1
		if m.Kind != KindPinned && len(trees) > 0 {
			tree, trees = trees[0], trees[1:]
		}
		if err := r.cover(m, tree); err != nil {
			return failed("cover", m.Target, err)
		}
	}
	return nil
}

func (r *Root) cover(m Mount, tree int) error {
	target, err := unix.Openat2(unix.AT_FDCWD, path.Clean(m.Target), &unix.OpenHow{Flags: unix.O_PATH | unix.O_NOFOLLOW | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return err
	}
	defer unix.Close(target)
	at := "self/fd/" + strconv.Itoa(target) // the current folder is a /proc
	switch m.Kind {
	case KindPinned:
		return unix.Mount(at, at, "", unix.MS_BIND|unix.MS_REC, "")
	case KindBind:
		if err := unix.MountSetattr(tree, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: m.attributes()}); err != nil {
			return err
		}
		return unix.MoveMount(tree, "", target, "", unix.MOVE_MOUNT_F_EMPTY_PATH|unix.MOVE_MOUNT_T_EMPTY_PATH)
	case KindFuse:
		device, err := unix.Open("self/fd/"+strconv.Itoa(tree), unix.O_RDWR|unix.O_CLOEXEC, 0)
		if err != nil {
			return err
		}
		defer unix.Close(device)
		options := fmt.Sprintf("fd=%d,rootmode=40000,user_id=%d,group_id=%d", device, unix.Getuid(), unix.Getgid())
		// These attributes have the values of mount(2)'s flags.
		if err := unix.Mount("none", at, "fuse", uintptr(m.attributes()), options); err != nil {
			return err
		}
		if err := r.OnFuse(m, device); err != nil {
			return err
		}
		return unix.Lstat(m.Target, new(unix.Stat_t)) // until the kernel has asked the server, the folder is root's
	}
	return unix.EINVAL
}
