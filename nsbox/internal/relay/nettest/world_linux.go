// Package nettest gives a test a world of its own: a network namespace that
// has only loopback, with names and addresses for the test's servers.
package nettest

import (
	"net/netip"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/loopback"
	"github.com/nsbox/nsbox/nsbox/internal/relay/netlink"
)

// The addresses on the world's loopback. No packet leaves it.
const (
	Public   = "11.0.0.1"
	Private  = "10.0.0.1"
	Private6 = "fd00::1"
)

// Unreachable is a public address to which the world has no route.
const Unreachable = "11.0.0.2"

// Every site shares one address, as behind a CDN.
const hosts = "127.0.0.1 localhost loop.wild.test\n" +
	Public + " allowed.test other.test a.wild.test b.wild.test api.test\n" +
	Private + " inner.test inner.wild.test proxy.test\n" +
	Unreachable + " far.test\n"

const (
	worldVariable = "NSBOX_TEST_WORLD"
	userID        = 1000
)

// Enter runs the calling test again, in a new world, with a cleared environment.
// It returns true there; where it returns false, the caller must return.
func Enter(t testing.TB) bool {
	t.Helper()
	if os.Getenv(worldVariable) == "" {
		rerun(t)
		return false
	}
	furnish(t)
	return true
}

func rerun(t testing.TB) {
	t.Helper()
	uid, gid := os.Getuid(), os.Getgid()
	if uid == 0 {
		uid, gid = 65534, 65534
	}
	home, err := os.MkdirTemp("", "nsbox-world")
	Must(t, err)
	t.Cleanup(func() { Must(t, os.RemoveAll(home)) })
	Must(t, os.Chown(home, uid, gid))

	cmd := exec.Command("/proc/self/exe", "-test.v", "-test.timeout=2m", "-test.run=^"+t.Name()+"$")
	cmd.Dir = home
	cmd.Env = []string{worldVariable + "=1", "HOME=" + home, "TMPDIR=" + home}
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:                 unix.CLONE_NEWUSER | unix.CLONE_NEWNET | unix.CLONE_NEWNS,
		UidMappings:                []syscall.SysProcIDMap{{ContainerID: userID, HostID: uid, Size: 1}},
		GidMappings:                []syscall.SysProcIDMap{{ContainerID: userID, HostID: gid, Size: 1}},
		GidMappingsEnableSetgroups: os.Getuid() == 0,
		Credential:                 &syscall.Credential{Uid: userID, Gid: userID},
		AmbientCaps:                []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_NET_ADMIN, unix.CAP_NET_RAW, unix.CAP_NET_BIND_SERVICE},
	}
	output, err := cmd.CombinedOutput()
	switch text := string(output); {
	case err != nil:
		t.Fatalf("%v\n%s", err, text)
	case !strings.Contains(text, "--- PASS: "+t.Name()):
		t.Fatalf("the test did not run:\n%s", text)
	default:
		t.Log(text)
	}
}

func furnish(t testing.TB) {
	Must(t, loopback.Up())
	route, err := netlink.Open(unix.Socket, unix.NETLINK_ROUTE)
	Must(t, err)
	defer route.Close()
	for _, prefix := range []string{Public + "/32", Private + "/32", Private6 + "/128"} {
		Must(t, route.AddAddress(netip.MustParsePrefix(prefix)))
	}
	for name, data := range map[string]string{"hosts": hosts, "resolv.conf": "nameserver 127.0.0.1\n", "nsswitch.conf": "hosts: files dns\n"} {
		Must(t, os.WriteFile(name, []byte(data), 0o644))
		Must(t, unix.Mount(name, "/etc/"+name, "", unix.MS_BIND, ""))
	}
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
