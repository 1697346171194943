package relay

import (
	"crypto/tls"
	"fmt"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

// A command can exit with megabytes still in the kernel's buffers. Close waits
// while a peer takes some in every flushStep, and gives up after maxFlush.
const (
	flushStep = 2 * time.Second
	maxFlush  = 20 * time.Second
)

// abortWhenStuck aborts the relay unless that happens in time.
func (r *Relay) abortWhenStuck() {
	var before uint64
	for range maxFlush / flushStep {
		select {
		case <-r.aborted.Done():
			return
		case <-time.After(flushStep):
		}
		now := r.delivered()
		if now == before {
			break
		}
		before = now
	}
	r.mu.Lock()
	cut := len(r.unfinished)
	for conn := range r.unfinished {
		reset(conn)
	}
	r.mu.Unlock()
	r.abort()
	if cut > 0 {
		r.report(Event{Kind: Failed, Reason: fmt.Sprint("connections that were reset, as their other side did not take the box's last bytes: ", cut)})
	}
}

// delivered adds up what the peers of unfinished streams have acknowledged.
func (r *Relay) delivered() (bytes uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for conn := range r.unfinished {
		if raw, err := conn.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { // a closed one has none
				if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
					bytes += info.Bytes_acked
				}
			})
		}
	}
	return bytes
}

// sendTo runs send. If the relay aborts first, outside gets a reset and not an end of file.
func (r *Relay) sendTo(outside net.Conn, send func() error) error {
	if conn := beneath(outside); conn != nil {
		r.mu.Lock()
		r.unfinished[conn] = true
		r.mu.Unlock()
		defer func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			delete(r.unfinished, conn)
		}()
	}
	return send()
}

// beneath returns the TCP connection that carries conn.
func beneath(conn net.Conn) *net.TCPConn {
	if secured, ok := conn.(*tls.Conn); ok {
		return beneath(secured.NetConn())
	}
	tcp, _ := conn.(*net.TCPConn)
	return tcp
}
