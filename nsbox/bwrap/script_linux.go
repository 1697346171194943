package bwrap

import (
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/bwrap/internal/detached"
	"github.com/nsbox/nsbox/nsbox/bwrap/internal/options"
	"github.com/nsbox/nsbox/nsbox/internal/spawn"
)

// script writes the child's list of system calls.
type script struct {
	*detached.Program
	*sandbox
	socket uintptr // the child's end
	gate   [2]int  // a pipe on which the command waits for its reaper

	command *uintptr // its PID, in the reaper

	failure, quit detached.Label
}

// fork starts the child as the monitor's own.
func (s *sandbox) fork() error {
	ends, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return failed(err, "socketpair")
	}
	defer unix.Close(ends[1])
	c := script{sandbox: s, socket: uintptr(ends[1])}
	if c.Program, err = detached.NewProgram(); err != nil {
		return err
	}
	s.child = child{socket: ends[0], program: c.Program}
	if s.hasReaper() {
		if err := unix.Pipe2(c.gate[:], unix.O_CLOEXEC); err != nil {
			return failed(err, "pipe2")
		}
		defer unix.Close(c.gate[0])
		defer unix.Close(c.gate[1])
	}
	if err := c.write(); err != nil {
		return err
	}
	if s.child.pid, err = c.Fork(unix.CLONE_PARENT|when(s.PID, unix.CLONE_NEWPID), &c.failure); err != nil {
		return namespaceError(err)
	}
	return nil
}

func (c *script) write() error {
	c.command = c.word()
	c.Try(unix.SYS_CLOSE, uintptr(c.child.socket))
	c.openProcs()
	c.Call("prctl(PR_SET_NO_NEW_PRIVS) failed", unix.SYS_PRCTL, unix.PR_SET_NO_NEW_PRIVS, 1)
	c.closeConsumed()
	c.showArguments()
	c.ResetRuntimeState()
	c.identity.nest(c.Script)
	if c.DisableUserns || c.AssertNoUserns {
		var refused detached.Label
		c.Else(c.Call("", unix.SYS_UNSHARE, unix.CLONE_NEWUSER), &refused)
		c.send(&message{tagNotDisabled})
		c.Goto(&c.quit)
		c.Mark(&refused)
	}
	if err := c.identity.restrict(c.Script); err != nil {
		return err
	}
	// The builder dies with the monitor, so its reply proves that the monitor was still alive here.
	c.followParent()
	c.send(&message{tagReady})
	received := c.word()
	c.Store(c.Call("read", unix.SYS_READ, c.socket, spawn.Ref(c.Script, c.word()), 1), received)
	c.If(received, 0, func() { c.Goto(&c.quit) })

	if c.BlockFD != nil && inherited(*c.BlockFD) {
		c.Try(unix.SYS_READ, uintptr(*c.BlockFD), spawn.Ref(c.Script, c.word()), 1)
		c.Try(unix.SYS_CLOSE, uintptr(*c.BlockFD))
	}
	env := c.changeFolder()
	if c.sandbox.NewSession {
		c.Script.NewSession()
	}
	if c.hasReaper() {
		c.forkCommand()
	}
	c.loadFilters()
	c.execute(env)

	c.Mark(&c.failure)
	c.send(c.Caught())
	c.Mark(&c.quit)
	c.If(c.command, 0, func() { c.Try(unix.SYS_EXIT_GROUP, 1) })
	c.Pass(c.Load(c.command), c.Try(unix.SYS_KILL, 0, uintptr(unix.SIGKILL)), 0)
	c.Try(unix.SYS_EXIT_GROUP, 1)
	return nil
}

func (c *script) word() *uintptr { return &detached.New[uintptr](c.Program, 1)[0] }

// send uses write, which a seccomp filter is the least likely to forbid.
func (c *script) send(m *message) {
	c.Try(unix.SYS_WRITE, c.socket, spawn.Ref(c.Script, m), messageSize)
}

func (c *script) followParent() {
	if c.DieWithParent {
		c.Call("prctl(PR_SET_PDEATHSIG)", unix.SYS_PRCTL, unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL))
	}
}

// openProcs hands the builder the start of each new /proc, which shows the PID
// namespace of the process that began it.
func (c *script) openProcs() {
	for _, step := range c.Steps {
		if step.Kind != options.Proc || !c.PID {
			continue
		}
		rights := &detached.New[struct {
			unix.Cmsghdr
			fd uintptr // little-endian, so also an int and its padding
		}](c.Program, 1)[0]
		rights.Level, rights.Type = unix.SOL_SOCKET, unix.SCM_RIGHTS
		rights.SetLen(unix.CmsgLen(4))
		vector := [2]uintptr{spawn.Ref(c.Script, &message{tagReady}), messageSize}
		header := [7]uintptr{2: spawn.Ref(c.Script, &vector), 1, spawn.Ref(c.Script, rights), unsafe.Sizeof(*rights)} // struct msghdr

		c.Store(c.Call(cannotMountProc(step.Dest), unix.SYS_FSOPEN, c.String("proc"), unix.FSOPEN_CLOEXEC), &rights.fd)
		c.Call("sendmsg", unix.SYS_SENDMSG, c.socket, spawn.Ref(c.Script, &header), unix.MSG_NOSIGNAL)
		c.Pass(c.Load(&rights.fd), c.Try(unix.SYS_CLOSE), 0)
	}
}

// closeConsumed closes the descriptors that the builder or the monitor uses.
func (c *script) closeConsumed() {
	consumed := []*int{c.InfoFD, c.StatusFD}
	for _, step := range c.Steps {
		if step.Kind == options.BindFD || step.Kind == options.BindData || step.Kind == options.File {
			consumed = append(consumed, &step.FD)
		}
	}
	for _, fd := range consumed {
		if fd != nil && inherited(*fd) {
			c.Try(unix.SYS_CLOSE, uintptr(*fd))
		}
	}
}

// showArguments gives the child a name and a command line for ps, and an empty
// environment. On a kernel without checkpoint/restore, both read as empty.
func (c *script) showArguments() {
	line := strings.Join(c.args, "\x00") + "\x00"
	start := uint64(spawn.Slice(c.Script, []byte(line)))
	end := start + uint64(len(line))
	const keepExecutable = 0xffffffff << 32
	// struct prctl_mm_map: code, data, heap, stack, arguments, environment, auxv.
	layout := [...]uint64{start, end, end, end, end, end, end, start, end, end, end, 0, keepExecutable}
	c.Try(unix.SYS_PRCTL, unix.PR_SET_MM, unix.PR_SET_MM_MAP, spawn.Ref(c.Script, &layout), unsafe.Sizeof(layout))
	c.Try(unix.SYS_PRCTL, unix.PR_SET_NAME, c.String("bwrap"))
}
