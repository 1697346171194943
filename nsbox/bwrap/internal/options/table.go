package options

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
)

type action func(p *parser, values []string) error

type option struct {
	name   string
	values string // their names, separated by spaces
	help   string
	apply  action
}

// table is built on first use, so that other commands do not pay for it.
func table() []option {
	tableOnce.Do(func() { allOptions = listOptions() })
	return allOptions
}

var (
	tableOnce  sync.Once
	allOptions []option
)

func listOptions() []option {
	return []option{
		{"--bind", "SRC DEST", "show the host's SRC at DEST, writable", bind(Step{})},
		{"--ro-bind", "SRC DEST", "the same, read-only", bind(Step{ReadOnly: true})},
		{"--dev-bind", "SRC DEST", "the same, writable and with working device nodes", bind(Step{Devices: true})},
		{"--bind-try", "SRC DEST", "--bind, skipped if there is no SRC", bind(Step{Try: true})},
		{"--ro-bind-try", "SRC DEST", "--ro-bind, skipped if there is no SRC", bind(Step{ReadOnly: true, Try: true})},
		{"--dev-bind-try", "SRC DEST", "--dev-bind, skipped if there is no SRC", bind(Step{Devices: true, Try: true})},
		{"--bind-fd", "FD DEST", "--bind of what FD refers to", fromFD(Step{Kind: BindFD})},
		{"--ro-bind-fd", "FD DEST", "--ro-bind of what FD refers to", fromFD(Step{Kind: BindFD, ReadOnly: true})},
		{"--bind-data", "FD DEST", "cover DEST with a file that holds FD's content", fromFD(Step{Kind: BindData, Mode: 0o600})},
		{"--ro-bind-data", "FD DEST", "the same, read-only", fromFD(Step{Kind: BindData, Mode: 0o600, ReadOnly: true})},
		{"--file", "FD DEST", "write FD's content to DEST", fromFD(Step{Kind: File, Mode: 0o666})},
		{"--dir", "DEST", "make a folder", at(Step{Kind: Dir, Mode: 0o755})},
		{"--symlink", "SRC DEST", "make a link at DEST that leads to SRC", bind(Step{Kind: Symlink})},
		{"--tmpfs", "DEST", "an empty folder in memory", at(Step{Kind: Tmpfs, Mode: 0o755})},
		{"--proc", "DEST", "a /proc", at(Step{Kind: Proc})},
		{"--dev", "DEST", "a /dev with the harmless devices", at(Step{Kind: Dev})},
		{"--mqueue", "DEST", "the POSIX message queues", at(Step{Kind: Mqueue})},
		{"--overlay-src", "SRC", "a layer for the next overlay; the last is on top", addLayer},
		{"--overlay", "RWSRC WORKDIR DEST", "an overlay whose changes go to RWSRC", overlay(Step{Kind: Overlay})},
		{"--tmp-overlay", "DEST", "an overlay whose changes are thrown away", overlay(Step{Kind: TmpOverlay})},
		{"--ro-overlay", "DEST", "a read-only overlay of two layers or more", overlay(Step{Kind: Overlay, ReadOnly: true})},
		{"--remount-ro", "DEST", "make one mount read-only, but not those beneath it", at(Step{Kind: RemountRO})},
		{"--chmod", "OCTAL PATH", "set the mode of something that is there", chmod},
		{"--perms", "OCTAL", "the mode of the next file, folder or tmpfs", setPerms},
		{"--size", "BYTES", "the size of the next tmpfs", setSize},

		{"--unshare-all", "", "unshare all six below, user and cgroup where possible", flag(func(p *parser) {
			p.TryUser, p.IPC, p.PID, p.Net, p.UTS, p.TryCgroup = true, true, true, true, true, true
		})},
		{"--unshare-user", "", "own user and group IDs; implied unless the caller is root", flag(func(p *parser) { p.User = true })},
		{"--unshare-ipc", "", "own System V IPC and message queues", flag(func(p *parser) { p.IPC = true })},
		{"--unshare-pid", "", "own process IDs", flag(func(p *parser) { p.PID = true })},
		{"--unshare-net", "", "own network, with only loopback", flag(func(p *parser) { p.Net = true })},
		{"--unshare-uts", "", "own host name", flag(func(p *parser) { p.UTS = true })},
		{"--unshare-cgroup", "", "own view of control groups", flag(func(p *parser) { p.Cgroup = true })},
		{"--unshare-user-try", "", "--unshare-user, if the host has such namespaces", flag(func(p *parser) { p.TryUser = true })},
		{"--unshare-cgroup-try", "", "--unshare-cgroup, if the host has such namespaces", flag(func(p *parser) { p.TryCgroup = true })},
		{"--share-net", "", "keep the host's network after all", flag(func(p *parser) { p.Net = false })},
		{"--disable-userns", "", "keep the command from making user namespaces", flag(func(p *parser) { p.DisableUserns = true })},
		{"--assert-userns-disabled", "", "fail if the command could make one", flag(func(p *parser) { p.AssertNoUserns = true })},
		{"--uid", "UID", "the command's user ID", id(func(p *parser) **int { return &p.UID })},
		{"--gid", "GID", "the command's group ID", id(func(p *parser) **int { return &p.GID })},
		{"--hostname", "NAME", "the host name; needs --unshare-uts", text(func(p *parser) **string { return &p.Hostname })},
		{"--cap-add", "CAP", "grant a capability, or ALL", func(p *parser, v []string) error { return p.Caps.change(v[0], true) }},
		{"--cap-drop", "CAP", "withhold a capability, or ALL", func(p *parser, v []string) error { return p.Caps.change(v[0], false) }},
		{"--seccomp", "FD", "filter system calls with the classic BPF in FD", setSeccomp},
		{"--add-seccomp-fd", "FD", "the same, for any number of filters", addSeccomp},

		{"--chdir", "DIR", "where the command starts", text(func(p *parser) **string { return &p.Chdir })},
		{"--argv0", "VALUE", "the name that the command sees as its own", setArgv0},
		{"--setenv", "VAR VALUE", "give a variable a value", setenv},
		{"--unsetenv", "VAR", "remove a variable", unsetenv},
		{"--clearenv", "", "remove every variable set so far", flag(func(p *parser) { p.Env = newEnv(nil) })},
		{"--new-session", "", "take the controlling terminal away", flag(func(p *parser) { p.NewSession = true })},
		{"--die-with-parent", "", "kill the command when the caller is gone", flag(func(p *parser) { p.DieWithParent = true })},
		{"--as-pid-1", "", "the command itself is PID 1; needs --unshare-pid", flag(func(p *parser) { p.AsPID1 = true })},
		{"--lock-file", "DEST", "hold a read lock on DEST for the sandbox's life", addLock},
		{"--sync-fd", "FD", "hold FD open for the sandbox's life", fd(func(p *parser) **int { return &p.SyncFD })},
		{"--block-fd", "FD", "start the command once FD can be read", fd(func(p *parser) **int { return &p.BlockFD })},
		{"--info-fd", "FD", "get the child's PID and namespaces as JSON", fd(func(p *parser) **int { return &p.InfoFD })},
		{"--json-status-fd", "FD", "the same on one line, and later the exit code", fd(func(p *parser) **int { return &p.StatusFD })},

		{"--args", "FD", "read more options from FD, each ended by a NUL byte", (*parser).splice},
		{"--level-prefix", "", "start messages with a syslog priority, such as <3>", flag(func(p *parser) { p.LevelPrefix = true })},
		{"--not-a-security-boundary", "", "accepted; a step that fails is an error all the same", flag(func(*parser) {})},
		{"--help", "", "show these options", flag(func(p *parser) { p.Help = true })},
		{"--version", "", "show which bubblewrap this stands in for", flag(func(p *parser) { p.Version = true })},

		{"--userns", "FD", "", refuse},
		{"--userns2", "FD", "", refuse},
		{"--pidns", "FD", "", refuse},
		{"--userns-block-fd", "FD", "", refuse},
		{"--exec-label", "LABEL", "", refuse},
		{"--file-label", "LABEL", "", refuse},
	}
}

