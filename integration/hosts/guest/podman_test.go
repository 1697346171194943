//go:build linux && hosts

package guest

import (
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// inPodman runs a script in a container that has the guest's /usr, and nsbox.
func inPodman(w *rig.World, options, script string) rig.Result {
	w.T.Helper()
	root := w.Root + "/rootfs"
	if !w.Exists(root) {
		for _, dir := range []string{"etc", "root", "tmp", "work/app"} {
			w.Mkdir(root + "/" + dir)
		}
		for _, dir := range []string{"bin", "lib", "lib64", "sbin"} {
			w.Symlink("usr/"+dir, root+"/"+dir)
		}
		w.Write(root+"/etc/passwd", "root:x:0:0::/root:/bin/bash\nuser:x:1000:1000::/tmp/home:/bin/bash\n")
		w.Write(root+"/etc/group", "root:x:0:\nuser:x:1000:\n")
	}
	command := "podman run --rm --network none --workdir /work/app --volume /usr:/usr:ro --volume /testhost/bin:/usr/local/bin:ro " +
		options + " --rootfs " + root + " bash -ec " + quote(script)
	if w.UID == 0 {
		return w.Sh(command)
	}
	return fromSSH(w, command)
}

// optionsOf returns those that a refused start asks for.
func optionsOf(t *testing.T, refused rig.Result) string {
	t.Helper()
	options, _, _ := strings.Cut(after(t, refused.Exits(125), "start the container with: "), "\n")
	return options
}

func TestRootlessPodman(t *testing.T) {
	w := newDev(t)
	refused := inPodman(w, "", `
		nsbox run --host-proc echo shared
		nsbox run --host-proc --strict-exec --bin unshare unshare --user --mount true || echo not nested
		nsbox run true`)
	refused.Says("shared\n", "No space left", "not nested\n", "this Podman container", "--host-proc").Omits("seccomp", "apparmor")
	inPodman(w, optionsOf(t, refused), "nsbox run --strict-exec true; nsbox doctor").OK()
}

func TestRootfulPodman(t *testing.T) {
	w := newRoot(t)
	refused := inPodman(w, "", "nsbox run true").Says("the AppArmor profile containers-default").Omits("seccomp")
	inPodman(w, optionsOf(t, refused), "nsbox run echo ran").Prints("ran")
}

// Podman stands in for Docker here, with a filter that refuses user namespaces as Docker's does.
func TestFilteredContainerOnUbuntu(t *testing.T) {
	w := newRoot(t)
	filter := w.Write("seccomp.json", `{"defaultAction": "SCMP_ACT_ALLOW", "syscalls": [{"names": ["clone", "unshare"], "action": "SCMP_ACT_ERRNO",
		"args": [{"index": 0, "value": 268435456, "valueTwo": 268435456, "op": "SCMP_CMP_MASKED_EQ"}]}]}`)
	const weak = "--cap-drop ALL "
	refused := inPodman(w, weak+"--security-opt seccomp="+filter+" --volume "+ubuntuSysctls(w)+":/proc/sys/kernel", "nsbox run true")
	refused.Says("seccomp filter forbids user namespaces", "CAP_SETFCAP")
	w.Sh(after(t, refused, "is 1:\n")).OK()
	inPodman(w, weak+optionsOf(t, refused), "nsbox run cat /proc/self/attr/apparmor/current").OK().Says("nsbox-container")
}
