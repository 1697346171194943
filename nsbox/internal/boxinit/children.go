//go:build linux

package boxinit

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/wire"
)

// children tracks the commands of a box, and reaps orphans too.
type children struct {
	conn     *wire.Conn
	endBox   func()
	started  chan struct{}
	timedOut atomic.Bool
	ending   atomic.Bool

	shuttingDown atomic.Bool // the box ends with its last process

	// mu is held across a start, so that its reply precedes the command's events.
	mu   sync.Mutex
	pids map[uint64]int // by the ID of the Spawn
	ids  map[int]uint64
	last uint64 // the Spawn that the box ends with

	late []wire.Message // exits that wait for the rest of the box
}

func (c *children) init(conn *wire.Conn, endBox func()) {
	c.conn, c.endBox, c.started = conn, endBox, make(chan struct{}, 1)
	c.pids, c.ids = map[uint64]int{}, map[int]uint64{}
	go c.reap()
}

func (c *children) start(id uint64, last bool, spawn func() (pid int, err error)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	pid, err := spawn()
	if err != nil {
		return
	}
	c.pids[id], c.ids[pid] = pid, id
	if last {
		c.last = id
	}
	c.wakeReaper()
}

func (c *children) wakeReaper() {
	select {
	case c.started <- struct{}{}:
	default:
	}
}

func (c *children) shutDown(grace time.Duration) {
	c.shuttingDown.Store(true)
	terminateAll(grace)
	// A paused debugger stays until the box ends, even after SIGKILL.
	time.AfterFunc(grace+time.Second, c.endBox)
	c.wakeReaper()
}

// with calls f with the PID of a command that is still running.
func (c *children) with(id uint64, f func(pid int) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	pid, ok := c.pids[id]
	if !ok {
		return unix.ESRCH
	}
	return f(pid)
}

func (c *children) signal(s wire.Signal) {
	// A command that has just exited needs no signal.
	_ = c.with(s.Command, func(pid int) error {
		group, _ := unix.Getpgid(pid)
		if s.Group {
			err := unix.Kill(-pid, s.Number)
			if err == nil && group == pid { // else the command has left its group
				return nil
			}
		}
		return unix.Kill(pid, s.Number)
	})
}

func (c *children) reap() {
	for range c.started {
		for {
			pid, status, err := waitAny()
			if errors.Is(err, unix.ECHILD) {
				break
			}
			if err == nil && c.report(pid, status) {
				c.endBox()
			}
		}
		c.reportLate()
		if c.shuttingDown.Load() {
			c.endBox()
		}
	}
}

// report tells the supervisor of a command, and returns whether the box is to end.
func (c *children) report(pid int, status unix.WaitStatus) (end bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	id, ok := c.ids[pid]
	// If the box is closing, report that rather than the SIGKILL that it sent.
	killedByClose := c.ending.Load() && status.Signal() == unix.SIGKILL
	if !ok || killedByClose {
		return false
	}
	event := wire.Message{Op: wire.OpStopped, ID: id, Signal: wire.Signal{Number: status.StopSignal()}}
	if !status.Stopped() {
		event = wire.Message{Op: wire.OpExited, ID: id, Exit: wire.Exit{Status: uint32(status), TimedOut: c.timedOut.Load()}}
		delete(c.ids, pid)
		delete(c.pids, id)
	}
	if event.Op == wire.OpExited && (event.Exit.TimedOut || c.shuttingDown.Load()) {
		// Report it last: the supervisor would close the box, and cut short the
		// grace period of the other processes.
		c.late = append(c.late, event)
		return false
	}
	_ = c.conn.Send(&event) // without a supervisor the box is about to end
	return id == c.last && event.Op == wire.OpExited
}

// reportLate holds mu, since the supervisor may close the box at the first of
// these exits, and killAll must not end it before the last is sent.
func (c *children) reportLate() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range c.late {
		_ = c.conn.Send(&c.late[i]) // as in report
	}
	c.late = nil
}

// signalAll reaches every process of the PID namespace but init.
func signalAll(sig unix.Signal) {
	_ = unix.Kill(-1, sig) // ESRCH: there is none
}

// terminateAll asks every process to end, and kills those that are left after grace.
func terminateAll(grace time.Duration) {
	signalAll(unix.SIGTERM)
	signalAll(unix.SIGCONT)
	time.AfterFunc(grace, func() { signalAll(unix.SIGKILL) })
}

// killAll returns when no other process is left. Nothing starts after it, and a
// second call never returns.
func (c *children) killAll(unfreeze func()) {
	c.ending.Store(true)
	signalAll(unix.SIGKILL) // frees a start that is stuck
	unfreeze()
	c.mu.Lock()
	for {
		signalAll(unix.SIGKILL)
		if _, err := unix.Wait4(-1, nil, unix.WALL, nil); err == unix.ECHILD {
			return
		}
		for pid := 1; pid > 0; { // one kill per reaped process would take quadratic time
			pid, _ = unix.Wait4(-1, nil, unix.WALL|unix.WNOHANG, nil)
		}
	}
}
