package relay

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"
)

// drainTime is how long one side has to take the last bytes of a side that is gone.
const drainTime = 5 * time.Second

// stream is TCP, or TLS over it.
type stream interface {
	net.Conn
	CloseWrite() error
}

// output wraps the errors of a writer in outputError, so that a copy tells which side failed.
type output struct{ io.Writer }

type outputError struct{ error }

func (o output) Write(p []byte) (int, error) {
	n, err := o.Writer.Write(p)
	if err != nil {
		err = outputError{err}
	}
	return n, err
}

// join copies from outside to box, while send does the reverse. It calls doneSending when send
// has returned. Each side sees the other's end of file or reset, as it would without the relay.
func join(cs *connections, box, outside stream, send func() error, doneSending func()) {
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
		finish(box, outside, cs.pipes.copy(box, outside))
	}()
	cs.setProgress(outside, progress{sending: true})
	finish(outside, box, send())
	cs.setProgress(outside, progress{finished: time.Now()})
	doneSending()
	<-received
	if broken.Load() {
		reset(box)
		reset(outside)
	}
}

// reset closes conn so that its peer cannot take a cut stream for a whole one.
func reset(conn net.Conn) {
	tcp := tcpBeneath(conn)
	_ = tcp.SetLinger(0)
	tcp.Close()
}

// tcpBeneath returns the TCP connection that carries a stream.
func tcpBeneath(conn net.Conn) *net.TCPConn {
	if secured, ok := conn.(*tls.Conn); ok {
		return tcpBeneath(secured.NetConn())
	}
	return conn.(*net.TCPConn)
}

func ignoreEOF(err error) error {
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
