// Package poll repeats a look at the disk for as long as a box runs, at little cost
// to an idle session.
package poll

import (
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Poller waits on a timerfd. That wakes one thread, where a timer of Go's wakes three.
type Poller struct {
	first *time.Timer // so that a short run needs no descriptor

	mu      sync.Mutex
	timer   *os.File // nil until the first look, or if none could be made
	stopped bool
}

// Start calls look after the first pause, and again after each pause that it
// returns, which must be positive. The calls come from one other goroutine.
func Start(first time.Duration, look func() (pause time.Duration)) *Poller {
	p := &Poller{}
	p.first = time.AfterFunc(first, func() {
		for timer, ok := p.next(); ok; timer, ok = p.next() {
			if pause := look(); !sleep(timer, pause) {
				time.Sleep(pause) // the looks go on even without a descriptor
			}
		}
	})
	return p
}

// Stop ends the calls. It does not wait for one that is under way or about to begin.
func (p *Poller) Stop() {
	p.first.Stop()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.stopped = true
	if p.timer != nil {
		p.timer.Close()
	}
}

// next returns the timer for the next pause, and false once p is stopped.
func (p *Poller) next() (timer *os.File, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil && !p.stopped {
		if fd, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC); err == nil {
			p.timer = os.NewFile(uintptr(fd), "timer")
		}
	}
	return p.timer, !p.stopped
}

// sleep reports whether it could wait. Setting a timerfd clears it, so it is never read.
func sleep(timer *os.File, pause time.Duration) bool {
	conn, err := timer.SyscallConn()
	if err != nil {
		return false
	}
	set := false
	err = conn.Read(func(fd uintptr) (done bool) {
		if set {
			return true
		}
		set = unix.TimerfdSettime(int(fd), 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(pause))}, nil) == nil
		return !set
	})
	return set && err == nil
}
