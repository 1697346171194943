//go:build linux

// Package poll repeats a check for as long as a box runs, at little cost to an idle
// session.
package poll

import (
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// The shortest and the longest pause of a look that protects something.
const (
	Often  = 50 * time.Millisecond
	Seldom = 2 * time.Second
)

// Pause returns the pause after such a look, so that a slow one takes 2% of a core.
func Pause(began time.Time) time.Duration {
	return min(max(50*time.Since(began), Often), Seldom)
}

// A Job's functions are called from one other goroutine.
type Job struct {
	// First is the pause before the first look.
	First time.Duration

	// Look returns the pause before the next one, which must be positive.
	Look func() time.Duration
}

// Poller waits on a timerfd. That wakes one thread, where a timer of Go's wakes three.
type Poller struct {
	job   Job
	first *time.Timer // so that a short run needs no descriptor

	mu      sync.Mutex
	timer   *os.File // nil until the first look, or if none could be made
	stopped bool
}

// Start begins the looks.
func Start(job Job) *Poller {
	p := &Poller{job: job}
	p.first = time.AfterFunc(job.First, p.run)
	return p
}

func (p *Poller) run() {
	for timer, ok := p.next(); ok; timer, ok = p.next() {
		if pause := p.job.Look(); !sleep(timer, pause) {
			if _, running := p.next(); running { // otherwise Stop has closed the timer
				time.Sleep(pause) // the looks go on even without a descriptor
			}
		}
	}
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
