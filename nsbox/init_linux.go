package nsbox

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox/internal/boxinit"
	"github.com/nsbox/nsbox/nsbox/internal/cgroup"
	"github.com/nsbox/nsbox/nsbox/internal/spawn"
	"github.com/nsbox/nsbox/nsbox/internal/wire"
)

// initConn is the supervisor's connection to an init.
type initConn struct {
	conn  *wire.Conn
	pid   int
	group atomic.Pointer[cgroup.Group] // nil without limits

	sockets   func() *socketStock                          // waits for those that the relay starts with
	serveFuse atomic.Pointer[func(mounts.Mount, *os.File)] // [Spec.ServeFuse]

	mu      sync.Mutex
	lastID  uint64
	inboxes map[uint64]chan *wire.Message

	empty  chan struct{} // closed when init is the box's last process, or dead
	cause  error         // why, once empty is closed
	reaped chan struct{}
}

// inboxSize has room for a reply, a stop and an exit.
const inboxSize = 3

func launch(mode NetMode) (*initConn, error) {
	if runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		return nil, errUnsupported
	}
	process, err := boxinit.Launch(mode != NetHost)
	if failed, ok := errors.AsType[*spawn.Error](err); ok {
		if failed.InNamespaces() {
			return nil, &Error{Step: stepNamespaces, Err: os.NewSyscallError(failed.Step, failed.Errno)}
		}
		return nil, &Error{Step: failed.Step, Err: failed.Errno}
	}
	if err != nil {
		return nil, &Error{Step: "start init", Err: err}
	}
	c := &initConn{
		conn:    process.Conn,
		pid:     process.PID,
		inboxes: map[uint64]chan *wire.Message{},
		empty:   make(chan struct{}),
		reaped:  make(chan struct{}),
	}
	go c.listen(process)
	c.sockets = askForSockets(c, mode)
	return c, nil
}

// listen delivers init's messages for as long as it lives, and reaps it.
func (c *initConn) listen(process *boxinit.Process) {
	defer close(c.reaped)
	for {
		m, err := c.conn.Receive()
		switch {
		case err != nil:
			// Wait for init: only once it is reaped is every process of the box dead.
			c.conn.CloseWrite()
			c.cause = fmt.Errorf("%w: its init died: %s", ErrClosed, cmp.Or(process.Wait(), c.whyKilled()))
			close(c.empty)
			return
		case m.Op == wire.OpEmpty:
			c.cause = ErrClosed
			close(c.empty)
			process.Wait()
			return
		case m.Op == wire.OpFuse:
			c.startFuse(m)
		default:
			c.deliver(m)
		}
	}
}

// startFuse has a FUSE mount served. If its device did not fit into this process, calls there fail.
func (c *initConn) startFuse(m *wire.Message) {
	if len(m.Files) == 1 {
		go (*c.serveFuse.Load())(m.Setup.Mounts[0], os.NewFile(uintptr(m.Files[0]), mounts.FuseDevice))
	}
}

func (c *initConn) deliver(m *wire.Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	inbox, ok := c.inboxes[m.ID]
	// A box that stops over and over must not crowd out its exit.
	tooManyStops := m.Op == wire.OpStopped && len(inbox) >= inboxSize-1
	if !ok || tooManyStops {
		wire.CloseAll(m.Files)
		return
	}
	inbox <- m
}

// open sends a request and waits for its reply. Later events come to inbox,
// until forget is called with the request's ID.
func (c *initConn) open(request *wire.Message) (reply *wire.Message, inbox chan *wire.Message, err error) {
	if inbox, err = c.send(request); err == nil {
		reply, err = c.await(inbox)
	}
	return reply, inbox, err
}

// send gives the request an ID, and returns the channel to which its reply will come.
func (c *initConn) send(request *wire.Message) (chan *wire.Message, error) {
	inbox := make(chan *wire.Message, inboxSize)
	c.mu.Lock()
	c.lastID++
	request.ID = c.lastID
	c.inboxes[request.ID] = inbox
	c.mu.Unlock()

	// If init is gone, await gives the better error.
	err := c.conn.Send(request)
	if errno, ok := errors.AsType[unix.Errno](err); ok && errno != unix.EPIPE && errno != unix.ECONNRESET {
		return nil, &Error{Step: "send a request to init", Err: errno}
	}
	return inbox, nil
}

// await returns the reply to a request, or the reason why init failed or ended.
func (c *initConn) await(inbox chan *wire.Message) (reply *wire.Message, err error) {
	select {
	case reply = <-inbox:
	case <-c.empty:
		reply = pending(inbox)
	}
	if reply == nil {
		return nil, c.cause
	}
	if f := reply.Failure; f.Errno != 0 {
		return nil, &Error{Step: f.Step, Path: f.Path, Err: f.Errno}
	}
	return reply, nil
}

// pending returns a message that came before the box ended, or nil.
func pending(inbox chan *wire.Message) *wire.Message {
	select {
	case m := <-inbox:
		return m
	default:
		return nil
	}
}

func (c *initConn) forget(id uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.inboxes, id)
}

// call is open for a request that has no events.
func (c *initConn) call(request *wire.Message) (*wire.Message, error) {
	reply, _, err := c.open(request)
	c.forget(request.ID)
	return reply, err
}

// socket returns a new socket of the box's network namespace.
func (c *initConn) socket(domain, typ, protocol int) (int, error) {
	reply, err := c.call(&wire.Message{Op: wire.OpSocket, Sockets: []wire.Socket{{Domain: domain, Type: typ, Protocol: protocol}}})
	if err != nil {
		return -1, err
	}
	if len(reply.Files) == 0 {
		return -1, &Error{Step: "receive a socket", Err: unix.EMFILE}
	}
	return reply.Files[0], nil
}

// stop returns when every process of the box but init is dead.
func (c *initConn) stop() {
	c.conn.CloseWrite()
	<-c.empty
	c.sockets().close()
}

// wait returns when init is gone too.
func (c *initConn) wait() { <-c.reaped }
