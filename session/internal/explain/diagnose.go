package explain

import (
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/words"
)

// A stage is how far a start got before the host refused it. Each kind of restriction refuses at a different stage.
type stage int

const (
	elsewhere stage = iota // nothing that the host is known to refuse
	atClone                // Docker's seccomp filter, or a sysctl
	atUserns               // the same clone, with AppArmor's EACCES: a profile that lacks the rule userns
	atIDMap                // Ubuntu's restriction
	atMount                // a container's AppArmor profile
	atProc                 // a masked /proc
	atCall                 // sethostname or pivot_root, which a filter can refuse though it allows namespaces
)

// stageOf finds the stage at which a start failed. Of the errors about namespaces, those from creating
// them and from mapping their IDs name a system call.
func stageOf(failed *nsbox.Error) stage {
	namespaces := errors.Is(failed, nsbox.ErrNamespaces)
	switch call, isCall := errors.AsType[*os.SyscallError](failed); {
	case namespaces && isCall && call.Syscall == "clone" && errors.Is(failed, syscall.EACCES):
		return atUserns
	case namespaces && isCall && call.Syscall == "clone":
		return atClone
	case namespaces && isCall:
		return atIDMap
	case namespaces:
		return atMount
	case !errors.Is(failed, syscall.EPERM):
		return elsewhere
	case errors.Is(failed, mounts.ErrProc):
		return atProc
	case errors.Is(failed, nsbox.ErrHostname), errors.Is(failed, mounts.ErrPivot):
		return atCall
	}
	return elsewhere
}

// diagnose names the setting of this host that keeps a box from being built. If it finds none, it returns err,
// with defaultFix unless err has a fix of its own.
func diagnose(err error, defaultFix string) error {
	failed, ok := errors.AsType[*nsbox.Error](err)
	if !ok || errors.Is(err, nsbox.ErrTimeout) {
		return err
	}
	if cause, fix := readFacts().problem(failed); cause != "" {
		return hint.Reword(err, cause).Hint("%s", fix)
	}
	return hint.Default(err, defaultFix)
}

const restriction = "kernel.apparmor_restrict_unprivileged_userns is 1"

// problem returns the cause of a failure and its fix. Both are empty if the host is not the cause.
func (f facts) problem(failed *nsbox.Error) (cause, fix string) {
	at, detail := stageOf(failed), " ("+failed.Error()+")"
	switch name, value := f.disabledBy(failed); {
	case at == elsewhere:
		return "", ""
	case name != "":
		fix = "run nsbox doctor --fix, or until the next boot: "
		if f.runtime != "" {
			fix = "on the container's host: "
		}
		return "user namespaces are disabled: " + name + " is 0", fix + "sudo sysctl -w " + name + "=" + value
	case errors.Is(failed, syscall.ENOSPC):
		return "the limit on user namespaces, or on others, is reached or is 0 in an enclosing sandbox",
			"if this is a box, start it with --nested; otherwise see the limits with: sysctl -a -r 'user.max_.*_namespaces'"
	case at == atIDMap && errors.Is(failed, syscall.EROFS):
		return "no sandbox can start here, because /proc is read-only, as in a box with --host-proc",
			"run nsbox outside that box, or start that box without --host-proc"
	case f.runtime == "" && at == atIDMap && f.weakRoot:
		return "root has no capabilities here, as in a box, so the kernel lets it start no sandbox" + detail, "run nsbox as an ordinary user"
	case f.lacksProfile(failed):
		return "AppArmor keeps this program from using user namespaces: " + restriction,
			"run nsbox doctor --fix, which loads a profile for this file; anyone who can run this file, and all that it starts, can then use them\n" +
				"or load it yourself:\n" + allowBinary(f.binary).commands("sudo ")
	case f.runtime == "" && f.confiner() != "" && len(f.masked) == 0:
		return "the AppArmor profile " + f.confiner() + " confines nsbox" + detail,
			"run nsbox outside that profile, or give the profile flags=(attach_disconnected) and these rules: " +
				"userns, capability, mount, umount, pivot_root,"
	}
	if obstacles := f.obstacles(at); len(obstacles) > 0 {
		return f.inContainer(obstacles, at, detail)
	}
	if at >= atProc {
		return "", ""
	}
	return "user namespaces are not available" + detail, "run nsbox outside any chroot or container, on a kernel with CONFIG_USER_NS"
}

