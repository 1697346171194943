//go:build linux

package cgroup

import (
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
)

// host is what decides where a box's cgroup can be.
type host struct {
	own     string // the caller's cgroup, if it is in sight
	systemd bool
}

func readHost() (h host, err error) {
	var fs unix.Statfs_t
	if unix.Statfs(top, &fs) != nil || fs.Type != unix.CGROUP2_SUPER_MAGIC {
		return h, hint.Errorf("%s is not cgroup v2", top).
			Hint("boot with systemd.unified_cgroup_hierarchy=1; in a container or sandbox, limit that instead")
	}
	// A systemd outside this PID namespace would take our process IDs for those of
	// other processes. With hidepid, PID 1 cannot be seen.
	first := words("/proc/1/comm")
	booted := unix.Access("/run/systemd/system", unix.F_OK) == nil
	return host{own: cgroupOf("self"), systemd: booted && (len(first) == 0 || first[0] == "systemd")}, nil
}

// handedOver returns a cgroup in which the caller may make others without asking
// systemd. It is the parent of the caller's own, since a cgroup that holds a process
// cannot pass controllers on. Only the machine's topmost one can.
func (h host) handedOver() (dir string, ok bool) {
	switch {
	case h.own == "":
		return "", false
	case h.own != top:
		dir = path.Dir(h.own)
	case unix.Access(top+"/cgroup.type", unix.F_OK) != nil: // a container's top has that file
		dir = top
	}
	return dir, dir != "" && h.mayWrite(dir)
}

// mayWrite leaves out what is systemd's, which takes controllers back at each reload.
// The names also tell of a systemd outside the caller's container.
func (h host) mayWrite(dir string) bool {
	if h.systemd && dir == top || strings.HasSuffix(dir, ".slice") || strings.HasPrefix(path.Base(dir), "user@") {
		return false
	}
	return unix.Access(dir, unix.W_OK) == nil && unix.Access(dir+"/cgroup.procs", unix.W_OK) == nil
}

// explain adds the fix to the reason why there is no scope. If the caller's own
// cgroup was handed over, it has a better one.
func (h host) explain(cause error, fix string) error {
	// Under systemd root can write everywhere, and a user everywhere under their manager.
	ownedAnyway := h.systemd && (os.Geteuid() == 0 || strings.Contains(h.own, "/user@"))
	if h.own != "" && !ownedAnyway && h.mayWrite(h.own) {
		return hint.Errorf("your cgroup holds processes, so it cannot pass limits on").Hint("%s", emptyHint(h.own))
	}
	return hint.Errorf("%w", cause).Hint("%s", fix)
}

// emptyHint moves the processes of a cgroup to a new one beneath it.
func emptyHint(dir string) string {
	return "(cd " + quote(dir) + " && mkdir -p main && for p in $(cat cgroup.procs); do echo $p 2>/dev/null >main/cgroup.procs || :; done)"
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }

// missingController explains why the cgroup dir lacks a controller.
func missingController(name, dir string) error {
	switch {
	case !slices.Contains(words(top+"/cgroup.controllers"), name):
		return hint.Errorf("this machine or container has no %s controller", name).
			Hint("boot with cgroup_enable=%s, or limit the container itself", name)
	case strings.Contains(dir, "/user@"):
		// A reload alone does not reach a manager that runs. Setting a weight, even the
		// default, does, and unlike a restart it does not end the user's desktop.
		const dropIns = "/etc/systemd/system/user@.service.d"
		return hint.Errorf("systemd does not delegate the %s controller to users", name).Hint("sudo mkdir -p %s && "+
			`printf '[Service]\nDelegate=cpu memory pids\n' | sudo tee %[1]s/nsbox.conf && `+
			"sudo systemctl daemon-reload && sudo systemctl set-property --runtime user@%[2]d.service CPUWeight=100 && "+
			"systemctl --user daemon-reexec", dropIns, os.Geteuid())
	}
	return hint.Errorf("the cgroup %q was not given the %s controller", dir, name).
		Hint("set Delegate=yes in its systemd unit, or else: echo +%s | sudo tee %s", name, quote(path.Dir(dir)+"/cgroup.subtree_control"))
}
