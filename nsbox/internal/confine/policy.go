//go:build linux

// Package confine restricts the calling thread, and so the processes that it
// starts, with seccomp and Landlock.
package confine

import "golang.org/x/sys/unix"

// call is a system call, whatever its number on an ABI.
type call uint8

const (
	sysIoctl call = iota
	sysSocket
	sysSocketcall
	sysAddKey
	sysRequestKey
	sysKeyctl
	sysBPF
	sysUserfaultfd
	sysIOUringSetup
	sysIOUringEnter
	sysIOUringRegister
	sysOpenByHandleAt
	sysInitModule
	sysFinitModule
	sysDeleteModule
	sysKexecLoad
	sysKexecFileLoad
	sysMemfdCreate
	sysClone
	sysClone3
	sysUnshare
	callCount
)

// rule refuses a call: always, or if argument arg is one of values, or has one of bits. Only
// the low 32 bits are compared, because the kernel ignores or refuses the rest of these arguments.
type rule struct {
	call   call
	errno  unix.Errno
	arg    int
	values []uint32
	bits   uint32

	onOutput bool // it holds only if the first argument is descriptor 1 or 2
}

const (
	socketcallSocket = 1      // SYS_SOCKET in linux/net.h
	setNonblocking   = 0x5421 // FIONBIO in asm-generic/ioctls.h
)

// defaultRules hold in every box. ENOSYS sends a program to its fallback.
var defaultRules = []rule{
	// Typing into the caller's terminal.
	{call: sysIoctl, errno: unix.EPERM, arg: 1, values: []uint32{unix.TIOCSTI, unix.TIOCLINUX}},

	// A channel to the hypervisor that no network namespace confines. The
	// arguments of socketcall are in memory, where a filter cannot look.
	{call: sysSocket, errno: unix.EPERM, values: []uint32{unix.AF_VSOCK}},
	{call: sysSocketcall, errno: unix.EPERM, values: []uint32{socketcallSocket}},

	// The caller's session keyring is inherited.
	{call: sysAddKey, errno: unix.EPERM},
	{call: sysRequestKey, errno: unix.EPERM},
	{call: sysKeyctl, errno: unix.EPERM},

	// Common ways into kernel bugs. io_uring also bypasses this filter.
	{call: sysBPF, errno: unix.EPERM},
	{call: sysUserfaultfd, errno: unix.EPERM},
	{call: sysIOUringSetup, errno: unix.ENOSYS},
	{call: sysIOUringEnter, errno: unix.ENOSYS},
	{call: sysIOUringRegister, errno: unix.ENOSYS},

	// Opening a file past the mounts.
	{call: sysOpenByHandleAt, errno: unix.EPERM},

	// Changing the kernel.
	{call: sysInitModule, errno: unix.EPERM},
	{call: sysFinitModule, errno: unix.EPERM},
	{call: sysDeleteModule, errno: unix.EPERM},
	{call: sysKexecLoad, errno: unix.EPERM},
	{call: sysKexecFileLoad, errno: unix.EPERM},
}

// strictExecRules close the one kind of file that neither Landlock nor a noexec
// mount covers.
var strictExecRules = []rule{{call: sysMemfdCreate, errno: unix.ENOSYS}}

// blockingOutputRules skip the call by which libuv makes a pipe non-blocking, and report success.
var blockingOutputRules = []rule{{call: sysIoctl, arg: 1, values: []uint32{setNonblocking}, onOutput: true}}

// nestingRules refuse new mount namespaces as a limit of zero does. The flags of
// clone3 are in memory, and ENOSYS sends a C library back to clone.
var nestingRules = []rule{
	{call: sysClone, errno: unix.ENOSPC, bits: unix.CLONE_NEWNS},
	{call: sysUnshare, errno: unix.ENOSPC, bits: unix.CLONE_NEWNS},
	{call: sysClone3, errno: unix.ENOSYS},
}
