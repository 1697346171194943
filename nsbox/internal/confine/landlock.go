//go:build linux

package confine

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The Landlock versions that brought what a box uses.
const (
	referVersion = 2 // Linux 5.19
	scopeVersion = 6 // Linux 6.12
)

// landlockVersion is zero where Landlock is missing or switched off.
func landlockVersion() uintptr {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return version
}

// CanScope reports whether [Scope] does anything on this kernel.
func CanScope() bool { return landlockVersion() >= scopeVersion }

// CanRestrictExec reports whether [RestrictExec] can work on this kernel. The
// first Landlock forbids every rename between folders, which breaks git.
func CanRestrictExec() bool { return landlockVersion() >= referVersion }

// scopes returns those that the kernel has.
func scopes() uint64 {
	if !CanScope() {
		return 0
	}
	return unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL
}

// Scope cuts the thread off from abstract sockets and processes that it did not
// make, if the kernel can. It handles no file access, so nesting still works.
func Scope() error {
	if scoped := scopes(); scoped != 0 {
		return restrict(unix.LandlockRulesetAttr{Scoped: scoped}, nil)
	}
	return nil
}

// RestrictExec lets the thread execute only the files at or beneath paths. Those
// that do not exist are skipped. It takes the place of [Scope]: beside a ruleset
// on files, one with only scopes forbids every rename between folders.
func RestrictExec(paths []string) error {
	if !CanRestrictExec() {
		return unix.EOPNOTSUPP
	}
	if err := load(strictExecRules); err != nil {
		return err
	}
	handled := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_EXECUTE | unix.LANDLOCK_ACCESS_FS_REFER, Scoped: scopes()}
	return restrict(handled, func(ruleset uintptr) error {
		for _, path := range paths {
			if err := grant(ruleset, path, unix.LANDLOCK_ACCESS_FS_EXECUTE); err != nil && !errors.Is(err, unix.ENOENT) {
				return err
			}
		}
		return grant(ruleset, "/", unix.LANDLOCK_ACCESS_FS_REFER)
	})
}

func restrict(attr unix.LandlockRulesetAttr, addRules func(ruleset uintptr) error) error {
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return errno
	}
	defer unix.Close(int(ruleset))
	if addRules != nil {
		if err := addRules(ruleset); err != nil {
			return err
		}
	}
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return nil
}

func grant(ruleset uintptr, path string, access uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	beneath := unix.LandlockPathBeneathAttr{Allowed_access: access, Parent_fd: int32(fd)}
	_, _, errno := unix.Syscall6(unix.SYS_LANDLOCK_ADD_RULE, ruleset, unix.LANDLOCK_RULE_PATH_BENEATH, uintptr(unsafe.Pointer(&beneath)), 0, 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}
