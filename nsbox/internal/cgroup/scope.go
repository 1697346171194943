//go:build linux

package cgroup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"strconv"
	"syscall"
	"time"

	"github.com/nsbox/nsbox/mounts/hint"
)

// scopeWait bounds the wait for systemd.
const scopeWait = 25 * time.Second

// systemPath is where this package's helpers are. A box may be able to write to a
// folder on the caller's PATH.
var systemPath = [...]string{"/usr/bin", "/bin", "/run/current-system/sw/bin"}

// newScope has systemd move the processes to a new cgroup that is ours to divide, and
// returns its folder. From a login session nobody else may move them. With Delegate,
// systemd also lets the scope live on when the kernel kills one of its processes.
func (h host) newScope(ctx context.Context, unit string, keeper, init int) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, scopeWait)
	defer cancel()
	uid := strconv.Itoa(os.Geteuid())
	bus, fix := "--user", "sudo loginctl enable-linger "+uid+" && sudo systemctl start user@"+uid+
		" # Debian and Ubuntu also need the package dbus-user-session"
	if uid == "0" {
		bus, fix = "--system", "systemctl start dbus"
	}
	pids := []string{strconv.Itoa(keeper), strconv.Itoa(init)}
	call := exec.CommandContext(ctx, busctl(), bus, "--quiet", "call",
		"org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager",
		"StartTransientUnit", "ssa(sv)a(sa(sv))", unit, "fail", "3",
		"PIDs", "au", "2", pids[0], pids[1],
		"Delegate", "b", "true",
		"CollectMode", "s", "inactive-or-failed",
		"0")
	call.Env = []string{"XDG_RUNTIME_DIR=/run/user/" + uid}
	call.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of the terminal's signals
	if output, err := call.CombinedOutput(); err != nil {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			return "", hint.Errorf("systemd did not answer in time (busctl %s)", bus).
				Hint("try again, or see what it does with: systemctl %s status", bus)
		}
		if line, _, _ := bytes.Cut(output, []byte("\n")); len(line) > 0 {
			err = errors.New(string(line))
		}
		return "", h.explain(fmt.Errorf("systemd gave no scope (busctl %s: %w)", bus, err), fix)
	}
	// The reply comes before the move.
	for {
		if dir := cgroupOf(pids[0]); path.Base(dir) == unit && cgroupOf(pids[1]) == dir {
			return dir, nil
		}
		select {
		case <-time.After(2 * time.Millisecond):
		case <-ctx.Done():
			return "", hint.Errorf("systemd did not move the box to its scope").Hint("see why with: journalctl %s -u %s", bus, unit)
		}
	}
}

func busctl() string {
	for _, dir := range systemPath {
		if _, err := os.Stat(dir + "/busctl"); err == nil {
			return dir + "/busctl"
		}
	}
	return systemPath[0] + "/busctl"
}
