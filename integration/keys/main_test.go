//go:build linux

// Package keys tests the options that let a box use the user's keys, against
// servers of the test's own on loopback.
package keys

import (
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// newUser has a repository with one commit, and the key ~/.ssh/id_ed25519.
func newUser(t *testing.T) *rig.World {
	t.Parallel()
	rig.Need(t, "git", "ssh", "ssh-agent", "/usr/sbin/sshd")
	w := rig.New(t)
	w.Write("~/.gitconfig", "[user]\nname = A\nemail = a@example.com\n[init]\ndefaultBranch = main\n")
	w.Sh(`git init -q; git commit -q --allow-empty -m first
		mkdir -m 700 ~/.ssh; ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/id_ed25519`).OK()
	return w
}

// useAgent moves the user's key into an agent.
func useAgent(w *rig.World) {
	socket := w.Root + "/agent"
	w.Daemon("ssh-agent", "-D", "-a", socket)
	w.Setenv("SSH_AUTH_SOCK", socket)
	rig.Eventually(w.T, "ssh-agent", func() bool { return w.Sh("ssh-add").Status == 0 })
	w.Sh("rm ~/.ssh/id_ed25519").OK()
}
