package relay

import (
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"
)

// drainTime is how long a peer has to take the last bytes of one that is gone.
const drainTime = 5 * time.Second

// stream is TCP, or TLS over it.
type stream interface {
	net.Conn
	CloseWrite() error
}

// output marks the errors of a writer, so that a copy says which side failed.
type output struct{ io.Writer }

type outputError struct{ error }

func (o output) Write(p []byte) (int, error) {
	n, err := o.Writer.Write(p)
	if err != nil {
		err = outputError{err}
	}
	return n, err
}

// join copies outside to box while send does the reverse, and calls sent after
// that. Each side sees the other's end of file, or reset, as it would directly.
func (r *Relay) join(box, outside stream, send func() error, sent func()) {
	var broken atomic.Bool
	finish := func(dst, src stream, err error) {
		if _, dstGone := errors.AsType[outputError](err); dstGone {
			// dst's last bytes, such as an error message, may still be going to src.
			broken.Store(true)
			_ = src.SetWriteDeadline(time.Now().Add(drainTime))
		} else if err != nil || broken.Load() {
			reset(dst)
			reset(src)
		} else {
			_ = dst.CloseWrite()
		}
	}
	received := make(chan struct{})
	go func() {
		defer close(received)
		finish(box, outside, r.copy(box, outside))
	}()
	finish(outside, box, r.sendTo(outside, send))
	sent()
	defer r.evictable(outside)()
	<-received
	if broken.Load() {
		reset(box)
		reset(outside)
	}
}

// reset closes conn so that its peer cannot take a cut stream for a whole one.
func reset(conn net.Conn) {
	if c := beneath(conn); c != nil {
		_ = c.SetLinger(0)
		c.Close()
	}
}
