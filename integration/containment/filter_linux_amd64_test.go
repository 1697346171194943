package containment

import (
	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/integration/containment/internal/int80"
	"github.com/nsbox/nsbox/integration/internal/rig"
)

func init() {
	enter[unix.AUDIT_ARCH_I386] = func(c filtered) unix.Errno {
		return unix.Errno(max(0, -int80.Call(c.call.Number, uint32(c.a), uint32(c.b), 0)))
	}
	i386 := func(number uint32) rig.Call { return rig.Call{Arch: unix.AUDIT_ARCH_I386, Number: number} }
	filteredCalls = append(filteredCalls, []filtered{
		{"kexec_file_load", rig.Native(unix.SYS_KEXEC_FILE_LOAD), 0, 0, passed, unix.EPERM},
		{"x32 getpid", rig.Native(1<<30 | unix.SYS_GETPID), 0, 0, passed, unix.ENOSYS},
		{"i386 close", i386(6), badFD, 0, unix.EBADF, unix.EBADF},
		{"i386 TIOCSTI", i386(54), badFD, unix.TIOCSTI, unix.EBADF, unix.EPERM},
		{"i386 AF_VSOCK", i386(359), unix.AF_VSOCK, 0xff, unix.EINVAL, unix.EPERM},
		{"i386 socketcall", i386(102), 1, 0, unix.EFAULT, unix.EPERM},
		{"i386 keyctl", i386(288), 0, 0, passed, unix.EPERM},
		{"i386 bpf", i386(357), 0, 0, passed, unix.EPERM},
	}...)
}
