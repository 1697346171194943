//go:build linux

package boxinit

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// childInfo is the kernel's siginfo_t for SIGCHLD, on a 64-bit machine.
type childInfo struct {
	_, _, code, _  int32
	pid, _, status int32
	_              [100]byte
}

// The values of childInfo.code.
const (
	childExited  = 1
	childTrapped = 4
	childStopped = 5
)

// waitAny waits for a child to end or stop. Unlike wait4, it can pass over the
// ptrace stops of a pause.
func waitAny() (pid int, status unix.WaitStatus, err error) {
	info := childInfo{code: childTrapped}
	for info.code == childTrapped {
		if err := unix.Waitid(unix.P_ALL, 0, (*unix.Siginfo)(unsafe.Pointer(&info)), unix.WEXITED|unix.WSTOPPED|unix.WALL, nil); err != nil {
			return 0, 0, err
		}
	}
	status = unix.WaitStatus(info.status)
	switch info.code {
	case childExited:
		status <<= 8
	case childStopped:
		status = status<<8 | 0x7f
	}
	return int(info.pid), status, nil
}
