package nsbox

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/confine"
)

func supported() Support {
	return Support{Scopes: confine.CanScope(), LaterSockets: confine.CanCloseSockets(), StrictExec: confine.CanRestrictExec(), Pids: checkPids() == nil}
}

func checkPids() error {
	if unix.Geteuid() == 0 || unix.Access("/proc/sys/kernel/core_pattern", unix.W_OK) == nil {
		return errors.New("the number of processes cannot be limited for root: RLIMIT_NPROC does not bind it")
	}
	var name unix.Utsname
	if err := unix.Uname(&name); err != nil {
		return err
	}
	if !releaseAtLeast(unix.ByteSliceToString(name.Release[:]), 5, 14) {
		return errors.New("the number of processes cannot be limited before Linux 5.14: those outside the box would count")
	}
	return nil
}

func releaseAtLeast(release string, major, minor int) bool {
	var gotMajor, gotMinor int
	_, err := fmt.Sscanf(release, "%d.%d", &gotMajor, &gotMinor)
	return err == nil && (gotMajor > major || gotMajor == major && gotMinor >= minor)
}
