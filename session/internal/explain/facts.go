package explain

import (
	"os"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"
	"golang.org/x/sys/unix"
)

// A runtime is a program that starts containers.
type runtime string

const (
	docker runtime = "Docker"
	podman runtime = "Podman"
)

// facts are all that the diagnosis of a failed start knows of the host.
type facts struct {
	maxUserNamespaces string // the sysctl; empty where the kernel has none
	unprivilegedClone string // Debian's sysctl
	restricted        bool   // Ubuntu's sysctl is on. A container sees its host's.

	label    string   // AppArmor's, such as "docker-default (enforce)"; empty without AppArmor
	filtered bool     // a seccomp filter is on this process
	weakRoot bool     // root lacks CAP_SETFCAP, so the kernel does not let it map itself into a user namespace
	sysAdmin bool     // CAP_SYS_ADMIN is in the bounding set, as after --cap-add SYS_ADMIN
	masked   []string // the mounts that cover parts of /proc
	runtime  runtime  // empty outside a container, and in one that has no marker file
	binary   string

	inUserNamespace bool // the process is not in the initial user namespace, which maps every ID
}

// readFacts treats a file that cannot be read as absent, since not every kernel has each of them.
func readFacts() facts {
	read := func(path string) string {
		content, _ := os.ReadFile(path)
		return strings.TrimSpace(string(content))
	}
	f := facts{
		maxUserNamespaces: read("/proc/sys/user/max_user_namespaces"),
		unprivilegedClone: read("/proc/sys/kernel/unprivileged_userns_clone"),
		restricted:        read("/proc/sys/kernel/apparmor_restrict_unprivileged_userns") == "1",
		label:             read("/proc/self/attr/apparmor/current"),
		filtered:          strings.Contains(read("/proc/self/status"), "\nSeccomp:\t2"),
		weakRoot:          os.Geteuid() == 0 && lacksSetfcap(),
		inUserNamespace:   !strings.HasSuffix(read("/proc/self/uid_map"), " 4294967295"),
		masked:            maskedParts(),
	}
	bounded, _ := unix.PrctlRetInt(unix.PR_CAPBSET_READ, unix.CAP_SYS_ADMIN, 0, 0, 0)
	f.sysAdmin = bounded == 1
	if _, err := os.Stat("/run/.containerenv"); err == nil {
		f.runtime = podman
	} else if _, err := os.Stat("/.dockerenv"); err == nil {
		f.runtime = docker
	}
	f.binary, _ = os.Executable()
	return f
}

func lacksSetfcap() bool {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return err == nil && sets[0].Effective&(1<<unix.CAP_SETFCAP) == 0
}

// maskedParts returns the mounts that cover parts of /proc. With any of them, the kernel refuses to mount a new /proc.
func maskedParts() (parts []string) {
	// The kernel does not mind mounts on the folders that it keeps empty for them.
	harmless := []string{"/proc", "/proc/sys/fs/binfmt_misc", "/proc/fs/nfsd", "/proc/xen"}
	found, _ := mountinfo.GetMounts(mountinfo.PrefixFilter("/proc"))
	for _, m := range found {
		if !slices.Contains(harmless, m.Mountpoint) {
			parts = append(parts, m.Mountpoint)
		}
	}
	return parts
}
