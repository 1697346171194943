package guest

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
)

// Services holds a socket for each thing that the user has granted, such as
// signing. Most boxes have none.
//
// A call to a service is its size in four bytes, and then its data. The reply
// starts with a text that ends in a NUL: empty if the call is accepted, and
// otherwise the reason. After an empty one, the stream is the service's.
const Services = Dir + "/services"

// ReadCall reads a call of at most limit bytes, on the supervisor's side.
func ReadCall(box io.Reader, limit uint32) ([]byte, error) {
	var size uint32
	if err := binary.Read(box, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > limit {
		return nil, fmt.Errorf("the request has %d bytes, and the limit is %d", size, limit)
	}
	// Memory grows with what arrives, and not with what was claimed.
	var data bytes.Buffer
	_, err := io.CopyN(&data, box, int64(size))
	return data.Bytes(), err
}

// Accept starts the reply to a call.
func Accept(box io.Writer) error { return Refuse(box, errors.New("")) }

// Refuse is the whole reply to a call.
func Refuse(box io.Writer, reason error) error {
	_, err := io.WriteString(box, strings.ReplaceAll(reason.Error(), "\x00", "")+"\x00")
	return err
}

// callService makes a call from inside a box, and joins the service to in and out.
func callService(name string, data []byte, in io.Reader, out io.Writer) error {
	conn, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: Services + "/" + name})
	if err != nil {
		return err
	}
	defer conn.Close()
	// If this fails, the service has refused early, and says why.
	_, _ = conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(data))), data...))
	var reason []byte
	for next := make([]byte, 1); ; reason = append(reason, next[0]) {
		if _, err := conn.Read(next); err != nil {
			return fmt.Errorf("the box's supervisor did not answer: %w", err)
		}
		if next[0] == 0 {
			break
		}
	}
	if len(reason) > 0 {
		return errors.New(string(reason))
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
