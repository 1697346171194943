package nsbox

import (
	"errors"
	"syscall"
	"testing"

	"github.com/nsbox/nsbox/mounts"
)

func TestErrorMatchesTheConditionsOfMounts(t *testing.T) {
	for step, want := range map[string]error{"mount proc at": mounts.ErrProc, "make mount point": mounts.ErrMountPoint, "execute": ErrExec} {
		err := &Error{Step: step, Err: syscall.EPERM}
		for _, target := range []error{mounts.ErrProc, mounts.ErrMountPoint, ErrExec, ErrNamespaces} {
			if got := errors.Is(err, target); got != errors.Is(want, target) {
				t.Errorf("errors.Is(%q, %q) = %v", err, target, got)
			}
		}
	}
}
