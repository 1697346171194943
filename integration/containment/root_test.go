//go:build linux

package containment

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// powerless is root as a plain sandbox has it: the owner, without capabilities.
const powerless = "setpriv --bounding-set=-all --inh-caps=-all "

func TestRootCannotWriteKernelSettings(t *testing.T) {
	w := newRoot(t)
	// This one belongs to the test's own network namespace.
	w.refuses("echo 64 >/proc/sys/net/ipv4/ip_default_ttl", "Read-only")
	const writable = "test -w /proc/sys/kernel/core_pattern"
	w.outside(powerless + writable).OK()
	w.inside(writable).Exits(1).Quiet()
	w.inside(`find /proc -path '/proc/[0-9]*' -prune -o -type f -writable -print 2>/dev/null || true`).Prints("")
	w.inside("unshare -Umpf --propagation=unchanged --keep-caps bash -c 'mkdir /tmp/p; mount -t proc proc /tmp/p'", "--nested").Fails("mount:")
}

func TestRootCannotChangeDevices(t *testing.T) {
	w := newRoot(t)
	dir := w.Mkdir("~/dev")
	rig.Check(t, unix.Mount("none", dir, "tmpfs", 0, ""))
	t.Cleanup(func() { rig.Check(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	w.outside("mknod -m 666 ~/dev/null c 1 3; mknod -m 666 ~/dev/zero c 1 5").OK()
	rig.Cover(t, dir+"/null", "/dev/null") // so that only the test's own node is at stake

	for _, script := range []string{"chmod 666 /dev/null", "chmod 666 /dev/stdin"} { // stdin is the null device
		w.inside(script).Fails("Read-only")
		w.outside(powerless + script).OK()
	}
	w.inside("echo >/dev/null").OK()
	w.refuses("mknod node c 1 3", "not permitted")
	w.refuses("head -c1 ~/dev/zero", "Permission denied", "--rw", dir)
}

func TestRootSeesNoSystemSecrets(t *testing.T) {
	w := newRoot(t)
	keys := []string{"shadow", "gshadow", "sudoers", "ssh/ssh_host_ed25519_key", "ssl/private/site.key", "pki/tls/private/site.key"}
	for _, name := range keys {
		w.Write("~/etc/"+name, secret)
	}
	w.Write("~/etc/ssl/certs/ca.pem", "public")
	w.Write("~/etc/ssh/ssh_config", "Include none # but not ssh_host_ed25519_key")
	rig.Cover(t, w.Path("~/etc"), "/etc")
	for _, name := range keys {
		w.refuses("cat /etc/"+name, "No such file")
	}
	w.inside("cat /etc/ssl/certs/ca.pem").Prints("public")
}
