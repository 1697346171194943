//go:build linux

package boxinit

import (
	"bytes"
	"fmt"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/freeze"
	"github.com/nsbox/nsbox/nsbox/internal/wire"
	"github.com/nsbox/nsbox/nsbox/poll"
)

// watchInterval is how long a box can run on after its supervisor got SIGSTOP.
// The kernel reports a stop to the parent alone, so init has to look.
const watchInterval = 200 * time.Millisecond

// pauses is init's record of who wants the box to stand still.
type pauses struct {
	freezer freeze.Freezer

	// The main thread alone uses these two.
	asked    int             // the supervisor's pauses
	deferred []*wire.Message // Spawns that wait for the last of them to end

	starting   sync.Mutex  // held across a start, and while the supervisor is stopped
	supervisor *supervisor // nil unless the box follows it
}

// openProc returns a /proc of the box's processes, or -1. That is the one at target, or a new one if target is "".
// It comes before [mounts.Root.Enter]: the kernel gives a new /proc only while it shows another.
func openProc(target string) (afterEnter func() int) {
	if target != "" {
		return func() int {
			fd, _ := unix.Open(target, unix.O_PATH|unix.O_DIRECTORY|unix.O_CLOEXEC, 0)
			return fd
		}
	}
	fd := -1
	if config, err := unix.Fsopen("proc", unix.FSOPEN_CLOEXEC); err == nil {
		if unix.FsconfigCreate(config) == nil {
			fd, _ = unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV|unix.MOUNT_ATTR_NOEXEC)
		}
		unix.Close(config)
	}
	return func() int { return fd }
}

func (b *box) pause() error {
	if err := b.pauses.freezer.Freeze(); err != nil {
		b.pauses.freezer.Thaw()
		return err
	}
	b.pauses.asked++
	return nil
}

func (b *box) resume() {
	p := &b.pauses
	p.freezer.Thaw()
	if p.asked--; p.asked > 0 {
		return
	}
	if p.supervisor != nil {
		go p.checkSupervisor() // so that the box need not wait for the next check
	}
	for _, request := range p.deferred {
		b.serve(request)
	}
	p.deferred = nil
}

// followSupervisor keeps the box frozen whenever the supervisor is stopped. stat
// is the supervisor's file of that name in /proc.
func (p *pauses) followSupervisor(stat int) {
	p.supervisor = &supervisor{stat: stat}
	poll.Start(poll.Job{First: watchInterval, Look: p.checkSupervisor})
}

// checkSupervisor freezes or thaws the box to match, and returns the time until the next check.
func (p *pauses) checkSupervisor() time.Duration {
	s := p.supervisor
	s.mu.Lock()
	defer s.mu.Unlock()
	stopped := s.isStopped()
	switch {
	case stopped && !s.wasStopped:
		p.freezeOrExit()
	case s.wasStopped && !stopped:
		p.freezer.Thaw()
		p.starting.Unlock()
	}
	s.wasStopped = stopped
	return watchInterval
}

// supervisor is what init knows of the process that made the box.
type supervisor struct {
	stat int

	mu         sync.Mutex
	wasStopped bool // at the last check
}

func (s *supervisor) isStopped() bool {
	// A raw call leaves the runtime's monitor asleep. It fails once the supervisor
	// is dead, which ends the box.
	var buffer [128]byte
	n, _, _ := unix.RawSyscall6(unix.SYS_PREAD64, uintptr(s.stat), uintptr(unsafe.Pointer(&buffer[0])), uintptr(len(buffer)), 0, 0, 0)
	line := buffer[:max(int(n), 0)]
	state := line[bytes.LastIndexByte(line, ')')+1:]
	return bytes.HasPrefix(state, []byte(" T")) || bytes.HasPrefix(state, []byte(" t"))
}

// freezeOrExit ends a box that would otherwise run unwatched.
func (p *pauses) freezeOrExit() {
	exit := func(cause error) { die(fmt.Errorf("the box could not be stopped with its supervisor: %w", cause)) }
	stuck := time.AfterFunc(2*freeze.Limit, func() { exit(unix.ETIMEDOUT) })
	defer stuck.Stop()
	p.starting.Lock()
	if err := p.freezer.Hold(); err != nil {
		exit(err)
	}
}
