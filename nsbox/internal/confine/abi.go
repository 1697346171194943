//go:build linux

package confine

import "golang.org/x/sys/unix"

// abi is one way to enter the kernel. Any process may use any that the CPU has.
type abi struct {
	arch uint32

	// limit, if not zero, refuses the numbers from it up.
	limit uint32

	// numbers has zero for a call that the ABI lacks.
	numbers [callCount]uint32
}

// x32Bit marks the calls of the x32 ABI, which no daily tool uses.
const x32Bit = 0x40000000

// abisOf returns the ABIs of a GOARCH, the native one first.
func abisOf(goarch string) []abi {
	switch goarch {
	case "amd64":
		return []abi{x8664, i386}
	case "arm64":
		return []abi{aarch64, arm}
	}
	return nil
}

var x8664 = abi{arch: unix.AUDIT_ARCH_X86_64, limit: x32Bit, numbers: [...]uint32{
	sysIoctl: 16, sysSocket: 41,
	sysAddKey: 248, sysRequestKey: 249, sysKeyctl: 250,
	sysBPF: 321, sysUserfaultfd: 323, sysOpenByHandleAt: 304,
	sysIOUringSetup: 425, sysIOUringEnter: 426, sysIOUringRegister: 427,
	sysInitModule: 175, sysFinitModule: 313, sysDeleteModule: 176,
	sysKexecLoad: 246, sysKexecFileLoad: 320, sysMemfdCreate: 319,
	sysClone: 56, sysClone3: 435, sysUnshare: 272,
}}

var i386 = abi{arch: unix.AUDIT_ARCH_I386, numbers: [...]uint32{
	sysIoctl: 54, sysSocket: 359, sysSocketcall: 102,
	sysAddKey: 286, sysRequestKey: 287, sysKeyctl: 288,
	sysBPF: 357, sysUserfaultfd: 374, sysOpenByHandleAt: 342,
	sysIOUringSetup: 425, sysIOUringEnter: 426, sysIOUringRegister: 427,
	sysInitModule: 128, sysFinitModule: 350, sysDeleteModule: 129,
	sysKexecLoad: 283, sysMemfdCreate: 356,
	sysClone: 120, sysClone3: 435, sysUnshare: 310,
}}

var aarch64 = abi{arch: unix.AUDIT_ARCH_AARCH64, numbers: [...]uint32{
	sysIoctl: 29, sysSocket: 198,
	sysAddKey: 217, sysRequestKey: 218, sysKeyctl: 219,
	sysBPF: 280, sysUserfaultfd: 282, sysOpenByHandleAt: 265,
	sysIOUringSetup: 425, sysIOUringEnter: 426, sysIOUringRegister: 427,
	sysInitModule: 105, sysFinitModule: 273, sysDeleteModule: 106,
	sysKexecLoad: 104, sysKexecFileLoad: 294, sysMemfdCreate: 279,
	sysClone: 220, sysClone3: 435, sysUnshare: 97,
}}

var arm = abi{arch: unix.AUDIT_ARCH_ARM, numbers: [...]uint32{
	sysIoctl: 54, sysSocket: 281,
	sysAddKey: 309, sysRequestKey: 310, sysKeyctl: 311,
	sysBPF: 386, sysUserfaultfd: 388, sysOpenByHandleAt: 371,
	sysIOUringSetup: 425, sysIOUringEnter: 426, sysIOUringRegister: 427,
	sysInitModule: 128, sysFinitModule: 379, sysDeleteModule: 129,
	sysKexecLoad: 347, sysKexecFileLoad: 401, sysMemfdCreate: 385,
	sysClone: 120, sysClone3: 435, sysUnshare: 337,
}}
