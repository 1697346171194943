//go:build linux

package git

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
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
	for name, swap := range map[string]string{
		".git":     `cp -r .git c; monitor c/config; hook c; ` + rename + ` .git old; mv -T c .git`,
		"and back": rename + ` .git old; ` + rename + ` old .git; monitor .git/config || true`,
	} {
		for _, mode := range []string{"rw", "guard", "ro"} {
			t.Run(name+"/"+mode, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t, `repo .; hook .git 'echo my hook ran'; git config alias.mine '!echo my alias ran'`, ".")
				r := w.box(swap, "--nested", "--git", mode, "--ro", self, "--timeout", "1m").OK()
				if name == ".git" && mode != "rw" {
					r.Says(`.git" was moved to`, `".git/config"`, `".git/hooks/pre-commit"`).Omits(`"old/`)
					if w.runsPlant() {
						t.Fatalf("the plant in the new .git ran, after %v", r)
					}
					_, advice, _ := strings.Cut(r.Stderr, "before the next start: ")
					advice, _, _ = strings.Cut(advice, "\n")
					w.host("rm -rf .git; " + advice).OK()
				} else {
					r.Omits("was moved")
				}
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
