package bwrap

import (
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/bwrap/internal/options"
	"github.com/nsbox/nsbox/nsbox/internal/spawn"
)

const maxUserNamespaces = "/proc/sys/user/max_user_namespaces"

type ids struct{ uid, gid int }

// identity is who the command is, and what it may do.
type identity struct {
	caller, first, final ids // first is in the builder's user namespace

	ownNamespace bool
	nested       bool // the command gets a second user namespace, within the first

	caps      uint64
	exactCaps bool // if not, root keeps what it has
}

func newIdentity(plan *options.Plan) (id identity, err error) {
	id.caller = ids{unix.Getuid(), unix.Getgid()}
	held, err := effectiveCaps()
	root := id.caller.uid == 0
	switch {
	case err != nil:
		return id, failed(err, "capget")
	case id.caller.uid != unix.Geteuid():
		return id, refusal("nsbox must not be installed setuid")
	case !root && held != 0:
		return id, refusal("Unexpected capabilities but not setuid, old file caps config?")
	}
	// Only root can do without a user namespace.
	requested := plan.User || (plan.TryUser && hasUserNamespaces())
	id.ownNamespace = requested || !root

	id.final = id.caller
	if plan.UID != nil {
		id.final.uid = *plan.UID
	}
	if plan.GID != nil {
		id.final.gid = *plan.GID
	}
	switch {
	case id.ownNamespace:
	case id.final.uid != id.caller.uid:
		return id, refusal("Specifying --uid requires --unshare-user or --userns")
	case id.final.gid != id.caller.gid:
		return id, refusal("Specifying --gid requires --unshare-user or --userns")
	}
	// With --dev, bubblewrap builds as root and nests. Commands can tell: their
	// capabilities then give them no power over the mounts or the network.
	id.first = id.final
	if id.ownNamespace && slices.ContainsFunc(plan.Steps, func(s options.Step) bool { return s.Kind == options.Dev }) {
		id.first = ids{}
	}
	id.nested = id.first != id.final || plan.DisableUserns

	id.caps, id.exactCaps = plan.Caps.Apply(held), plan.Caps.Given() || !root
	if !id.ownNamespace {
		id.caps &= knownCaps()
		// Root cannot add to what it holds. Asking for that alone changes nothing.
		if onlyAdds := id.caps != held && id.caps&held == held; onlyAdds {
			id.exactCaps = false
		}
		id.caps &= held
	}
	return id, nil
}

func hasUserNamespaces() bool {
	limit, _ := os.ReadFile(maxUserNamespaces)
	return string(limit) != "0\n" && unix.Access("/proc/self/ns/user", unix.F_OK) == nil
}

// knownCaps returns the capabilities of this kernel, which ignores all others.
func knownCaps() uint64 {
	count := uintptr(0)
	for unix.Prctl(unix.PR_CAPBSET_READ, count, 0, 0, 0) == nil {
		count++
	}
	return 1<<count - 1
}

func effectiveCaps() (uint64, error) {
	var sets [2]unix.CapUserData
	err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
	return uint64(sets[1].Effective)<<32 | uint64(sets[0].Effective), err
}

type idFile struct{ step, path, content string }

func idFiles(inside, outside ids) []idFile {
	line := func(inside, outside int) string { return strconv.Itoa(inside) + " " + strconv.Itoa(outside) + " 1" }
	return []idFile{
		{"setting up uid map", "/proc/self/uid_map", line(inside.uid, outside.uid)},
		{"error writing to setgroups", "/proc/self/setgroups", "deny"},
		{"setting up gid map", "/proc/self/gid_map", line(inside.gid, outside.gid)},
	}
}

// mapFirst runs in the builder.
func (id *identity) mapFirst() error {
	if !id.ownNamespace {
		return nil
	}
	for _, file := range idFiles(id.first, id.caller) {
		if err := writeFile(file.path, file.content); err != nil {
			return failed(err, "%s", file.step)
		}
	}
	return nil
}

// nest has the child enter the second user namespace, if there is one.
func (id *identity) nest(script *spawn.Script) {
	if !id.nested {
		return
	}
	script.Call("unshare user ns", unix.SYS_UNSHARE, unix.CLONE_NEWUSER)
	for _, file := range idFiles(id.final, id.first) {
		script.WriteFile(file.step, file.path, file.content)
	}
}

// restrict has the child give up the capabilities that the command does not get.
// It runs in the builder, which holds what the child does.
func (id *identity) restrict(script *spawn.Script) error {
	held, err := effectiveCaps()
	var kept []uintptr
	for c := uintptr(0); held>>c != 0; c++ {
		if id.caps&held&(1<<c) != 0 {
			kept = append(kept, c)
		} else if id.ownNamespace {
			script.Call("Dropping capability from bounds", unix.SYS_PRCTL, unix.PR_CAPBSET_DROP, c)
		}
	}
	if id.exactCaps {
		script.KeepCapabilities(kept...)
	}
	return failed(err, "capget")
}
