//go:build linux

package rig

import (
	"fmt"
	"net"
	"sync/atomic"
)

var sshPorts atomic.Int32

// StartSSHD starts a server that the user knows, and that lets their key in. It returns the port.
func (w *World) StartSSHD() string {
	port := fmt.Sprint(2200 + sshPorts.Add(1))
	dir := w.Mkdir(w.Root + "/sshd" + port)
	w.Sh(fmt.Sprintf(`cd %s; ssh-keygen -q -t ed25519 -N '' -f key; cp ~/.ssh/id_ed25519.pub allowed
		echo "[127.0.0.1]:%s $(cat key.pub)" >>~/.ssh/known_hosts; ssh-keygen -H -f ~/.ssh/known_hosts`, dir, port)).OK()
	w.Daemon("/usr/sbin/sshd", "-D", "-f", w.Write(dir+"/config", fmt.Sprintf(
		"ListenAddress 127.0.0.1:%s\nHostKey %s/key\nAuthorizedKeysFile %[2]s/allowed\nStrictModes no\nPidFile none\nPasswordAuthentication no\nKbdInteractiveAuthentication no\n", port, dir)+
		"KexAlgorithms curve25519-sha256\n")) // the default, post-quantum one is slow
	Eventually(w.T, "sshd", func() bool {
		conn, err := net.Dial("tcp", "127.0.0.1:"+port)
		return err == nil && conn.Close() == nil
	})
	return port
}
