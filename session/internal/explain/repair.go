package explain

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// A setting is a file in /etc that the host reads at each boot, with the command that loads it now.
type setting struct{ path, text, loader string }

// sysctl returns the setting for a sysctl. Its file's name sorts after the numbered files, since the last one wins.
func sysctl(name, value string) setting {
	return setting{"/etc/sysctl.d/nsbox-" + name + ".conf", name + " = " + value + "\n", "sysctl -p"}
}

// commands returns the shell commands that write the file and load it. They remove a file that cannot be loaded, since it
// would fail again at every boot.
func (s setting) commands(sudo string) string {
	return fmt.Sprintf("%[1]stee %[2]s >/dev/null <<'EOF'\n%[3]sEOF\n%[1]s%[4]s %[2]s || { %[1]srm %[2]s; false; }", sudo, s.path, s.text, s.loader)
}

// A Repair is the change to this host that lets a box start.
type Repair struct {
	Cause  string // why none starts
	Effect string // what else the change allows
	Script string // the shell commands that make it
}

// FindRepair starts a box. It returns nil if that works, or if no setting of this host is to blame.
func FindRepair(ctx context.Context) (*Repair, error) {
	err := nsbox.Command(ctx, nsbox.Spec{Mounts: mounts.System()}, "/bin/sh", "-c", ":").Run()
	failed, ok := errors.AsType[*nsbox.Error](err)
	f := readFacts()
	// A container has its host's settings, but not its host's /etc.
	if !ok || f.runtime != "" || f.inUserNamespace || slices.Contains(f.masked, "/proc/sys") {
		return nil, nil
	}
	repair := &Repair{Effect: "Every program on this machine can then use user namespaces."}
	repair.Cause, _ = f.problem(failed)
	var change setting
	if name, value := f.disabledBy(failed); name != "" {
		change = sysctl(name, value)
	} else if f.lacksProfile(failed) {
		change = allowBinary(f.binary)
		if repair.Effect, err = profileEffect(f.binary); err != nil {
			return nil, err
		}
	} else {
		return nil, nil
	}
	sudo := "sudo "
	if os.Geteuid() == 0 {
		sudo = ""
	}
	repair.Script = change.commands(sudo)
	if _, err := os.Lstat(change.path); err == nil { // an administrator may have edited it
		repair.Script = sudo + change.loader + " " + change.path
	}
	return repair, nil
}

// profileEffect says who can use user namespaces once the binary has an AppArmor profile. A profile attaches to a path,
// so it also covers any program that is put there later.
func profileEffect(binary string) (string, error) {
	const advice = "install nsbox where only root can write, as with sudo make install, and run that one"
	effect := "Anyone who can run " + hostpath.Quote(binary) + ", and all that it starts, can then use user namespaces."
	var caution string
	for path := binary; path != "/"; path = filepath.Dir(path) {
		var stat syscall.Stat_t
		switch err := syscall.Stat(path, &stat); {
		case err != nil:
			return "", fmt.Errorf("cannot examine %s: %w", hostpath.Quote(path), err)
		case stat.Mode&0o002 != 0: // even in a sticky folder such as /tmp, anyone can take the path once the file is gone
			return "", hint.Errorf("this nsbox gets no AppArmor profile, since every user can write %s", hostpath.Quote(path)).Hint(advice)
		case stat.Uid != 0, stat.Gid != 0 && stat.Mode&0o020 != 0:
			caution = "\nSo can any program that is put in its place, which takes no root. To prevent that, " + advice + "."
		}
	}
	return effect + caution, nil
}

// Apply runs the script. Its programs come from the system alone: a folder on
// the user's PATH may be one that a box writes, and a false sudo would get the password.
func (r Repair) Apply(ctx context.Context) error {
	cmd := exec.CommandContext(ctx, "/bin/sh", "-ec", r.Script)
	cmd.Dir, cmd.Env = "/", append(os.Environ(), "PATH=/usr/sbin:/usr/bin:/sbin:/bin")
	if out, err := cmd.CombinedOutput(); err != nil { // sudo asks on /dev/tty
		return hint.Errorf("the change failed: %s (%w)", strings.TrimSpace(string(out)), err).Hint("ask an administrator to run these commands")
	}
	return nil
}
