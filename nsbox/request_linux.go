package nsbox

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/wire"
)

// request is a message to init. Its answer and later events come to inbox, until
// it is forgotten.
type request struct {
	init   *initConn
	id     uint64
	inbox  chan *wire.Message
	unsent error
}

// send does not wait: init takes requests in order.
func (c *initConn) send(m *wire.Message) *request {
	c.mu.Lock()
	c.lastID++
	m.ID = c.lastID
	r := &request{init: c, id: m.ID, inbox: make(chan *wire.Message, inboxSize)}
	c.inboxes[r.id] = r.inbox
	c.mu.Unlock()

	if errno, ok := errors.AsType[unix.Errno](c.conn.Send(m)); ok && errno != unix.EPIPE && errno != unix.ECONNRESET {
		r.unsent = &Error{Step: "send a request to init", Err: errno}
	}
	return r
}

func (r *request) answer() (answer *wire.Message, err error) {
	if r.unsent != nil {
		return nil, r.unsent
	}
	select {
	case answer = <-r.inbox:
	case <-r.init.empty:
		if answer = r.pending(); answer == nil {
			return nil, r.init.cause
		}
	}
	if f := answer.Failure; f.Errno != 0 {
		return nil, &Error{Step: f.Step, Path: f.Path, Err: f.Errno}
	}
	return answer, nil
}

// pending returns a message that came before the box ended, or nil.
func (r *request) pending() *wire.Message {
	select {
	case m := <-r.inbox:
		return m
	default:
		return nil
	}
}

func (r *request) forget() {
	r.init.mu.Lock()
	defer r.init.mu.Unlock()
	delete(r.init.inboxes, r.id)
}

// call is for a request that has no events.
func (c *initConn) call(m *wire.Message) (*wire.Message, error) {
	r := c.send(m)
	defer r.forget()
	return r.answer()
}
