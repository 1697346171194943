package explain

import (
	_ "embed"
	"errors"
	"os"
	"strings"
	"syscall"

	"github.com/moby/sys/mountinfo"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/words"
)

//go:embed apparmor.profile
var appArmorProfile string

// diagnose names what on this host keeps a box from being built.
func diagnose(err error) error {
	_, ok := errors.AsType[*nsbox.Error](err)
	switch {
	case !ok || errors.Is(err, nsbox.ErrTimeout):
		return err
	case errors.Is(err, nsbox.ErrNamespaces):
		cause, fix := namespaceProblem(err)
		return hint.Reword(err, cause).Hint("%s", fix)
	case errors.Is(err, mounts.ErrProc) && errors.Is(err, syscall.EPERM):
		return hint.Reword(err, "the box cannot have a /proc of its own, because parts of this one are masked, as in a container"+maskedParts()).
			Hint("start the container with --security-opt systempaths=unconfined (Podman: unmask=ALL), or add --host-proc, " +
				"which shows the box the processes outside it and their command lines")
	}
	return hint.Message{Cause: err, Fix: "add --dry-run to see each mount with its origin, or check this host with: nsbox doctor"}
}

func sysctl(name string) string {
	value, _ := os.ReadFile("/proc/sys/" + name) // not every kernel has each
	return strings.TrimSpace(string(value))
}

func namespaceProblem(err error) (cause, fix string) {
	status, _ := os.ReadFile("/proc/self/status")
	switch {
	case sysctl("user/max_user_namespaces") == "0":
		return "user namespaces are disabled: user.max_user_namespaces is 0", "sudo sysctl -w user.max_user_namespaces=15000"
	case sysctl("kernel/unprivileged_userns_clone") == "0":
		return "user namespaces are disabled: kernel.unprivileged_userns_clone is 0", "sudo sysctl -w kernel.unprivileged_userns_clone=1"
	case errors.Is(err, syscall.ENOSPC):
		return "the limit on user namespaces, or on others, is reached or is 0 in an enclosing sandbox",
			"see the limits with: sysctl -a -r 'user.max_.*_namespaces'"
	case sysctl("kernel/apparmor_restrict_unprivileged_userns") == "1":
		return "AppArmor keeps this program from using user namespaces: kernel.apparmor_restrict_unprivileged_userns is 1", appArmorHint()
	case strings.Contains(string(status), "\nSeccomp:\t2"):
		return "a container or sandbox around nsbox forbids user namespaces (" + err.Error() + ")",
			"start the container with --security-opt seccomp=unconfined --security-opt apparmor=unconfined; root in a box cannot start another"
	}
	return "user namespaces are not available (" + err.Error() + ")",
		"run nsbox outside any chroot or container, on a kernel with CONFIG_USER_NS"
}

func appArmorHint() string {
	binary, _ := os.Executable()
	// AppArmor reads these as patterns, variables or the end of the path.
	binary = strings.NewReplacer(`\`, `\\`, `"`, `\"`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`, `{`, `\{`, `}`, `\}`, `^`, `\^`, "\n", `\012`).Replace(binary)
	return "allow it with this profile:\nsudo tee /etc/apparmor.d/nsbox >/dev/null <<'EOF'\n" +
		strings.ReplaceAll(appArmorProfile, "@BINARY@", binary) + "EOF\nsudo apparmor_parser -r /etc/apparmor.d/nsbox"
}

func maskedParts() string {
	var parts []string
	found, _ := mountinfo.GetMounts(mountinfo.PrefixFilter("/proc")) // the message stands without them
	for _, m := range found {
		if m.Mountpoint != "/proc" {
			parts = append(parts, m.Mountpoint)
		}
	}
	if len(parts) == 0 {
		return ""
	}
	return " (" + words.Some(parts) + ")"
}
