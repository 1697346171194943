//go:build linux

package boxinit

import (
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/runc"
	"github.com/nsbox/nsbox/nsbox/internal/spawn"
	"github.com/nsbox/nsbox/nsbox/internal/wire"
)

// Process is the supervisor's handle on an init.
type Process struct {
	Conn   *wire.Conn
	PID    int
	output int // what init printed
}

// Launch starts an init in new namespaces. It waits for a Build message.
func Launch(ownNetwork bool) (*Process, error) {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	defer unix.Close(ends[1])
	// Init must not hold the caller's pipes open, yet a crash should be explained.
	output, err := unix.MemfdCreate("nsbox-init output", unix.MFD_CLOEXEC)
	if err != nil {
		unix.Close(ends[0])
		return nil, os.NewSyscallError("memfd_create", err)
	}
	pid, _, err := spawn.Self(runc.CloneFlags(ownNetwork), func(s *spawn.Script) {
		s.NewGroup() // out of reach of the terminal's signals
		s.MapIDs(unix.Geteuid(), unix.Getegid())
		s.KeepCapabilities(unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_RAW, unix.CAP_SETPCAP, unix.CAP_SYS_RESOURCE, unix.CAP_SYS_PTRACE)
	}, []int{output, output, output, ends[1]}, []string{Name}, environment())
	if err == nil {
		err = unix.SetNonblock(ends[0], true)
	}
	if err != nil {
		unix.Close(ends[0])
		unix.Close(output)
		return nil, err
	}
	return &Process{Conn: wire.NewConn(ends[0]), PID: pid, output: output}, nil
}

// environment has what the loader of a cgo executable needs, and nothing secret.
func environment() []string {
	// Three goroutines block in system calls. With fewer processors, the
	// next to wake would wait for the runtime's monitor.
	env := []string{"GOMAXPROCS=4"}
	if path, ok := os.LookupEnv("LD_LIBRARY_PATH"); ok {
		env = append(env, "LD_LIBRARY_PATH="+path)
	}
	return env
}

// Wait reaps init, which takes as long as the kernel needs for the namespaces. It
// returns the start of what init printed.
func (p *Process) Wait() (output string) {
	spawn.Reap(p.PID)
	p.Conn.Close()
	file := os.NewFile(uintptr(p.output), "init's output")
	defer file.Close()
	text, _ := io.ReadAll(io.NewSectionReader(file, 0, 512)) // it only adds detail
	first, _, _ := strings.Cut(string(text), "\n")
	return first
}
