package bwrap

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/loopback"
)

// namespaces returns the builder's clone flags. The PID namespace begins with the child.
func (s *sandbox) namespaces() uintptr {
	s.Cgroup = s.Cgroup || (s.TryCgroup && unix.Access("/proc/self/ns/cgroup", unix.F_OK) == nil)
	return unix.CLONE_NEWNS | when(s.identity.ownNamespace, unix.CLONE_NEWUSER) | when(s.IPC, unix.CLONE_NEWIPC) |
		when(s.Net, unix.CLONE_NEWNET) | when(s.UTS, unix.CLONE_NEWUTS) | when(s.Cgroup, unix.CLONE_NEWCGROUP)
}

func when(wanted bool, flag uintptr) uintptr {
	if wanted {
		return flag
	}
	return 0
}

// namespaceError starts with bubblewrap's words, which callers match to choose a fallback.
func namespaceError(err error) error {
	switch {
	case errors.Is(err, unix.EPERM) && unix.Getuid() != 0:
		return refusal("No permissions to create a new namespace; `nsbox doctor` names the cause and the fix")
	case errors.Is(err, unix.ENOSPC):
		return refusal("Creating new namespace failed: nesting depth or /proc/sys/user/max_*_namespaces exceeded (ENOSPC)")
	}
	return failed(err, "Creating new namespace failed")
}

// enterNamespaces makes the builder's new namespaces fit for use.
func (s *sandbox) enterNamespaces() error {
	if s.Net {
		if err := loopback.Up(); err != nil {
			return failed(err, "loopback: Failed RTM_NEWADDR")
		}
	}
	if err := s.identity.mapFirst(); err != nil {
		return err
	}
	if s.DisableUserns {
		// The child uses up the one, and cannot raise the limit from there.
		if err := writeFile(maxUserNamespaces, "1"); err != nil {
			return failed(err, "sysctl user.max_user_namespaces = 1")
		}
	}
	return nil
}
