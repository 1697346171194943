//go:build linux && packaging

package packaging

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

const activeProfile = "/etc/apparmor.d/usr.bin.nsbox"

// A manager is the commands that install or upgrade a package, and remove it.
type manager struct{ install, remove string }

func eachManager(t *testing.T, test func(t *testing.T, root *rig.World, m manager)) {
	rig.Need(t, "dpkg", "rpm")
	for name, m := range map[string]manager{
		"deb": {"dpkg --no-triggers --install " + debPackage(t), "dpkg --no-triggers --remove nsbox"},
		// Debian's rpm has no record of /bin/sh.
		"rpm": {"rpm --upgrade --replacepkgs --nodeps " + rpmPackage(t), "rpm --erase nsbox"},
	} {
		t.Run(name, func(t *testing.T) { test(t, scratchSystem(t), m) })
	}
}

// scratchSystem returns root on a host whose system folders forget every write when the test ends.
func scratchSystem(t *testing.T) *rig.World {
	t.Helper()
	root := rig.NewRoot(t)
	root.AddPath("/usr/sbin")
	layers := root.Mkdir("~/layers")
	rig.Check(t, unix.Mount("tmpfs", layers, "tmpfs", 0, "mode=755"))
	t.Cleanup(func() { rig.Check(t, unix.Unmount(layers, unix.MNT_DETACH)) })
	for _, dir := range []string{"/usr", "/var"} {
		layer := func(name string) string { return root.Mkdir(filepath.Join(layers, dir, name)) }
		options := fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", dir, layer("upper"), layer("work"))
		rig.Check(t, unix.Mount("overlay", layer("merged"), "overlay", 0, options))
		rig.Cover(t, layer("merged"), dir)
	}
	rig.CopyEtc(t)
	root.Mkdir("/etc/apparmor.d")
	rig.Replace(t, "/run")        // a package manager must not reach the real host's services
	rig.Replace(t, "/sys/kernel") // nor a profile its kernel
	return root
}

func TestPackages(t *testing.T) {
	eachManager(t, func(t *testing.T, root *rig.World, m manager) {
		root.Sh(m.install).OK()
		checkInstall(rig.New(t), "/usr")
		root.Sh(m.remove).OK()
		root.Sh("find /usr/bin /usr/share /etc -name '*nsbox*' -o -name sandbox-claude -o -name cursor-agent-sandboxed").Prints("")
	})
}

// The parser is a stand-in, so that both outcomes show on any host.
func TestProfileIsActiveOnlyWhereAppArmorCanLoadIt(t *testing.T) {
	eachManager(t, func(t *testing.T, root *rig.World, m manager) {
		root.Mkdir("/sys/kernel/security/apparmor")
		root.Write("/usr/sbin/apparmor_parser", "#!/bin/sh\nexit 1\n")
		root.Sh(m.install).OK()
		if root.Exists(activeProfile) {
			t.Fatal("a profile that the parser refuses was made active")
		}

		root.Write("/usr/sbin/apparmor_parser", "#!/bin/sh\necho \"$@\" >>/run/parser-calls\n")
		for range 2 { // an upgrade also runs the old package's removal script
			root.Sh(m.install).OK()
			if profile := root.Read(activeProfile); !strings.Contains(profile, "/usr/bin/nsbox") || !strings.Contains(profile, "userns") {
				t.Fatalf("the active profile is:\n%s", profile)
			}
		}
		root.Sh("cat /run/parser-calls").Says("--replace " + activeProfile)

		root.Sh(m.remove).OK()
		if root.Exists(activeProfile) {
			t.Error("the profile outlived the package")
		}
	})
}
