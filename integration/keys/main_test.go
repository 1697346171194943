//go:build linux

// Package keys tests the options that let a box use the user's keys, against
// servers of the test's own on loopback.
package keys

import (
	"fmt"
	"net"
	"sync/atomic"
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

var ports atomic.Int32

// startSSHD starts a server that the user knows, and that lets their key in. It returns the port.
func startSSHD(w *rig.World) string {
	port := fmt.Sprint(2200 + ports.Add(1))
	dir := w.Mkdir(w.Root + "/sshd" + port)
	w.Sh(fmt.Sprintf(`cd %s; ssh-keygen -q -t ed25519 -N '' -f key; cp ~/.ssh/id_ed25519.pub allowed
		echo "[127.0.0.1]:%s $(cat key.pub)" >>~/.ssh/known_hosts; ssh-keygen -H -f ~/.ssh/known_hosts`, dir, port)).OK()
	w.Daemon("/usr/sbin/sshd", "-D", "-f", w.Write(dir+"/config", fmt.Sprintf(
		"ListenAddress 127.0.0.1:%s\nHostKey %s/key\nAuthorizedKeysFile %[2]s/allowed\nStrictModes no\nPidFile none\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n", port, dir)))
	rig.Eventually(w.T, "sshd", func() bool {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		return err == nil && conn.Close() == nil
	})
	return port
}

// useAgent moves the user's key into an agent.
func useAgent(w *rig.World) {
	socket := w.Root + "/agent"
	w.Daemon("ssh-agent", "-D", "-a", socket)
	w.Setenv("SSH_AUTH_SOCK", socket)
	rig.Eventually(w.T, "ssh-agent", func() bool { return w.Sh("ssh-add").Status == 0 })
	w.Sh("rm ~/.ssh/id_ed25519").OK()
}