func (o *option) count() int {
	if o.values == "" {
		return 0
	}
	return strings.Count(o.values, " ") + 1
}

// checkPaths refuses an empty path, as bubblewrap does since 0.13. It is usually a variable that a
// script forgot to set, and earlier versions took it for the root.
func (o *option) checkPaths(values []string) error {
	for i, value := range values {
		if value == "" && slices.Contains(pathValues, strings.Fields(o.values)[i]) {
			return errors.New(o.name + " does not take an empty path argument")
		}
	}
	return nil
}

// pathValues are the names that the table gives to values that are paths.
var pathValues = []string{"SRC", "DEST", "PATH", "DIR", "RWSRC", "WORKDIR"}

func (o *option) tooFew() error {
	switch o.name {
	case "--argv0", "--chdir", "--remount-ro":
		return errors.New(o.name + " takes one argument")
	case "--ro-bind-fd":
		return errors.New("--bind-fd takes two arguments")
	case "--overlay-src":
		return errLayers
	}
	return errors.New(o.name + " takes " + []string{1: "an argument", "two arguments", "three arguments"}[o.count()])
}

// Usage returns the help text.
func Usage(program string) string {
	var b strings.Builder
	fmt.Fprintf(&b, "usage: %s [OPTIONS...] [--] COMMAND [ARGS...]\n\n", program)
	b.WriteString("This is nsbox, standing in for bubblewrap. The root starts empty, and options apply in order.\n\n")
	for _, o := range table() {
		if o.help != "" {
			fmt.Fprintf(&b, "    %-29s %s\n", o.name+" "+o.values, o.help)
		}
	}
	return b.String()
}
