//go:build linux

package rig

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// addBase shows scratch at Base. To cover a folder that the host has, such as
// /srv, could hide the checkout, Go or its caches. So the tests get a new root
// folder, which holds Base beside everything in the real one.
func addBase(scratch string) error {
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	root := filepath.Join(scratch, "root")
	if err := os.Mkdir(root, 0o755); err != nil {
		return err
	}
	if err := unix.Mount("tmpfs", root, "tmpfs", 0, "mode=755"); err != nil {
		return err
	}
	// The new root lies in one of the folders that it gets, and must not be copied into itself.
	if err := unix.Mount("", root, "", unix.MS_UNBINDABLE, ""); err != nil {
		return err
	}
	entries, err := os.ReadDir("/")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := mirror("/"+entry.Name(), filepath.Join(root, entry.Name()), entry.Type()); err != nil {
			return err
		}
	}
	if err := mirror(scratch, root+Base, fs.ModeDir); err != nil {
		return err
	}
	if err := errors.Join(unix.Mount("", root, "", unix.MS_PRIVATE, ""), os.Chdir(root)); err != nil {
		return err
	}
	// The kernel gives a process in a chroot no user namespace, so this has to be pivot_root.
	if err := unix.PivotRoot(".", "."); err != nil {
		return os.NewSyscallError("pivot_root", err)
	}
	return errors.Join(unix.Unmount(".", unix.MNT_DETACH), os.Chdir(dir))
}

// mirror makes a folder or a link appear at target too. It leaves out other
// files, such as /swapfile.
func mirror(source, target string, kind fs.FileMode) error {
	switch kind {
	case fs.ModeSymlink:
		link, err := os.Readlink(source)
		if err != nil {
			return err
		}
		return os.Symlink(link, target)
	case fs.ModeDir:
		if err := os.Mkdir(target, 0o755); err != nil {
			return err
		}
		return os.NewSyscallError("mount "+source, unix.Mount(source, target, "", unix.MS_BIND|unix.MS_REC, ""))
	}
	return nil
}
