//go:build linux

package boxinit

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/confine"
)

// mountNamespaceLimit belongs to the box's user namespace, and binds every one below
// it. Writing it takes a capability there, which no command has, not even root's.
const mountNamespaceLimit = "/proc/sys/user/max_mnt_namespaces"

// forbidNesting keeps the box from making mount namespaces. It needs the host's /proc.
func (b *box) forbidNesting() error {
	if limit, err := os.OpenFile(mountNamespaceLimit, os.O_WRONLY, 0); err == nil {
		if _, err := limit.WriteString("0"); err == nil {
			b.nestingLimit = limit
			return nil
		}
		limit.Close()
	}
	// A container's /proc/sys is read-only.
	return confine.ForbidNesting()
}

// whileNestingIsAllowed lifts the limit for init's own mounts, since the kernel counts
// each detached mount as a namespace. The box must be paused.
func (b *box) whileNestingIsAllowed(mount func() error) error {
	if b.nestingLimit == nil {
		return mount()
	}
	if _, err := b.nestingLimit.WriteAt([]byte("1000000"), 0); err != nil {
		return failed("lift", mountNamespaceLimit, err)
	}
	err := mount()
	if _, err := b.nestingLimit.WriteAt([]byte("0"), 0); err != nil {
		return failed("restore", mountNamespaceLimit, unix.ENOTRECOVERABLE)
	}
	return err
}
