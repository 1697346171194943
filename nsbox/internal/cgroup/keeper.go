//go:build linux

package cgroup

import (
	"io"
	"os/exec"
	"strings"
	"syscall"
)

// keeper is a shell that waits until the supervisor lets go of the group, or is
// killed. In a scope it keeps systemd from removing the counters before they are
// read. Elsewhere it removes the group.
type keeper struct {
	shell *exec.Cmd
	hold  io.Closer
}

// After a supervisor is killed, the box takes a moment to die.
const keeperScript = `read -r _
for try in 1 2 3 4 5 6 7 8 9 10; do
	[ -d "$1" ] || exit
	rmdir "$1/box" "$1" || sleep 1
done`

// startKeeper starts a keeper for the group at dir, which is empty for a scope.
func startKeeper(dir string) (*keeper, error) {
	shell := exec.Command("/bin/sh", "-c", keeperScript, "nsbox-keeper", dir) //nolint:noctx // it must outlive the caller
	shell.Dir, shell.Env = "/", []string{"PATH=" + strings.Join(systemPath[:], ":")}
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	hold, err := shell.StdinPipe()
	if err == nil {
		err = shell.Start()
	}
	if err != nil {
		return nil, err
	}
	return &keeper{shell, hold}, nil
}

func (k *keeper) pid() int { return k.shell.Process.Pid }

func (k *keeper) release() {
	k.hold.Close()
	_ = k.shell.Wait() // its status says nothing
}
