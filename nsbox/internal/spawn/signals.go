//go:build linux

package spawn

import (
	"os/signal"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Action is the kernel's struct sigaction.
type Action struct {
	handler, flags, restorer uintptr
	mask                     uint64
}

// The actions that need no handler.
var (
	Default = Action{}
	Ignore  = Action{handler: 1}
)

const (
	lastSignal = 64
	maskSize   = 8
)

// SetAction sets this process's action for sig behind the Go runtime's back,
// and returns the old one.
func SetAction(sig unix.Signal, action Action) (old Action) {
	// It fails only for SIGKILL and SIGSTOP, which have no action to set.
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig),
		uintptr(unsafe.Pointer(&action)), uintptr(unsafe.Pointer(&old)), maskSize, 0, 0)
	return old
}

// IgnoreSignals makes this process immune to all but SIGKILL and SIGSTOP, which
// the kernel keeps from a PID 1. Go's own handlers would exit on SIGTERM or a
// queued SIGSEGV. Children that call [Script.ResetRuntimeState] inherit none of this.
func IgnoreSignals() {
	for sig := unix.Signal(1); sig <= lastSignal; sig++ {
		// Ignoring SIGCHLD would discard exit statuses; Go preempts by SIGURG.
		if sig != unix.SIGCHLD && sig != unix.SIGURG {
			SetAction(sig, Ignore)
		}
	}
}

// resetSignals gives the child default actions and an empty mask. SIGHUP and SIGINT
// stay ignored if they were: Go's runtime forgets that of all others.
func (s *Script) resetSignals() {
	const step = "reset signals"
	byDefault, ignore := Ref(s, &Default), Ref(s, &Ignore)
	for sig := unix.Signal(1); sig <= lastSignal; sig++ {
		switch {
		case sig == unix.SIGKILL || sig == unix.SIGSTOP:
		case (sig == unix.SIGHUP || sig == unix.SIGINT) && signal.Ignored(sig):
			s.Call(step, unix.SYS_RT_SIGACTION, uintptr(sig), ignore, 0, maskSize)
		default:
			s.Call(step, unix.SYS_RT_SIGACTION, uintptr(sig), byDefault, 0, maskSize)
		}
	}
	s.Call(step, unix.SYS_RT_SIGPROCMASK, unix.SIG_SETMASK, Ref(s, new(uint64)), 0, maskSize)
}
