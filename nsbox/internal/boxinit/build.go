//go:build linux

package boxinit

import (
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox/internal/confine"
	"github.com/nsbox/nsbox/nsbox/internal/loopback"
	"github.com/nsbox/nsbox/nsbox/internal/runc"
	"github.com/nsbox/nsbox/nsbox/internal/spawn"
	"github.com/nsbox/nsbox/nsbox/internal/wire"
)

// builder makes the box's root. It starts before the spec arrives.
type builder struct {
	root             *mounts.Root
	proc             string // the target of the first /proc among the mounts so far, or ""
	umask            int    // the caller's, for commands
	dropCapabilities func() error
}

func prepare(onFuse func(mounts.Mount, int) error) (b builder, err error) {
	// This closes init's memory, descriptors and /proc/1/exe to the box.
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return b, failed("make init non-dumpable", "", err)
	}
	// From here on the runtime clones no thread from this one, so every other keeps
	// the capabilities that sockets and pauses need.
	runtime.LockOSThread()
	b.umask = unix.Umask(0)
	if b.root, err = mounts.NewRoot(); err != nil {
		return b, failed(wire.StepPrivileges, "", err)
	}
	b.root.OnFuse = onFuse
	if err := confine.FilterCalls(); err != nil {
		return b, failed("load the seccomp filter", "", err)
	}
	b.dropCapabilities, err = runc.PrepareDrop()
	return b, failed("read capabilities", "", err)
}

func (b *builder) mount(list []mounts.Mount) error {
	for _, m := range list {
		if err := b.root.Add(m); err != nil {
			return err
		}
		if m.Kind == mounts.KindProc && b.proc == "" {
			b.proc = m.Target
		}
	}
	return nil
}

func (b *box) build(with *builder, setup *wire.Setup) error {
	if setup.Hostname != "" {
		if err := unix.Sethostname([]byte(setup.Hostname)); err != nil {
			return failed(wire.StepHostname, setup.Hostname, err)
		}
	}
	if err := b.limits.start(setup, &b.children); err != nil {
		return err
	}
	if err := with.mount(setup.Mounts); err != nil {
		return err
	}
	if setup.Loopback {
		if err := loopback.Up(); err != nil {
			return failed("bring up", "lo", err)
		}
	}
	if err := spawn.ForbidSelf(); err != nil {
		return failed("protect", "/proc/self/exe", err)
	}
	proc := openProc(with.proc)
	// This follows the last mount, since the kernel counts a detached one as a namespace.
	if setup.NoNesting {
		if err := b.forbidNesting(); err != nil {
			return failed("forbid nested sandboxes", "", err)
		}
	}
	if err := with.root.Enter(); err != nil {
		return err
	}
	b.root, b.pauses.freezer.Proc = with.root, proc()
	unix.Umask(with.umask)
	if setup.CloseSockets && len(setup.Sockets) > 0 {
		b.sockets.path = setup.Sockets[0]
	}
	rules := confine.Landlock{StrictExec: setup.StrictExec, Executable: setup.Executable, CloseSockets: setup.CloseSockets, Sockets: setup.Sockets}
	if err := rules.Apply(); err != nil {
		return failed("restrict the box with Landlock", "", err)
	}
	return failed("drop capabilities", "", with.dropCapabilities())
}
