//go:build linux

package confine

import (
	"encoding/binary"
	"errors"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// machine runs the filter of a GOARCH in a virtual machine.
func machine(t *testing.T, goarch string, rules []rule) func(arch, number uint32, args ...uint64) uint32 {
	code, err := compile(abisOf(goarch), rules)
	if err != nil {
		t.Fatal(err)
	}
	vm, err := bpf.NewVM(code)
	if err != nil {
		t.Fatal(err)
	}
	return func(arch, number uint32, args ...uint64) uint32 {
		// The machine loads big-endian words, and the kernel native ones.
		words := [16]uint32{number, arch}
		for i, arg := range args {
			words[4+2*i], words[5+2*i] = uint32(arg), uint32(arg>>32)
		}
		data, _ := binary.Append(nil, binary.BigEndian, words)
		verdict, err := vm.Run(data)
		if err != nil {
			t.Fatal(err)
		}
		return uint32(verdict)
	}
}

const (
	allowed = unix.SECCOMP_RET_ALLOW
	eperm   = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
	enosys  = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
)

// The numbers are those of golang.org/x/sys/unix for each GOARCH.
var expected = map[string]struct {
	goarch                     string
	arch, ioctl, socket, memfd uint32
	forbidden                  []uint32
}{
	"x86-64":  {"amd64", unix.AUDIT_ARCH_X86_64, 16, 41, 319, []uint32{248, 249, 250, 321, 323, 304, 175, 313, 176, 246, 320}},
	"i386":    {"amd64", unix.AUDIT_ARCH_I386, 54, 359, 356, []uint32{286, 287, 288, 357, 374, 342, 128, 350, 129, 283}},
	"aarch64": {"arm64", unix.AUDIT_ARCH_AARCH64, 29, 198, 279, []uint32{217, 218, 219, 280, 282, 265, 105, 273, 106, 104, 294}},
	"arm":     {"arm64", unix.AUDIT_ARCH_ARM, 54, 281, 385, []uint32{309, 310, 311, 386, 388, 371, 128, 379, 129, 347, 401}},
}

func TestFilterOnEveryABI(t *testing.T) {
	for name, abi := range expected {
		t.Run(name, func(t *testing.T) {
			run, strict := machine(t, abi.goarch, defaultRules), machine(t, abi.goarch, strictExecRules)
			refused := map[uint32]uint32{425: enosys, 426: enosys, 427: enosys} // io_uring
			for _, number := range abi.forbidden {
				refused[number] = eperm
			}
			for number := range uint32(1024) {
				want, ok := refused[number]
				if !ok {
					want = allowed
				}
				if got := run(abi.arch, number); got != want {
					t.Errorf("call %d: got %#x, want %#x", number, got, want)
				}
				if got := strict(abi.arch, number); (got != allowed) != (number == abi.memfd) {
					t.Errorf("call %d under StrictExec: got %#x", number, got)
				}
			}
			const high = 1 << 32
			for _, c := range []struct {
				number        uint32
				first, second uint64
				want          uint32
			}{
				{abi.ioctl, 0, unix.TIOCSTI, eperm},
				{abi.ioctl, 0, unix.TIOCSTI | high, eperm},
				{abi.ioctl, 0, unix.TIOCLINUX, eperm},
				{abi.ioctl, 0, unix.TIOCLINUX | high, eperm},
				{abi.ioctl, unix.TIOCSTI, unix.TIOCGWINSZ, allowed},
				{abi.ioctl, 0, unix.TIOCSTI * high, allowed},
				{abi.socket, unix.AF_VSOCK, 1, eperm},
				{abi.socket, unix.AF_VSOCK | high, 1, eperm},
				{abi.socket, unix.AF_INET, unix.AF_VSOCK, allowed},
			} {
				if got := run(abi.arch, c.number, c.first, c.second); got != c.want {
					t.Errorf("%#v: got %#x", c, got)
				}
			}
		})
	}
}

func TestNestingIsRefusedOnEveryABI(t *testing.T) {
	const enospc, clone3 = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSPC), 435
	for name, calls := range map[string][]uint32{"x86-64": {56, 272}, "i386": {120, 310}, "aarch64": {220, 97}, "arm": {120, 337}} {
		abi := expected[name]
		run := machine(t, abi.goarch, nestingRules)
		for _, call := range calls {
			if run(abi.arch, call, unix.CLONE_NEWUSER|unix.CLONE_NEWNS) != enospc || run(abi.arch, call, ^uint64(unix.CLONE_NEWNS)) != allowed {
				t.Errorf("%s: call %d should be refused only with CLONE_NEWNS", name, call)
			}
		}
		if run(abi.arch, clone3) != enosys {
			t.Errorf("%s: clone3 is not refused", name)
		}
	}
}

// A filter of any size either decides correctly or is refused.
func TestLongJumpIsAnError(t *testing.T) {
	long := rule{call: sysIoctl, errno: unix.EPERM}
	for value := range uint32(200) {
		long.values = append(long.values, value)
		if _, err := compile(abisOf("amd64"), []rule{long}); err != nil {
			if !errors.Is(err, unix.E2BIG) || value < 120 {
				t.Fatalf("%d values: %v", len(long.values), err)
			}
			return
		}
		run := machine(t, "amd64", []rule{long})
		for _, abi := range []abi{x8664, i386} {
			if run(abi.arch, abi.numbers[sysIoctl], uint64(value)) != eperm || run(abi.arch, 0) != allowed {
				t.Fatalf("%d values: a jump went astray", len(long.values))
			}
		}
	}
	t.Error("a jump over 400 instructions was accepted")
}

func TestFilterClosesSideDoors(t *testing.T) {
	run := machine(t, "amd64", defaultRules)
	for number := range uint32(1024) {
		if got := run(unix.AUDIT_ARCH_X86_64, 1<<30|number); got != enosys {
			t.Fatalf("x32 call %d: got %#x", number, got)
		}
	}
	const socketcall, create, connect = 102, 1, 3
	if run(unix.AUDIT_ARCH_I386, socketcall, create) != eperm || run(unix.AUDIT_ARCH_I386, socketcall, connect) != allowed {
		t.Error("socketcall should be refused only where it makes a socket")
	}
	if got := run(unix.AUDIT_ARCH_AARCH64, 0); got != unix.SECCOMP_RET_KILL_PROCESS {
		t.Errorf("an unknown ABI: got %#x", got)
	}
}
