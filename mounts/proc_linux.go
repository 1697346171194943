package mounts

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

func (r *Root) proc(m Mount) error {
	mount, err := newFilesystem("proc", unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV|unix.MOUNT_ATTR_NOEXEC|accessTimes("/proc"))
	if err != nil {
		return err
	}
	defer unix.Close(mount)
	if err := r.attach(mount, true, m.Target); err != nil {
		return err
	}
	// For other users /proc stays uncovered, or a nested sandbox could not
	// mount its own.
	if !callerIsRoot() {
		return nil
	}
	return r.protectProc(mount)
}

// accessTimes returns how the mount at path keeps access times. In a user namespace,
// the kernel allows a new /proc only if it keeps them as the host's does.
func accessTimes(path string) (attrs int) {
	var st unix.Statfs_t
	if unix.Statfs(path, &st) != nil || st.Type != unix.PROC_SUPER_MAGIC {
		return unix.MOUNT_ATTR_RELATIME
	}
	if st.Flags&unix.ST_NODIRATIME != 0 {
		attrs = unix.MOUNT_ATTR_NODIRATIME
	}
	switch {
	case st.Flags&unix.ST_NOATIME != 0:
		return attrs | unix.MOUNT_ATTR_NOATIME
	case st.Flags&unix.ST_RELATIME != 0:
		return attrs | unix.MOUNT_ATTR_RELATIME
	}
	return attrs | unix.MOUNT_ATTR_STRICTATIME
}

// callerIsRoot reports whether the box's user owns the kernel's files, under
// whatever number a user namespace gives it.
func callerIsRoot() bool {
	return unix.Geteuid() == 0 || unix.Access("/proc/sys/kernel/core_pattern", unix.W_OK) == nil
}

// protectProc makes all but the processes' own folders read-only. Their owner
// needs no capability to write a sysctl, or to chmod an entry for the whole host.
func (r *Root) protectProc(mount int) error {
	fd, err := unix.Openat(mount, ".", unix.O_RDONLY|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	dir := os.NewFile(uintptr(fd), "/proc")
	defer dir.Close()
	entries, err := dir.ReadDir(-1)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := entry.Name()
		isProcess := '0' <= name[0] && name[0] <= '9'
		if isProcess || entry.Type() == fs.ModeSymlink {
			continue
		}
		tree, err := r.cloneInPlace(mount, name)
		if err != nil {
			return err
		}
		err = r.restrict(tree, "", unix.MOUNT_ATTR_RDONLY)
		unix.Close(tree)
		if err != nil {
			return err
		}
	}
	return nil
}
