//go:build linux

package spawn

import (
	"math"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// atCWD is AT_FDCWD as an argument.
const atCWD = ^uintptr(-unix.AT_FDCWD - 1)

// Files makes fds[i] the child's descriptor i, and closes all others.
func (s *Script) Files(fds []int) {
	const step = "pass descriptors"
	fds = slices.Clone(fds)
	spare := max(slices.Max(fds), len(fds)) + 1
	for i, fd := range fds {
		if fd <= i { // it would be overwritten before its turn, or stay close-on-exec
			s.Call(step, unix.SYS_DUP3, uintptr(fd), uintptr(spare))
			fds[i] = spare
			spare++
		}
	}
	for i, fd := range fds {
		s.Call(step, unix.SYS_DUP3, uintptr(fd), uintptr(i))
	}
	s.Call("close descriptors", unix.SYS_CLOSE_RANGE, uintptr(len(fds)), math.MaxUint32)
}

// WriteFile writes data to an existing file. The descriptor closes at exec.
func (s *Script) WriteFile(step, path, data string) {
	open := s.Call(step, unix.SYS_OPENAT, atCWD, s.String(path), unix.O_WRONLY|unix.O_CLOEXEC)
	s.Pass(open, s.Call(step, unix.SYS_WRITE, 0, s.String(data), uintptr(len(data))), 0)
}

// MapIDs makes the caller uid and gid in the child's new user namespace.
func (s *Script) MapIDs(uid, gid int) {
	line := func(inside, outside int) string { return strconv.Itoa(inside) + " " + strconv.Itoa(outside) + " 1" }
	s.WriteFile(stepUIDMap, "/proc/self/uid_map", line(uid, unix.Geteuid()))
	s.WriteFile(stepSetgroups, "/proc/self/setgroups", "deny")
	s.WriteFile(stepGIDMap, "/proc/self/gid_map", line(gid, unix.Getegid()))
}

// KeepCapabilities carries caps, and no others, across the exec of a child that
// is not root. It is the ambient set that survives.
func (s *Script) KeepCapabilities(caps ...uintptr) {
	const step = "keep capabilities"
	var sets [2]unix.CapUserData
	for _, c := range caps {
		set := &sets[c/32]
		set.Permitted |= 1 << (c % 32)
		set.Effective, set.Inheritable = set.Permitted, set.Permitted
	}
	s.Call(step, unix.SYS_CAPSET, Ref(s, &unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}), Ref(s, &sets))
	for _, c := range caps {
		s.Call(step, unix.SYS_PRCTL, unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_RAISE, c)
	}
}

// NewGroup puts the child in a process group of its own.
func (s *Script) NewGroup() { s.Call("setpgid", unix.SYS_SETPGID) }

// NewSession puts the child in a session of its own, without a terminal.
func (s *Script) NewSession() { s.Call("setsid", unix.SYS_SETSID) }

// TakeTerminal makes the child's group the foreground of the terminal at fd.
func (s *Script) TakeTerminal(fd int) {
	pid := new(uintptr) // little-endian, so also a pid_t
	s.Calls[s.Call("getpid", unix.SYS_GETPID)].Result = pid
	s.Call("take the terminal", unix.SYS_IOCTL, uintptr(fd), unix.TIOCSPGRP, Ref(s, pid))
}

// Limit sets a resource limit.
func (s *Script) Limit(resource int, limit unix.Rlimit) {
	s.Call("set a resource limit", unix.SYS_PRLIMIT64, 0, uintptr(resource), Ref(s, &limit))
}

// Chdir changes the child's folder.
func (s *Script) Chdir(dir string) { s.Call(StepChdir, unix.SYS_CHDIR, s.String(dir)) }

// ResetRuntimeState takes back the changes that the Go runtime made to this process
// and that a program would inherit. It unblocks signals, so it must come after the
// steps on the terminal.
func (s *Script) ResetRuntimeState() {
	s.restoreFileLimit()
	s.resetSignals()
}

// Exec replaces the child with a program.
func (s *Script) Exec(path string, args, env []string) {
	s.Call(StepExec, unix.SYS_EXECVE, s.String(path), s.Strings(args), s.Strings(env))
}
