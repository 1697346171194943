//go:build linux

package confine

import (
	"cmp"
	"fmt"
	"math"
	"runtime"
	"slices"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// Offsets in struct seccomp_data. Both CPUs are little-endian, so the low half
// of an argument comes first.
const (
	offsetNumber = 0
	offsetArch   = 4
	offsetArgs   = 16
)

// FilterCalls sets no-new-privs and loads the default seccomp filter.
func FilterCalls() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	return load(defaultRules)
}

// ForbidNesting refuses new mount namespaces. It comes after [FilterCalls].
func ForbidNesting() error { return load(nestingRules) }

// FilterFlags are those with which a filter is loaded. Before Linux 5.16 a filter
// otherwise turns on CPU mitigations that slow builds.
const FilterFlags = unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW

// BlockingOutput returns a filter under which Node waits for room in a pipe that is its
// output. Without it, Node queues what does not fit, and drops that when it exits.
func BlockingOutput() (*unix.SockFprog, error) { return assemble(blockingOutputRules) }

func load(rules []rule) error {
	program, err := assemble(rules)
	if err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, FilterFlags, uintptr(unsafe.Pointer(program))); errno != 0 {
		return errno
	}
	return nil
}

func assemble(rules []rule) (*unix.SockFprog, error) {
	code, err := compile(abisOf(runtime.GOARCH), rules)
	if err != nil {
		return nil, err
	}
	raw, err := bpf.Assemble(code)
	if err != nil {
		return nil, err
	}
	// The two instruction types have one layout.
	return &unix.SockFprog{Len: uint16(len(raw)), Filter: (*unix.SockFilter)(unsafe.Pointer(&raw[0]))}, nil
}

// compile returns a filter that applies rules on each ABI, and kills a process
// that uses another.
func compile(abis []abi, rules []rule) ([]bpf.Instruction, error) {
	program := []bpf.Instruction{bpf.LoadAbsolute{Off: offsetArch, Size: 4}}
	for _, a := range abis {
		body := []bpf.Instruction{bpf.LoadAbsolute{Off: offsetNumber, Size: 4}}
		if a.limit != 0 {
			body = append(body, when(bpf.JumpGreaterOrEqual, a.limit, refuse(unix.ENOSYS))...)
		}
		present := slices.DeleteFunc(slices.Clone(rules), func(r rule) bool { return a.numbers[r.call] == 0 })
		slices.SortFunc(present, func(x, y rule) int { return cmp.Compare(a.numbers[x.call], a.numbers[y.call]) })
		body = append(body, a.search(present)...)
		// A jump's length is one byte. Every other jump lies within this one, so is shorter.
		if len(body) > math.MaxUint8 {
			return nil, fmt.Errorf("a jump over %d instructions is too long for a seccomp filter: %w", len(body), unix.E2BIG)
		}
		program = append(program, when(bpf.JumpEqual, a.arch, body...)...)
	}
	return append(program, bpf.RetConstant{Val: unix.SECCOMP_RET_KILL_PROCESS}), nil
}

// search finds the call among sorted rules by halving. The kernel runs a new
// filter once for every call number, so short paths make a start faster.
func (a abi) search(rules []rule) (code []bpf.Instruction) {
	if half := len(rules) / 2; half > 2 {
		return append(when(bpf.JumpLessThan, a.numbers[rules[half].call], a.search(rules[:half])...), a.search(rules[half:])...)
	}
	for _, r := range rules {
		code = append(code, when(bpf.JumpEqual, a.numbers[r.call], r.verdict()...)...)
	}
	return append(code, allow)
}

func (r rule) verdict() []bpf.Instruction {
	if r.values == nil && r.bits == 0 {
		return []bpf.Instruction{refuse(r.errno)}
	}
	var code []bpf.Instruction
	if r.onOutput {
		code = append(code, bpf.LoadAbsolute{Off: offsetArgs, Size: 4})
		code = slices.Concat(code, when(bpf.JumpEqual, 0, allow), when(bpf.JumpGreaterThan, 2, allow))
	}
	code = append(code, bpf.LoadAbsolute{Off: offsetArgs + 8*uint32(r.arg), Size: 4})
	for _, value := range r.values {
		code = append(code, when(bpf.JumpEqual, value, refuse(r.errno))...)
	}
	if r.bits != 0 {
		code = append(code, when(bpf.JumpBitsSet, r.bits, refuse(r.errno))...)
	}
	return append(code, allow)
}

// when runs body, which must end in a return, if the accumulator passes the test.
func when(test bpf.JumpTest, value uint32, body ...bpf.Instruction) []bpf.Instruction {
	return append([]bpf.Instruction{bpf.JumpIf{Cond: test, Val: value, SkipFalse: uint8(len(body))}}, body...)
}

var allow = bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}

func refuse(errno unix.Errno) bpf.Instruction {
	return bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(errno)}
}
