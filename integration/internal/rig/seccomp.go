//go:build linux

package rig

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Call is a system call's number on an ABI, which an AUDIT_ARCH value names.
type Call struct{ Arch, Number uint32 }

// Native returns a call of the ABI that the tests were built for.
func Native(number uint32) Call {
	if runtime.GOARCH == "arm64" {
		return Call{unix.AUDIT_ARCH_AARCH64, number}
	}
	return Call{unix.AUDIT_ARCH_X86_64, number}
}

// Refuse makes calls fail with errno in this process and all that it starts. The
// errno of a filter that is loaded later takes precedence.
func Refuse(errno unix.Errno, calls ...Call) error {
	const load, equal, answer = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ, unix.BPF_RET
	var filter []unix.SockFilter
	for _, call := range calls {
		filter = append(filter, []unix.SockFilter{
			{Code: load, K: 4}, {Code: equal, K: call.Arch, Jf: 3},
			{Code: load, K: 0}, {Code: equal, K: call.Number, Jf: 1},
			{Code: answer, K: unix.SECCOMP_RET_ERRNO | uint32(errno)},
		}...)
	}
	return LoadFilter(append(filter, unix.SockFilter{Code: answer, K: unix.SECCOMP_RET_ALLOW}))
}

// LoadFilter gives this process, and all that it starts, a seccomp filter.
func LoadFilter(filter []unix.SockFilter) error {
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}

	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if _, _, failed := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC, uintptr(unsafe.Pointer(&program))); failed != 0 {
		return failed
	}
	return nil
}
