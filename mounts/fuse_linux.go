package mounts

import (
	"strconv"

	"golang.org/x/sys/unix"
)

// fuse needs no fusermount: the owner of a user namespace may mount FUSE, if the
// device was opened in that same namespace.
func (r *Root) fuse(m Mount) error {
	if r.OnFuse == nil {
		return unix.EINVAL
	}
	path := FuseDevice
	if r.extension != nil {
		path = "self/fd/" + strconv.Itoa(r.extension.source) // the current folder is a /proc
	}
	device, err := unix.Open(path, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return failed("open", FuseDevice, err)
	}
	mount, err := newFilesystem("fuse", int(m.attributes()), "fd", strconv.Itoa(device), "rootmode", "40000",
		"user_id", strconv.Itoa(unix.Getuid()), "group_id", strconv.Itoa(unix.Getgid()))
	if err == nil {
		defer unix.Close(mount)
		err = r.OnFuse(m, device)
	}
	// While any copy of the device is open, the kernel waits for a server, even for one that has given up.
	unix.Close(device)
	if err != nil {
		return err
	}
	// Until the kernel has asked the server, the folder is root's, and nobody can write in it.
	if _, err := isFolder(mount); err != nil {
		return err
	}
	return r.attach(mount, true, m.Target)
}
