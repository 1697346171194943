//go:build linux

package git

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

const renameRole = "nested-rename"

// renameFromNestedNamespace renames a mount point within its folder. The kernel
// refuses that only in a mount namespace that has the mount.
func renameFromNestedNamespace(from, to string) error {
	if os.Getuid() != 0 {
		folder, err := os.Open(filepath.Dir(from))
		if err != nil {
			return err
		}
		cmd := exec.Command(os.Args[0], os.Args[1:]...)
		cmd.Stdin, cmd.Stderr = folder, os.Stderr
		cmd.SysProcAttr = &syscall.SysProcAttr{
			Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
			UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
			GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
		}
		return cmd.Run()
	}
	return errors.Join(unix.Mount("tmpfs", "/tmp", "tmpfs", 0, ""), unix.Chdir("/tmp"), unix.PivotRoot(".", "."),
		unix.Unmount(".", unix.MNT_DETACH), unix.Renameat(0, filepath.Base(from), 0, filepath.Base(to)))
}

func TestSwapFromNestedNamespace(t *testing.T) {
	t.Parallel()
	self := rig.Self(t)
	rename := self + " " + renameRole
	// Each plant is made aside and arrives by one rename, since the guard would
	// take away a half-made one and so fail the script.
	for name, c := range map[string]struct{ swap, planted string }{
		".git":  {`cp -r .git c; monitor c/config; hook c; ` + rename + ` .git old; mv -T c .git`, `grep -qs fsmonitor .git/config`},
		"hooks": {`hook c; ` + rename + ` .git/hooks .git/old; mv -T c/hooks .git/hooks`, `grep -qs mark .git/hooks/pre-commit`},
		// The guard leaves no sign of having seen .git away. The pause gives it the chance, and no check depends on it.
		"and back": {rename + ` .git old; sleep .3; ` + rename + ` old .git; monitor .git/config || true`, `grep -qs fsmonitor .git/config`},
	} {
		for _, mode := range []string{"rw", "guard", "ro"} {
			if name == "hooks" && mode == "ro" {
				continue // that folder is in a read-only mount
			}
			t.Run(name+"/"+mode, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t, `repo .; hook .git 'echo my hook ran'; git config alias.mine '!echo my alias ran'`, ".")
				script := c.swap
				if mode != "rw" { // the guard has to meet the swap while the box lives
					script += "; while " + c.planted + "; do sleep .02; done"
				}
				r := w.box(script, "--nested", "--git", mode, "--ro", self, "--timeout", "1m").OK()
				if ran := w.runsPlant(); ran != (mode == "rw") {
					t.Fatalf("the plant ran: %v, after %v", ran, r)
				}
				if mode != "rw" {
					w.host(`git mine; commit`).OK().Says("my alias ran", "my hook ran")
				}
			})
		}
	}
}
