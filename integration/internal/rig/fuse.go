//go:build linux

package rig

import (
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

const (
	fuseDevice = "/dev/fuse"

	// fuseVar, set to "off", closes the device to a whole run.
	fuseVar = "NSBOX_TEST_FUSE"

	// withoutFuseGroup is the one group to which the throwaway host's device is closed.
	withoutFuseGroup = 19_999
)

// furnishFuse gives the throwaway host a /dev/fuse that its users can open, as a
// distribution does. That takes root. The real host's node stays as it is.
func furnishFuse() error {
	var device unix.Stat_t
	if err := unix.Stat(fuseDevice, &device); err != nil {
		return nil //nolint:nilerr // the tests that need it say so
	}
	if os.Getenv(fuseVar) == "off" {
		const closed = unix.MS_REMOUNT | unix.MS_BIND | unix.MS_NODEV | unix.MS_NOSUID | unix.MS_NOEXEC
		return errors.Join(unix.Mount(fuseDevice, fuseDevice, "", unix.MS_BIND, ""), unix.Mount("", fuseDevice, "", closed, ""))
	}
	if !RealRoot() {
		return nil
	}
	const folder, node = Base + "/dev", Base + "/dev/fuse"
	if err := errors.Join(os.Mkdir(folder, 0o700), unix.Mount("tmpfs", folder, "tmpfs", 0, "mode=700")); err != nil {
		return err
	}
	if err := unix.Mknod(node, unix.S_IFCHR, int(device.Rdev)); err != nil {
		return nil //nolint:nilerr // root in a container may not make devices
	}
	return errors.Join(os.Chown(node, 0, withoutFuseGroup), os.Chmod(node, 0o606), unix.Mount(node, fuseDevice, "", unix.MS_BIND, ""))
}

// HasFuse reports whether the user can open /dev/fuse, and so gets the view of a git directory.
func (w *World) HasFuse() bool {
	w.T.Helper()
	return w.Sh(": <"+fuseDevice).Status == 0
}

// NeedFuse skips the test unless the user can open /dev/fuse.
func (w *World) NeedFuse() {
	w.T.Helper()
	if os.Getenv(fuseVar) == "off" {
		w.T.Skip(fuseVar, "is off")
	}
	if !w.HasFuse() {
		Missing(w.T, "/dev/fuse")
	}
}

// WithoutFuse closes /dev/fuse to the user's later commands, as in a container.
func (w *World) WithoutFuse() {
	w.T.Helper()
	w.groups = []uint32{withoutFuseGroup}
	if w.HasFuse() {
		w.T.Skip("only root can close /dev/fuse to one user: run the tests with", fuseVar+"=off")
	}
}

// WithAndWithoutFuse runs two parallel subtests, each with a new user: "view" with
// /dev/fuse, and "private" without it.
func WithAndWithoutFuse(t *testing.T, test func(*testing.T, *World)) {
	t.Helper()
	for name, prepare := range map[string]func(*World){"view": (*World).NeedFuse, "private": (*World).WithoutFuse} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := New(t)
			prepare(w)
			test(t, w)
		})
	}
}
