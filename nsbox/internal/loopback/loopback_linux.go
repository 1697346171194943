// Package loopback brings up the loopback device of a new network namespace.
package loopback

import "golang.org/x/sys/unix"

// Up needs CAP_NET_ADMIN. Any socket can carry the request, and a Unix one is the
// least likely to be refused by the seccomp filter of an outer sandbox.
func Up() error {
	socket, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	lo, _ := unix.NewIfreq("lo") // it fails only for a name that is too long
	lo.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, lo)
}
