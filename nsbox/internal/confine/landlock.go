//go:build linux

package confine

import (
	"errors"
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// The Landlock versions that brought what a box uses.
const (
	referVersion  = 2 // Linux 5.19
	scopeVersion  = 6 // Linux 6.12
	socketVersion = 9 // Linux 7.1
)

// landlockVersion is zero where Landlock is missing or switched off.
func landlockVersion() uintptr {
	version, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	if errno != 0 {
		return 0
	}
	return version
}

// CanScope reports whether this kernel can close abstract sockets and signals.
func CanScope() bool { return landlockVersion() >= scopeVersion }

// CanRestrictExec reports whether [Landlock.StrictExec] can work on this kernel. The
// first Landlock forbids every rename between folders, which breaks git.
func CanRestrictExec() bool { return landlockVersion() >= referVersion }

// CanCloseSockets reports whether [Landlock.CloseSockets] can work here. Beneath
// another's ruleset, as in a box, it would forbid every rename between folders.
var CanCloseSockets = sync.OnceValue(func() bool { return landlockVersion() >= socketVersion && !isRestricted() })

// maxLayers is how many rulesets the kernel stacks on a thread.
const maxLayers = 16

// isRestricted reports whether Landlock binds the process already. No call tells, so a
// thread that is then discarded counts how many more rulesets it can take.
func isRestricted() bool {
	if set, _ := unix.PrctlRetInt(unix.PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0); set == 0 {
		return false // no unprivileged program can apply Landlock without it
	}
	result := make(chan bool)
	go func() {
		runtime.LockOSThread()
		var err error
		for range maxLayers {
			err = restrict(unix.LandlockRulesetAttr{Scoped: unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET}, nil)
		}
		result <- err != nil
	}()
	return <-result
}

// scopes returns those that the kernel has.
func scopes() uint64 {
	if !CanScope() {
		return 0
	}
	return unix.LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET | unix.LANDLOCK_SCOPE_SIGNAL
}

// Landlock is what a box asks of that module. Wherever the kernel can, the thread is
// also cut off from abstract sockets and processes that it did not make.
//
// With either switch set the rules are about files, and the thread can never mount again.
type Landlock struct {
	// StrictExec lets the thread execute only the files at or beneath Executable.
	StrictExec bool
	Executable []string

	// CloseSockets lets it connect only to its own Unix sockets, and to those at or beneath Sockets.
	CloseSockets bool
	Sockets      []string
}

// Apply restricts the thread. Paths that do not exist are skipped. All goes into one ruleset:
// beside a ruleset on files, one with only scopes forbids every rename between folders.
func (l Landlock) Apply() error {
	granted := map[uint64][]string{}
	if l.StrictExec {
		if err := load(strictExecRules); err != nil {
			return err
		}
		granted[unix.LANDLOCK_ACCESS_FS_EXECUTE] = l.Executable
	}
	if l.CloseSockets {
		granted[unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX] = l.Sockets
	}
	if len(granted) > 0 {
		granted[unix.LANDLOCK_ACCESS_FS_REFER] = []string{"/"}
	}
	attr := unix.LandlockRulesetAttr{Scoped: scopes()}
	for access := range granted {
		attr.Handled_access_fs |= access
	}
	if attr == (unix.LandlockRulesetAttr{}) {
		return nil
	}
	return restrict(attr, granted)
}

func restrict(attr unix.LandlockRulesetAttr, granted map[uint64][]string) error {
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attr)), unsafe.Sizeof(attr), 0)
	if errno != 0 {
		return errno
	}
	defer unix.Close(int(ruleset))
	for access, paths := range granted {
		for _, path := range paths {
			if err := grant(ruleset, path, access); err != nil && !errors.Is(err, unix.ENOENT) {
				return err
			}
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
