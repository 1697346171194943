package relay

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxConnections bounds the connections of one box, in both directions.
	maxConnections = 2048

	// A command can exit with megabytes still in the kernel's buffers. Closing waits for as
	// long as some peer takes bytes in every flushStep, and gives up after maxFlush.
	flushStep = 2 * time.Second
	maxFlush  = 20 * time.Second
)

// connections accepts, counts and ends the connections of one box.
//
// It closes in two stages. In the first, the listeners stop and what the box has sent is
// still delivered. In the second, every connection is closed.
type connections struct {
	*reporter
	limit int
	count atomic.Int32
	pipes pipePool

	closing, aborted context.Context // done at the start of the first and the second stage
	stop, cancel     context.CancelFunc
	sending          sync.WaitGroup // work that may still carry bytes out of the box
	running          sync.WaitGroup // all other goroutines

	mu   sync.Mutex
	open map[io.Closer]progress // nil once aborted
}

// progress says how far the box is with sending on a connection that leads outside.
type progress struct {
	sending  bool
	finished time.Time // zero until the box has sent its end of file
}

// client is an accepted connection.
type client struct {
	*net.TCPConn

	// doneSending says that nothing more will leave the box on this connection, so
	// that closing need not wait for it. It may be called more than once.
	doneSending func()
}

func newConnections(events *reporter, limit int) *connections {
	cs := &connections{reporter: events, limit: limit, open: map[io.Closer]progress{}}
	cs.closing, cs.stop = context.WithCancel(context.Background())
	cs.aborted, cs.cancel = context.WithCancel(context.Background())
	return cs
}

// serve runs handle for each connection to l, until the relay or the caller closes l.
func (cs *connections) serve(l *net.TCPListener, handle func(client)) {
	cs.sending.Go(func() {
		defer l.Close()
		defer context.AfterFunc(cs.closing, func() { _ = l.SetDeadline(time.Unix(1, 0)) })()
		for {
			conn, err := l.AcceptTCP()
			switch {
			case err == nil:
				cs.admit(conn, handle)
			case errors.Is(err, net.ErrClosed):
				return
			case cs.closing.Err() != nil:
				// A command can connect, write and exit while its connection is still in the queue.
				_ = control(l, func(listener int) error { return cs.admitQueued(listener, handle) })
				return
			default:
				cs.report(Event{Kind: Limit, Reason: "cannot accept a connection: " + cause(err)})
				time.Sleep(50 * time.Millisecond)
			}
		}
	})
}

// admitQueued accepts until the listener's queue is empty. It does not wait.
func (cs *connections) admitQueued(listener int, handle func(client)) error {
	for cs.aborted.Err() == nil {
		fd, _, err := unix.Accept4(listener, unix.SOCK_CLOEXEC)
		if err != nil {
			return err
		}
		if conn, err := tcpConn(os.NewFile(uintptr(fd), "connection")); err == nil {
			cs.admit(conn, handle)
		}
	}
	return nil
}

func (cs *connections) admit(conn *net.TCPConn, handle func(client)) {
	if !cs.takeSlot() {
		reset(conn)
		return
	}
	cs.hold(conn)
	cs.sending.Add(1)
	c := client{conn, sync.OnceFunc(cs.sending.Done)}
	cs.running.Go(func() {
		handle(c)
		cs.release(conn)
		cs.count.Add(-1)
		c.doneSending()
	})
}

// takeSlot counts one more connection, if there is room for it.
func (cs *connections) takeSlot() bool {
	if int(cs.count.Add(1)) > cs.limit && !cs.evict() {
		cs.count.Add(-1)
		cs.report(Event{Kind: Limit, Reason: fmt.Sprintf("more than %d connections at once", cs.limit)})
		return false
	}
	return true
}

