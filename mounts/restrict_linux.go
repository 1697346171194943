package mounts

import (
	"errors"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// hostTable lists the host's mount points. It is read once, and only on kernels
// without mount_setattr (before Linux 5.12).
type hostTable []*mountinfo.Info

// restrict adds attrs to an attached mount. Given the host path that the mount
// was cloned from, it adds them to the mounts beneath it too.
func (r *Root) restrict(tree int, source string, attrs uint64) error {
	flags := uint(unix.AT_EMPTY_PATH)
	if source != "" {
		flags |= unix.AT_RECURSIVE
	}
	err := unix.MountSetattr(tree, "", flags, &unix.MountAttr{Attr_set: attrs})
	if !errors.Is(err, unix.ENOSYS) {
		return err
	}
	if err := remount(tree, attrs); err != nil || source == "" {
		return err
	}
	below, err := r.host.beneath(source)
	if err != nil {
		return err
	}
	for _, name := range below {
		if err := remountBeneath(tree, name, attrs); err != nil {
			return failed("remount", filepath.Join(source, name), err)
		}
	}
	return nil
}

// beneath returns the mount points under source, relative to it.
func (t *hostTable) beneath(source string) (names []string, err error) {
	if *t == nil {
		*t, err = mountinfo.GetMounts(func(m *mountinfo.Info) (skip, stop bool) {
			return strings.HasPrefix(m.Mountpoint+"/", stagePath+"/"), false
		})
		if err != nil {
			return nil, err
		}
	}
	if source, err = filepath.EvalSymlinks(source); err != nil {
		return nil, err
	}
	prefix := strings.TrimSuffix(source, "/") + "/"
	for _, m := range *t {
		if name, ok := strings.CutPrefix(m.Mountpoint, prefix); ok && name != "" {
			names = append(names, name)
		}
	}
	return names, nil
}

func remountBeneath(tree int, name string, attrs uint64) error {
	fd, err := unix.Openat2(tree, name, &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err == nil {
		err = remount(fd, attrs)
		unix.Close(fd)
	}
	// A mount that another one covers, or that lies in a folder closed to this
	// user, is out of the box's reach too.
	if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EACCES) {
		return nil
	}
	return ignoreMissing(err)
}

// remount repeats the flags that the mount has: a user namespace may not drop them.
func remount(fd int, attrs uint64) error {
	var fs unix.Statfs_t
	if err := unix.Fstatfs(fd, &fs); err != nil {
		return err
	}
	// These four have the same values as ST_, MS_ and MOUNT_ATTR_ constants.
	const restrictions = unix.MS_RDONLY | unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC
	const stNoSymfollow = 0x2000
	flags := (uintptr(fs.Flags) | uintptr(attrs)) & restrictions
	if fs.Flags&stNoSymfollow != 0 {
		flags |= unix.MS_NOSYMFOLLOW
	}
	return unix.Mount("", "/proc/self/fd/"+strconv.Itoa(fd), "", unix.MS_REMOUNT|unix.MS_BIND|flags, "")
}
