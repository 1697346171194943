package guest

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/frame"
)

// Services holds a socket for each thing that the user has granted, such as
// signing. Most boxes have none.
//
// A call to a service is one message of package frame. So is the reply: empty if the call
// is accepted, and otherwise a fix, a NUL and the cause. After an empty one, the stream is the service's.
const Services = Dir + "/services"

// maxReply has room for any brief or news.
const maxReply = 16 << 20

// Accept starts the reply to a call.
func Accept(box io.Writer) error {
	_, err := box.Write(frame.Of(nil))
	return err
}

// Refuse is the whole reply to a call. The program in the box prints the reason, with its fix.
func Refuse(box io.Writer, reason error) error {
	_, err := box.Write(frame.Of([]byte(hint.Of(reason).Fix + "\x00" + reason.Error())))
	return err
}

// refusalIn reads what [Refuse] has written.
func refusalIn(reply []byte) error {
	fix, cause, _ := strings.Cut(string(reply), "\x00")
	return hint.Message{Cause: errors.New(cause), Fix: fix}
}

// call sends one message from inside a box, and reads the reply. The caller closes the connection.
func call(socket string, data []byte) (conn *net.UnixConn, reply []byte, err error) {
	if conn, err = net.DialUnix("unix", nil, &net.UnixAddr{Name: socket}); err != nil {
		return nil, nil, err
	}
	_, _ = conn.Write(frame.Of(data)) // if this fails, the supervisor has refused early, and says why
	if reply, err = frame.Read(conn, maxReply); err != nil {
		conn.Close()
		return nil, nil, fmt.Errorf("the box's supervisor did not answer: %w", err)
	}
	return conn, reply, nil
}

// callService makes a call from inside a box, and joins the service to in and out.
func callService(name string, data []byte, in io.Reader, out io.Writer) error {
	conn, reason, err := call(Services+"/"+name, data)
	if err != nil {
		return err
	}
	defer conn.Close()
	if len(reason) > 0 {
		return refusalIn(reason)
	}
	Join(conn, in, out)
	return nil
}

// Stream is a connection that can be closed for writing alone.
type Stream interface {
	io.ReadWriter
	CloseWrite() error
}

// Join copies in to the peer and the peer to out, until the peer ends. Either
// side learns of an error as an early end.
func Join(peer Stream, in io.Reader, out io.Writer) {
	go func() {
		_, _ = io.Copy(peer, in)
		_ = peer.CloseWrite()
	}()
	_, _ = io.Copy(out, peer)
}