// disabledBy returns the sysctl that refused the start, if one did, and the value that it needs.
func (f facts) disabledBy(failed *nsbox.Error) (name, value string) {
	switch at := stageOf(failed); {
	case at == atClone && f.maxUserNamespaces == "0":
		return "user.max_user_namespaces", "15000"
	case at == atClone && f.unprivilegedClone == "0":
		return "kernel.unprivileged_userns_clone", "1"
	}
	return "", ""
}

// lacksProfile reports whether Ubuntu's restriction refused the start. It refuses
// the clone itself only if its profile unprivileged_userns is not loaded.
func (f facts) lacksProfile(failed *nsbox.Error) bool {
	at := stageOf(failed)
	return f.runtime == "" && f.restricted && f.label == "unconfined" && (at == atIDMap || at == atUserns)
}

// An obstacle is one thing in a container that stops a box, with the option that removes it.
type obstacle struct{ what, option string }

const ownProfile = "--security-opt apparmor=" + containerProfile

// obstacles lists what stops a box in this container. It includes those that this start did not reach, so that the user
// has to restart the container only once.
func (f facts) obstacles(at stage) (list []obstacle) {
	// Docker's filter allows clone to a container with CAP_SYS_ADMIN, but never pivot_root. Podman's allows both.
	if f.filtered && (at == atClone || at == atCall || f.runtime == docker && f.sysAdmin) {
		what := "its seccomp filter forbids user namespaces"
		if at != atClone {
			what = "its seccomp filter refuses a call that a box needs"
		}
		list = append(list, obstacle{what, "--security-opt seccomp=unconfined"})
	}
	if f.weakRoot && f.runtime != "" && at <= atIDMap {
		list = append(list, obstacle{"its root lacks CAP_SETFCAP", "--cap-add SETFCAP"})
	}
	// A container without a profile falls under the restriction of an Ubuntu host.
	if name := f.confiner(); name != "" {
		option := "--security-opt apparmor=unconfined"
		if f.restricted {
			option = ownProfile
		}
		list = append(list, obstacle{"the AppArmor profile " + name + " confines it", option})
	} else if f.restricted && f.label == "unconfined" && at <= atIDMap && (f.runtime != "" || len(f.masked) > 0) {
		list = append(list, obstacle{"on its host " + restriction, ownProfile})
	}
	// A masked /proc shows only at the last stage, so after an earlier failure it is listed if the masks are there.
	if at == atProc || len(list) > 0 && len(f.masked) > 0 {
		what, option := "parts of /proc are masked", "--security-opt systempaths=unconfined"
		if len(f.masked) > 0 {
			what += " (" + words.First(3, f.masked) + ")"
		}
		if f.runtime == podman {
			option = "--security-opt unmask=ALL"
		}
		list = append(list, obstacle{what, option})
	}
	return list
}

// inContainer words the cause and the fix for the obstacles in a container.
func (f facts) inContainer(obstacles []obstacle, at stage, detail string) (cause, fix string) {
	var whats, options []string
	for _, o := range obstacles {
		whats, options = append(whats, o.what), append(options, o.option)
	}
	place := "the container or sandbox around nsbox"
	if f.runtime != "" {
		place = "this " + string(f.runtime) + " container"
	}
	cause = "no box can start in " + place + detail + ": " + strings.Join(whats, "; ")
	fix = "start the container with: " + strings.Join(options, " ")
	if slices.Contains(options, ownProfile) {
		fix += "\nfirst load that profile on its host, where " + restriction + ":\n" + allowContainers().commands("sudo ")
	} else if len(obstacles) == 1 && at == atProc {
		fix += "\nor add --host-proc, which shows the box the processes outside it and their command lines, and lets no sandbox start inside it"
	}
	return cause, fix
}
