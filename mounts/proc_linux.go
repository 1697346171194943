package mounts

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

func (r *Root) proc(m Mount) error {
	mount, err := newFilesystem("proc", unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV|unix.MOUNT_ATTR_NOEXEC)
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
		tree, err := cloneInPlace(mount, name)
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