// evict closes the connection on which the box finished sending longest ago, if there is one.
// TCP does not tell whether the box still reads, and a peer may never close its end.
func (cs *connections) evict() bool {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	var oldest io.Closer
	since := time.Now()
	for conn, p := range cs.open {
		if !p.finished.IsZero() && p.finished.Before(since) {
			oldest, since = conn, p.finished
		}
	}
	if oldest != nil {
		delete(cs.open, oldest)
		oldest.Close()
	}
	return oldest != nil
}

// hold makes the relay close conn at its end, unless release does so first.
func (cs *connections) hold(conn io.Closer) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if cs.open == nil {
		conn.Close()
		return
	}
	cs.open[conn] = progress{}
}

// setProgress updates a connection that is still held.
func (cs *connections) setProgress(conn net.Conn, p progress) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if _, held := cs.open[tcpBeneath(conn)]; held {
		cs.open[tcpBeneath(conn)] = p
	}
}

// release closes a held connection. For TLS, it closes the TCP connection beneath.
func (cs *connections) release(conn io.Closer) {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = tcpBeneath(secured)
	}
	cs.mu.Lock()
	delete(cs.open, conn)
	cs.mu.Unlock()
	conn.Close()
}

// reportFailure reports err, unless the end of the box is what caused it.
func (cs *connections) reportFailure(host string, port int, err error) {
	if cs.aborted.Err() == nil && !errors.Is(err, net.ErrClosed) {
		cs.report(Event{Kind: Failed, Host: host, Port: port, Reason: cause(err), ByProxy: errors.As(err, new(proxyError))})
	}
}

func (cs *connections) close() {
	cs.stop()
	cs.running.Go(cs.abortWhenStuck)
	cs.sending.Wait()
	cs.abort()
	cs.running.Wait()
	cs.pipes.close()
}

func (cs *connections) abort() {
	cs.cancel()
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for conn := range cs.open {
		conn.Close()
	}
	cs.open = nil
}

// abortWhenStuck ends the first stage of closing if the peers stop taking bytes. They
// get a reset, so that they cannot take a cut stream for a whole one.
func (cs *connections) abortWhenStuck() {
	var before uint64
	for range maxFlush / flushStep {
		select {
		case <-cs.aborted.Done():
			return
		case <-time.After(flushStep):
		}
		now := bytesAcknowledged(cs.unfinished())
		if now == before {
			break
		}
		before = now
	}
	cut := cs.unfinished()
	for _, conn := range cut {
		reset(conn)
	}
	cs.abort()
	if len(cut) > 0 {
		cs.report(Event{Kind: Failed, Reason: fmt.Sprint("connections that were reset, as their other side did not take the box's last bytes: ", len(cut))})
	}
}

// unfinished returns the connections that still have bytes of the box to send.
func (cs *connections) unfinished() (list []*net.TCPConn) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	for conn, p := range cs.open {
		if p.sending {
			list = append(list, conn.(*net.TCPConn))
		}
	}
	return list
}

func bytesAcknowledged(conns []*net.TCPConn) (sum uint64) {
	for _, conn := range conns {
		_ = control(conn, func(fd int) error { // a closed connection counts as zero
			info, err := unix.GetsockoptTCPInfo(fd, unix.IPPROTO_TCP, unix.TCP_INFO)
			sum += info.Bytes_acked
			return err
		})
	}
	return sum
}

// refuse sends a last response, and discards what the client still sends. Closing over
// unread bytes would send a reset, which the client would see in place of the response.
func (c client) refuse(response string) {
	c.doneSending()
	_ = c.SetDeadline(time.Now().Add(time.Second))
	_, _ = io.WriteString(c, response)
	_ = c.CloseWrite()
	_, _ = io.Copy(io.Discard, c)
}

// cause returns the text of err without the addresses that package net adds.
func cause(err error) string {
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return errno.Error()
	}
	if closed, ok := errors.AsType[notPublic](err); ok {
		return closed.Error()
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return dns.Err
	}
	return err.Error()
}
