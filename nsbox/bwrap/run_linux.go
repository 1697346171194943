package bwrap

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/bwrap/internal/loan"
	"github.com/nsbox/nsbox/nsbox/bwrap/internal/options"
	"github.com/nsbox/nsbox/nsbox/internal/spawn"
)

// A run has three processes, and starts the Go runtime once:
//
//	monitor  this process: it waits, and reports the exit status
//	builder  shares the monitor's memory in the new namespaces, forks the child,
//	         builds the root, and is gone before the command starts
//	child    a list of raw system calls with no other memory: it gives up its
//	         privileges meanwhile, then becomes the command, or its reaper
type sandbox struct {
	*options.Plan
	args     []string // our own
	identity identity
	filters  []options.Filter
	cwd      string // the caller's, or empty if it is gone
	child    child
}

func run(plan *options.Plan, args []string) (status int, err error) {
	// A parent-death signal belongs to a thread, and so do a parent's children.
	runtime.LockOSThread()
	s := sandbox{Plan: plan, args: args, filters: plan.AddedSeccomp}
	if s.DieWithParent {
		if err := dieWithParent(); err != nil {
			return 0, err
		}
	}
	if err := s.check(); err != nil {
		return 0, err
	}
	s.cwd, _ = os.Getwd() // $PWD if that is right, links and all

	var buildErr error
	builder, err := loan.Run(s.namespaces(), func() { buildErr = s.build() })
	if err != nil {
		return 0, namespaceError(err)
	}
	spawn.Reap(builder)
	if buildErr != nil {
		s.child.kill()
		return 0, buildErr
	}
	return s.monitor()
}

// dieWithParent also notices a parent that died while it was being arranged.
func dieWithParent() error {
	parent := unix.Getppid()
	err := unix.Prctl(unix.PR_SET_PDEATHSIG, uintptr(unix.SIGKILL), 0, 0, 0)
	if err == nil && unix.Getppid() != parent {
		err = unix.ESRCH
	}
	return failed(err, "Can't die with the parent")
}

// check settles what depends on the caller, and refuses options that conflict.
func (s *sandbox) check() (err error) {
	if s.DisableUserns && !s.User {
		return refusal("--disable-userns requires --unshare-user")
	}
	if s.identity, err = newIdentity(s.Plan); err != nil {
		return err
	}
	switch {
	case s.Hostname != nil && !s.UTS:
		return refusal("Specifying --hostname requires --unshare-uts")
	case s.AsPID1 && !s.PID:
		return refusal("Specifying --as-pid-1 requires --unshare-pid")
	case s.AsPID1 && len(s.LockFiles) > 0:
		return refusal("Specifying --as-pid-1 and --lock-file is not permitted")
	}
	return nil
}

// build runs in the builder, under the rules of [loan.Run].
func (s *sandbox) build() error {
	// The seccomp descriptor is consumed now, so that the child never has it.
	var filterErr error
	if s.Seccomp != nil {
		s.filters = make([]options.Filter, 1)
		s.filters[0], filterErr = options.ReadFilter(*s.Seccomp, consume)
	}
	if err := s.enterNamespaces(); err != nil {
		return err
	}
	if err := s.fork(); err != nil {
		return err
	}
	if err := s.announce(); err != nil {
		return err
	}
	tree, err := s.buildTree()
	if err != nil {
		return err
	}
	// The child needs the host's /proc until it is ready.
	if _, err := s.child.expect(); err != nil {
		return err
	}
	if filterErr != nil {
		return filterErr
	}
	if err := tree.Enter(); err != nil {
		return failed(err, "pivot_root")
	}
	return s.child.proceed()
}

func (s *sandbox) monitor() (int, error) {
	releaseInherited(s.StatusFD)
	// Go would survive some of these, and print its stacks on others.
	for _, sig := range []unix.Signal{unix.SIGQUIT, unix.SIGABRT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM} {
		spawn.SetAction(sig, spawn.Default)
	}
	ended, err := s.child.wait(s.PID)
	if err != nil {
		return 0, err
	}
	status := ended.ExitStatus()
	if ended.Signaled() {
		status = 128 + int(ended.Signal())
	}
	s.announceExit(status)
	return status, nil
}
