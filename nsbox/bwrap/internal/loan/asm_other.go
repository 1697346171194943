//go:build linux && !amd64 && !arm64

package loan

import "syscall"

func lend(l *loan) { l.errno = uintptr(syscall.ENOSYS) }

func handBack(*loan) {}
