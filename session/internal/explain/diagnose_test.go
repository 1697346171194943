package explain

import (
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/nsbox/nsbox/nsbox"
)

func TestProblem(t *testing.T) {
	spawning := func(step string, errno syscall.Errno) *nsbox.Error {
		return &nsbox.Error{Step: "create namespaces", Err: os.NewSyscallError(step, errno)}
	}
	var (
		clone  = spawning("clone", syscall.EPERM)
		idMap  = spawning("write uid_map", syscall.EPERM)
		mount  = &nsbox.Error{Step: "use the new namespaces", Err: syscall.EACCES}
		proc   = &nsbox.Error{Step: "mount proc at", Path: "/proc", Err: syscall.EPERM}
		masked = []string{"/proc/sys", "/proc/kcore"}
	)
	const (
		inDocker, inPodman = "docker-default (enforce)", "containers-default-0.62.2//&crun (mixed)"
		seccomp, apparmor  = "seccomp=unconfined ", "apparmor=unconfined "
		paths, unmask      = "systempaths=unconfined ", "unmask=ALL "
		ours, profile      = "apparmor=nsbox-container ", "sudo "
	)
	// The parts of a fix that cost the user something. A case lists all that it expects, in order.
	remedy := regexp.MustCompile(`--(?:security-opt|cap-add) (\S+)|add (--host-proc)|(sudo) apparmor_parser|sysctl -w (\S+)=`)
	for name, c := range map[string]struct {
		facts
		failed         *nsbox.Error
		says, remedies string
	}{
		"Docker":                          {facts{runtime: docker, filtered: true, label: inDocker, masked: masked}, clone, "this Docker container", seccomp + apparmor + paths},
		"Docker without AppArmor":         {facts{runtime: docker, filtered: true, masked: masked}, clone, "forbids user namespaces", seccomp + paths},
		"Docker without its filter":       {facts{runtime: docker, label: inDocker, masked: masked}, mount, "profile docker-default confines", apparmor + paths},
		"Docker with SYS_ADMIN":           {facts{runtime: docker, filtered: true, sysAdmin: true, label: inDocker, masked: masked}, mount, "refuses a call", seccomp + apparmor + paths},
		"Docker with a filter that fits":  {facts{runtime: docker, filtered: true, label: inDocker, masked: masked}, mount, "docker-default", apparmor + paths},
		"Docker with only its masks":      {facts{runtime: docker, label: "unconfined", masked: masked}, proc, "/proc/kcore", paths + "--host-proc "},
		"Docker with no capabilities":     {facts{runtime: docker, filtered: true, weakRoot: true, masked: masked}, clone, "CAP_SETFCAP", seccomp + "SETFCAP " + paths},
		"Docker on Ubuntu":                {facts{runtime: docker, filtered: true, label: inDocker, masked: masked, restricted: true}, clone, "on its host", seccomp + ours + paths + profile},
		"unconfined Docker on Ubuntu":     {facts{runtime: docker, label: "unconfined", restricted: true}, idMap, "on its host", ours + profile},
		"Docker on a host without userns": {facts{runtime: docker, unprivilegedClone: "0"}, clone, "container's host", "kernel.unprivileged_userns_clone "},
		"rootless Podman":                 {facts{runtime: podman, filtered: true, label: "unconfined", masked: masked}, proc, "this Podman container", unmask + "--host-proc "},
		"rootless Podman on Ubuntu":       {facts{runtime: podman, filtered: true, label: "crun (unconfined)", masked: masked, restricted: true}, proc, "masked", unmask + "--host-proc "},
		"rootful Podman":                  {facts{runtime: podman, filtered: true, label: inPodman, masked: masked}, mount, "containers-default", apparmor + unmask},
		"rootful Podman with AppArmor 4":  {facts{runtime: podman, filtered: true, label: inPodman, masked: masked}, spawning("clone", syscall.EACCES), "containers-default", apparmor + unmask},
		"a host name in Podman":           {facts{runtime: podman, filtered: true}, &nsbox.Error{Step: "set the host name", Err: syscall.EPERM}, "host name", seccomp},
		"a container that left no mark":   {facts{filtered: true, label: "cri-containerd.apparmor.d (enforce)", masked: masked}, clone, "container or sandbox", seccomp + apparmor + paths},

		"Ubuntu":                     {facts{restricted: true, label: "unconfined"}, idMap, "anyone who can run this file", profile},
		"Ubuntu under a filter":      {facts{restricted: true, label: "unconfined", filtered: true}, idMap, restriction, profile},
		"Ubuntu without its profile": {facts{restricted: true, label: "unconfined"}, spawning("clone", syscall.EACCES), restriction, profile},
		"a chroot on Ubuntu":         {facts{restricted: true, label: "unconfined"}, clone, "chroot", ""},
		"a confined editor":          {facts{restricted: true, label: "snap.editor (enforce)"}, clone, "profile snap.editor confines", ""},
		"a profile that only logs":   {facts{label: "editor (complain)"}, clone, "chroot", ""},
		"root in a box on Ubuntu":    {facts{restricted: true, label: "usr.bin.nsbox (unconfined)", filtered: true, weakRoot: true, masked: masked}, idMap, "ordinary user", ""},
		"a box with --host-proc":     {facts{filtered: true, masked: masked}, spawning("write uid_map", syscall.EROFS), "without --host-proc", ""},
		"no user namespaces":         {facts{maxUserNamespaces: "0"}, spawning("clone", syscall.ENOSPC), "disabled", "user.max_user_namespaces "},
	} {
		cause, fix := c.problem(c.failed)
		var remedies string
		for _, match := range remedy.FindAllStringSubmatch(fix, -1) {
			remedies += strings.Join(match[1:], "") + " "
		}
		if !strings.Contains(cause+fix, c.says) || remedies != c.remedies {
			t.Errorf("%s: want %q and the remedies %q, got:\n%s\n%s", name, c.says, c.remedies, cause, fix)
		}
	}

	container := facts{runtime: docker, filtered: true, label: inDocker, masked: masked}
	if cause, _ := container.problem(&nsbox.Error{Step: "bind /data at", Err: syscall.EACCES}); cause != "" {
		t.Errorf("a mount of the user's was blamed on the container: %s", cause)
	}
}

func TestEachBinaryHasItsOwnProfile(t *testing.T) {
	if name := profileName("/usr/bin/nsbox"); name != "usr.bin.nsbox" {
		t.Errorf("the packages call their profile usr.bin.nsbox, not %s", name)
	}
	seen, safe := map[string]bool{}, regexp.MustCompile(`^\w[\w.-]{0,99}$`)
	for _, path := range []string{"/a/b/nsbox", "/a.b/nsbox", "/a b/nsbox", "/a\nb/nsbox", "/.a/nsbox", "/é/nsbox", strings.Repeat("/long", 60)} {
		name := profileName(path)
		if seen[name] || !safe.MatchString(name) {
			t.Errorf("%q has the profile %q", path, name)
		}
		seen[name] = true
	}
	if commands := allowBinary("/my [tools]/nsbox").text; !strings.Contains(commands, ` "/my \[tools\]/nsbox" `) {
		t.Errorf("the path is a pattern in:\n%s", commands)
	}
}
