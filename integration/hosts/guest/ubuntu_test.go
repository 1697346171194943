//go:build linux && hosts

package guest

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// Ubuntu's kernel moves an unconfined process that enters a new user namespace to the profile
// unprivileged_userns. Debian's does not, so here a tracer makes the process move itself.

// tracerRole as the test binary's first argument makes it that tracer.
const tracerRole = "as-ubuntu"

// ubuntuSysctls returns a folder to put over /proc/sys/kernel.
func ubuntuSysctls(w *rig.World) string {
	for _, name := range []string{"cap_last_cap", "osrelease", "overflowuid", "overflowgid"} {
		w.Write(w.Root+"/kernel/"+name, w.Read("/proc/sys/kernel/"+name))
	}
	w.Write(w.Root+"/kernel/apparmor_restrict_unprivileged_userns", "1\n")
	return w.Root + "/kernel"
}

// asOnUbuntu is w.Sh under the imitation of Ubuntu's restriction.
func asOnUbuntu(w *rig.World, script string) rig.Result {
	w.T.Helper()
	self, err := os.Executable()
	rig.Check(w.T, err)
	// The kernel gives a box its /proc only if an uncovered one is mounted somewhere.
	cmd := w.Command("unshare", "--mount", "sh", "-ec", `mount -t proc proc /mnt; mount --bind "$0" /proc/sys/kernel; exec "$@"`,
		ubuntuSysctls(w), self, tracerRole, "setpriv", "--reuid", w.User, "--regid", w.User, "--clear-groups", "bash", "-ec", script)
	cmd.SysProcAttr.Credential = nil
	return w.Run(cmd)
}

// trace runs a command, follows its threads and children up to their first user namespace, and returns its status.
func trace(args []string) int {
	runtime.LockOSThread()
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{Ptrace: true}
	must(cmd.Start())
	ours, err := os.Readlink("/proc/self/ns/user")
	must(err)
	for seen := map[int]bool{}; ; {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, unix.WALL, nil)
		must(err)
		if !status.Stopped() {
			if pid == cmd.Process.Pid {
				return status.ExitStatus()
			}
			continue
		}
		signal := status.StopSignal()
		if !seen[pid] || signal == unix.SIGTRAP {
			signal = 0 // the stop is the tracer's own doing
		}
		// A thread may be killed at any time, so these calls may fail.
		if theirs, err := os.Readlink(fmt.Sprint("/proc/", pid, "/ns/user")); err == nil && theirs != ours && !seen[pid] {
			restrict(pid)
			must(unix.PtraceDetach(pid))
			continue
		}
		seen[pid] = true
		_ = unix.PtraceSetOptions(pid, unix.PTRACE_O_TRACECLONE|unix.PTRACE_O_TRACEFORK|unix.PTRACE_O_TRACEVFORK)
		_ = unix.PtraceCont(pid, int(signal))
	}
}

// restrict has a child that is stopped just after its clone change its profile, unless it has one.
func restrict(pid int) {
	const path, request = "/proc/self/attr/apparmor/current\x00", "changeprofile unprivileged_userns"
	label, err := os.ReadFile(fmt.Sprint("/proc/", pid, "/attr/apparmor/current"))
	must(err)
	if strings.TrimSpace(string(label)) != "unconfined" {
		return
	}
	var saved unix.PtraceRegs
	must(unix.PtraceGetRegs(pid, &saved))
	call := func(number, a, b, c uint64) uint64 {
		regs := saved
		regs.Rip -= 2 // back to the instruction that made the clone
		regs.Rax, regs.Rdi, regs.Rsi, regs.Rdx = number, a, b, c
		must(unix.PtraceSetRegs(pid, &regs))
		for range 2 { // into the call, and out of it
			must(unix.PtraceSyscall(pid, 0))
			_, err := unix.Wait4(pid, nil, unix.WALL, nil)
			must(err)
		}
		must(unix.PtraceGetRegs(pid, &regs))
		if result := int64(regs.Rax); result < 0 {
			must(unix.Errno(-result))
		}
		return regs.Rax
	}
	text := call(unix.SYS_BRK, 0, 0, 0) // Go does not use this memory
	call(unix.SYS_BRK, text+4096, 0, 0)
	_, err = unix.PtracePokeData(pid, uintptr(text), []byte(path+request))
	must(err)
	fd := call(unix.SYS_OPEN, text, unix.O_WRONLY, 0)
	call(unix.SYS_WRITE, fd, text+uint64(len(path)), uint64(len(request)))
	call(unix.SYS_CLOSE, fd, 0, 0)
	must(unix.PtraceSetRegs(pid, &saved))
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
