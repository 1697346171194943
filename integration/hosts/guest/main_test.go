//go:build linux && hosts

// Package guest holds the tests that need a whole machine. They run as root in the
// guest of package hosts, where they may change anything, and nowhere else.
package guest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestMain(m *testing.M) {
	if cmdline, _ := os.ReadFile("/proc/cmdline"); !slices.Contains(strings.Fields(string(cmdline)), "nsbox.guest") {
		fmt.Println("these tests change the machine, so they only run in the guest of make test-hosts")
		return
	}
	if len(os.Args) > 1 && os.Args[1] == tracerRole {
		os.Exit(trace(os.Args[2:]))
	}
	os.Exit(m.Run())
}

// newDev is the guest's ordinary user, who has sudo, with a new home and project.
// The World's own commands run in the cgroup of the tests, which is root's.
func newDev(t *testing.T) *rig.World { return rig.Existing(t, 1000, "dev") }

// newRoot is root, with a new home and project.
func newRoot(t *testing.T) *rig.World { return rig.Existing(t, 0, "root") }

// fromSSH is w.Sh in a login session of dev's.
func fromSSH(w *rig.World, script string) rig.Result {
	w.T.Helper()
	ssh := w.Command("ssh", "-o", "BatchMode=yes", "-o", "KexAlgorithms=curve25519-sha256", w.User+"@127.0.0.1", scriptFile(w, script))
	ssh.SysProcAttr.Credential = nil // the key is root's
	return w.Run(ssh)
}

// fromManager is w.Sh in a service of dev's user manager, which is where a desktop's terminal runs.
func fromManager(w *rig.World, script string) rig.Result {
	w.T.Helper()
	run := w.Command("systemd-run", "--user", "--quiet", "--pipe", "--wait", "--collect", scriptFile(w, script))
	run.Env = append(run.Env, fmt.Sprint("XDG_RUNTIME_DIR=/run/user/", w.UID))
	return w.Run(run)
}

// scriptFile returns a program that runs script in w's folder, with w's variables over those that it is given.
func scriptFile(w *rig.World, script string) string {
	w.T.Helper()
	text := "#!/bin/bash -e\ncd " + quote(w.Dir) + "\n"
	for _, variable := range w.Env {
		text += "export " + quote(variable) + "\n"
	}
	dir, err := os.MkdirTemp(w.Root, "script")
	rig.Check(w.T, err)
	rig.Check(w.T, os.Chmod(dir, 0o755))
	return w.Write(filepath.Join(dir, "run"), text+script+"\n")
}

func quote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
