package wire

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// The limits of one message.
const (
	MaxSize  = 64 << 20
	MaxFiles = 253 // the kernel's SCM_MAX_FD
)

const headerSize = 4

// Conn is one end of the socket. Any goroutine may send; one may receive.
type Conn struct {
	file    *os.File
	raw     syscall.RawConn
	sending sync.Mutex
	control []byte
}

// NewConn takes over fd, a Unix stream socket, blocking or not.
func NewConn(fd int) *Conn {
	file := os.NewFile(uintptr(fd), "the box's socket")
	raw, _ := file.SyscallConn() // fails for a nil file only
	return &Conn{file: file, raw: raw, control: make([]byte, unix.CmsgSpace(4*MaxFiles))}
}

// Send writes m. Its files stay the caller's.
func (c *Conn) Send(m *Message) error {
	data := encode(make([]byte, headerSize, 512), m)
	if len(data) > MaxSize {
		return unix.E2BIG
	}
	if len(m.Files) > MaxFiles {
		return unix.EMFILE
	}
	binary.LittleEndian.PutUint32(data, uint32(len(data)-headerSize))
	var rights []byte
	if len(m.Files) > 0 {
		rights = unix.UnixRights(m.Files...)
	}

	c.sending.Lock()
	defer c.sending.Unlock()
	var err error
	waitErr := c.raw.Write(func(fd uintptr) bool {
		for err = nil; len(data) > 0 && (err == nil || errors.Is(err, unix.EINTR)); {
			var n int
			if n, err = unix.SendmsgN(int(fd), data, rights, nil, unix.MSG_NOSIGNAL); err == nil {
				data, rights = data[n:], nil
			}
		}
		return !errors.Is(err, unix.EAGAIN)
	})
	return cmp.Or(waitErr, err)
}

// Receive returns the next message. If this process had no room for all of its
// files, the message has none.
func (c *Conn) Receive() (*Message, error) {
	header, files, err := c.receiveHeader()
	var m *Message
	if err == nil {
		m, err = c.receiveBody(header)
	}
	if err != nil {
		CloseAll(files)
		return nil, err
	}
	m.Files = files
	return m, nil
}

func (c *Conn) receiveHeader() (header []byte, files []int, err error) {
	header = make([]byte, headerSize)
	var n, controlSize, flags int
	waitErr := c.raw.Read(func(fd uintptr) bool {
		for err = unix.EINTR; errors.Is(err, unix.EINTR); {
			n, controlSize, flags, _, err = unix.Recvmsg(int(fd), header, c.control, unix.MSG_CMSG_CLOEXEC)
		}
		return !errors.Is(err, unix.EAGAIN)
	})
	if err := cmp.Or(waitErr, err); err != nil {
		return nil, nil, err
	}
	if parts, _ := unix.ParseSocketControlMessage(c.control[:controlSize]); len(parts) > 0 {
		files, _ = unix.ParseUnixRights(&parts[0])
	}
	if flags&unix.MSG_CTRUNC != 0 {
		CloseAll(files)
		files = nil
	}
	_, err = io.ReadFull(c.file, header[n:])
	return header, files, err
}

func (c *Conn) receiveBody(header []byte) (*Message, error) {
	size := binary.LittleEndian.Uint32(header)
	if size > MaxSize {
		return nil, errMalformed
	}
	body := make([]byte, size)
	if _, err := io.ReadFull(c.file, body); err != nil {
		return nil, err
	}
	return decode(body)
}

// CloseWrite sends end of file, even if a child of this process holds the socket.
func (c *Conn) CloseWrite() {
	// Either call fails only if the socket is closed already.
	_ = c.raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_WR) })
}

// Close releases the socket.
func (c *Conn) Close() error { return c.file.Close() }

// CloseAll closes the files of a message.
func CloseAll(files []int) {
	for _, fd := range files {
		unix.Close(fd)
	}
}
